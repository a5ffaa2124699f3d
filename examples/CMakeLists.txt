add_executable(rope rope.cpp)
target_link_libraries(rope PRIVATE frit::frit frit_warnings)
add_test(NAME examples.rope COMMAND rope)
