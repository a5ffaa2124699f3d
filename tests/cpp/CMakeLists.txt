find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
if(NOT FRIT_WITH_LLVM)
  list(FILTER test_sources EXCLUDE REGEX "/tests/cpp/(cpu/.*|api/(command_buffer|fusion|model|schedule)_test\\.cpp)$")
endif()
add_executable(frit_tests ${test_sources})
frit_build_by_folder(frit_tests)
target_include_directories(frit_tests PRIVATE . .. ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(frit_tests PRIVATE FRIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests spend their time in the library, and in the compiler if they are optimised.
target_compile_options(frit_tests PRIVATE -O0 -ffp-contract=off)
target_link_libraries(frit_tests PRIVATE
  frit frit_warnings fmt::fmt-header-only GTest::gmock GTest::gtest_main)
add_dependencies(frit_tests frit_cuda_emulator)
set_source_files_properties(cuda/hand_launch.cpp PROPERTIES COMPILE_DEFINITIONS
  FRIT_EMULATOR="$<TARGET_FILE:frit_cuda_emulator>")
# Only to hold Frit's own declarations to NVIDIA's. The tests of that skip without these headers.
find_path(FRIT_CUDA_HEADERS cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
  PATH_SUFFIXES include)
if(FRIT_CUDA_HEADERS)
  file(GLOB cuda_api_tests cuda/*/*_api_test.cpp)
  set_source_files_properties(${cuda_api_tests} PROPERTIES COMPILE_OPTIONS
    "-idirafter;${FRIT_CUDA_HEADERS}")
endif()
file(GLOB nccl_wheels ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/nccl)
find_path(FRIT_NCCL_HEADERS nccl.h HINTS ${nccl_wheels} PATH_SUFFIXES include)
if(FRIT_CUDA_HEADERS AND FRIT_NCCL_HEADERS)
  set_source_files_properties(distributed/nccl/nccl_api_test.cpp PROPERTIES COMPILE_OPTIONS
    "-idirafter${FRIT_NCCL_HEADERS};-idirafter${FRIT_CUDA_HEADERS};-idirafter${FRIT_CUDA_HEADERS}/cccl")
endif()
# The same for Open MPI's.
find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_includes)
  set_source_files_properties(distributed/mpi/mpi_api_test.cpp PROPERTIES COMPILE_OPTIONS
    "${mpi_includes}")
endif()
gtest_discover_tests(frit_tests DISCOVERY_MODE PRE_TEST)
