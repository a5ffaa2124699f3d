file(GLOB_RECURSE emulator_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB emulator_test_sources CONFIGURE_DEPENDS tests/*.cpp)
list(REMOVE_ITEM emulator_sources ${emulator_test_sources})

add_library(frit_cuda_emulator SHARED ${emulator_sources})
# Of src it takes only the header that converts halves.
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
