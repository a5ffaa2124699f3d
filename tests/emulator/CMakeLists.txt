file(GLOB_RECURSE emulator_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB emulator_test_sources CONFIGURE_DEPENDS tests/*.cpp)
list(REMOVE_ITEM emulator_sources ${emulator_test_sources})

add_library(frit_cuda_emulator SHARED ${emulator_sources})
frit_build_by_folder(frit_cuda_emulator)
# Of src it takes only the header that converts halves, and the declarations of NCCL.
target_include_directories(frit_cuda_emulator PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(frit_cuda_emulator PRIVATE
  -O2 -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-semantic-interposition)
target_link_libraries(frit_cuda_emulator PRIVATE frit_warnings)
target_link_options(frit_cuda_emulator PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic LINKER:-z,defs)

# It runs where it is built, and x86's baseline has neither wide vectors nor a fused multiply-add.
include(CheckCXXSourceRuns)
check_cxx_source_runs([[
  int main() { return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")); }
]] FRIT_HOST_HAS_AVX2)
if(FRIT_HOST_HAS_AVX2)
  target_compile_options(frit_cuda_emulator PRIVATE -march=x86-64-v3)
endif()

find_package(GTest REQUIRED)
include(GoogleTest)
add_executable(frit_emulator_tests ${emulator_test_sources})
frit_build_by_folder(frit_emulator_tests)
# It gives the driver's declarations another linkage, to compare them with NVIDIA's.
set_source_files_properties(tests/cuda_h_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(frit_emulator_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(frit_emulator_tests PRIVATE -O0 -ffp-contract=off)
target_link_libraries(frit_emulator_tests PRIVATE
  frit_cuda_emulator frit_warnings GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})

# The tests that need NVRTC or cuda.h take them from a toolkit or NVIDIA's wheel, and else skip.
file(GLOB cuda_wheels ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/cu*)
set(cuda_roots $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda ${cuda_wheels})
find_library(FRIT_NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12
  HINTS ${cuda_roots} PATH_SUFFIXES lib64 lib)
find_path(FRIT_CUDA_HEADERS cuda.h HINTS ${cuda_roots} PATH_SUFFIXES include)
target_compile_definitions(frit_emulator_tests PRIVATE FRIT_NVRTC_LIBRARY="${FRIT_NVRTC_LIBRARY}")
if(FRIT_CUDA_HEADERS)
  target_compile_options(frit_emulator_tests PRIVATE -idirafter ${FRIT_CUDA_HEADERS})
endif()
gtest_discover_tests(frit_emulator_tests DISCOVERY_MODE PRE_TEST)
