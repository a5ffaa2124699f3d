// Holds Frit's own declarations of NVRTC to NVIDIA's, where the machine has those.

#include "cuda/nvrtc/nvrtc_api.h"

#include <gtest/gtest.h>

#if __has_include(<nvrtc.h>)
#include <nvrtc.h>

#include "cuda/plain_type.h"

namespace frit::cuda {
namespace {

#define FRIT_EXPECT_DECLARED(member, function) \
  EXPECT_TRUE((std::is_same_v<decltype(NvrtcApi{}.member), Plain<decltype(function)>::Type*>))

TEST(NvrtcApi, HasTheTypesOfNvidiasHeader) {
  EXPECT_EQ(NVRTC_SUCCESS, 0);
  FRIT_EXPECT_DECLARED(version, nvrtcVersion);
  FRIT_EXPECT_DECLARED(error_string, nvrtcGetErrorString);
  FRIT_EXPECT_DECLARED(architecture_count, nvrtcGetNumSupportedArchs);
  FRIT_EXPECT_DECLARED(architectures, nvrtcGetSupportedArchs);
  FRIT_EXPECT_DECLARED(create_program, nvrtcCreateProgram);
  FRIT_EXPECT_DECLARED(destroy_program, nvrtcDestroyProgram);
  FRIT_EXPECT_DECLARED(compile_program, nvrtcCompileProgram);
  FRIT_EXPECT_DECLARED(log.size, nvrtcGetProgramLogSize);
  FRIT_EXPECT_DECLARED(log.copy, nvrtcGetProgramLog);
  FRIT_EXPECT_DECLARED(ptx.size, nvrtcGetPTXSize);
  FRIT_EXPECT_DECLARED(ptx.copy, nvrtcGetPTX);
  FRIT_EXPECT_DECLARED(cubin.size, nvrtcGetCUBINSize);
  FRIT_EXPECT_DECLARED(cubin.copy, nvrtcGetCUBIN);
}

}  // namespace
}  // namespace frit::cuda

#else

TEST(NvrtcApi, HasTheTypesOfNvidiasHeader) { GTEST_SKIP() << "this machine has no nvrtc.h"; }

#endif
