set(fuzz_shards 5)
set(fuzz_shard_programs 1000)
set(fuzz_gpu_programs 100)

# Each script that the fuzzer writes starts with this file.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS script/harness.py)
file(READ script/harness.py harness)
file(CONFIGURE OUTPUT harness.inc CONTENT "R\"python(@harness@)python\"\n" @ONLY)

file(GLOB_RECURSE fuzzer_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER fuzzer_sources EXCLUDE REGEX "/(main|fuzzer_test)\\.cpp$")
add_library(frit_fuzzer STATIC ${fuzzer_sources})
frit_build_by_folder(frit_fuzzer)
target_include_directories(frit_fuzzer PUBLIC . ${PROJECT_SOURCE_DIR}/src
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(frit_fuzzer PRIVATE -O1 -ffp-contract=off)
target_link_libraries(frit_fuzzer PUBLIC frit frit_warnings fmt::fmt-header-only ${CMAKE_DL_LIBS})

add_executable(frit_fuzz main.cpp)
target_link_libraries(frit_fuzz PRIVATE frit_fuzzer)

math(EXPR fuzz_programs "${fuzz_shards} * ${fuzz_shard_programs}")
math(EXPR last_seed "${fuzz_programs} - 1")
if(FRIT_WITH_LLVM)
  foreach(seed RANGE 0 ${last_seed} ${fuzz_shard_programs})
    add_test(NAME Fuzz.ProgramsFromSeed${seed}
      COMMAND frit_fuzz --seed ${seed} --programs ${fuzz_shard_programs})
    set_tests_properties(Fuzz.ProgramsFromSeed${seed} PROPERTIES LABELS "fuzz;exhaustive")
  endforeach()
  set_tests_properties(Fuzz.ProgramsFromSeed0 PROPERTIES LABELS fuzz)
endif()

# The emulator's H100, its tiny GPU and its sm_75.
foreach(device 0 2 3)
  add_test(NAME Fuzz.ProgramsOnEmulatedGpu${device}
    COMMAND frit_fuzz --device cuda:${device} --seed ${device}000 --programs ${fuzz_gpu_programs})
  set_tests_properties(Fuzz.ProgramsOnEmulatedGpu${device} PROPERTIES LABELS fuzz
    ENVIRONMENT "FRIT_CUDA_DRIVER=$<TARGET_FILE:frit_cuda_emulator>;CUDA_FORCE_PTX_JIT=1")
endforeach()

find_package(GTest REQUIRED)
include(GoogleTest)
add_executable(frit_fuzzer_tests fuzzer_test.cpp)
target_compile_definitions(frit_fuzzer_tests PRIVATE FRIT_FUZZ_PROGRAMS=${fuzz_programs}
  FRIT_WITH_LLVM=$<BOOL:${FRIT_WITH_LLVM}>)
target_compile_options(frit_fuzzer_tests PRIVATE -O0)
target_link_libraries(frit_fuzzer_tests PRIVATE frit_fuzzer GTest::gmock GTest::gtest_main)
gtest_discover_tests(frit_fuzzer_tests DISCOVERY_MODE PRE_TEST)
