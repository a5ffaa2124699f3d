find_package(GTest REQUIRED)
include(GoogleTest)

add_library(frit_driver_spy SHARED spy.cpp)
target_include_directories(frit_driver_spy PUBLIC ${PROJECT_SOURCE_DIR}/src)
# It calls nothing of the emulator by name, but Frit finds the rest of the driver through it.
target_link_options(frit_driver_spy PRIVATE LINKER:--no-as-needed)
target_link_libraries(frit_driver_spy PUBLIC frit_cuda_emulator PRIVATE frit_warnings ${CMAKE_DL_LIBS})

add_executable(frit_launch_tests launch_test.cpp)
target_compile_definitions(frit_launch_tests PRIVATE FRIT_SPY="$<TARGET_FILE:frit_driver_spy>")
target_compile_options(frit_launch_tests PRIVATE -O0)
target_link_libraries(frit_launch_tests PRIVATE
  frit frit_driver_spy frit_warnings fmt::fmt-header-only GTest::gmock GTest::gtest_main)
gtest_discover_tests(frit_launch_tests DISCOVERY_MODE PRE_TEST)
