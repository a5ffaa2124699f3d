find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(frit_tests ${test_sources})
target_include_directories(frit_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(frit_tests PRIVATE FRIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests spend their time in the library, and in the compiler if they are optimised.
target_compile_options(frit_tests PRIVATE -O0 -ffp-contract=off)
target_link_libraries(frit_tests PRIVATE
  frit frit_warnings fmt::fmt-header-only GTest::gmock GTest::gtest_main)
gtest_discover_tests(frit_tests DISCOVERY_MODE PRE_TEST)
