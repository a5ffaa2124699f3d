# Installs Frit, builds the examples as a separate project, and runs one.

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
add_test(NAME Package.Installs
  COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component cpp --prefix ${prefix})
add_test(NAME Package.ServesAnotherProject
  COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${PROJECT_SOURCE_DIR}/examples ${CMAKE_CURRENT_BINARY_DIR}/examples
    --build-generator ${CMAKE_GENERATOR} --build-makeprogram ${CMAKE_MAKE_PROGRAM}
    --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
      -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}
    --test-command rope)
set_tests_properties(Package.Installs PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(Package.ServesAnotherProject PROPERTIES FIXTURES_REQUIRED installed)

# Built here too, for the warnings and the linter.
add_subdirectory(${PROJECT_SOURCE_DIR}/examples in_tree)
target_link_libraries(rope PRIVATE frit_warnings)
target_link_libraries(generate PRIVATE frit_warnings)
