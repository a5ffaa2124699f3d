#include "cuda/nvrtc/nvrtc.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <future>

#include "frit/error.h"
#include "support/text.h"

namespace frit::cuda {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr auto kPtx = Nvrtc::Output::Ptx;
constexpr auto kCubin = Nvrtc::Output::PtxAndCubin;

std::string filling(int value) {
  return strformat(R"(extern "C" __global__ void fill(int* p) {{ *p = {}; }})", value);
}

/// Two of its blocks fit a multiprocessor with 32 registers for each thread, and one with 64.
std::string holding(int values) {
  return strformat(R"(
      extern "C" __global__ void __launch_bounds__(1024, 2) hold(volatile int* p) {{
        int held[{0}];
        #pragma unroll
        for (int k = 0; k < {0}; ++k) held[k] = p[k];
        #pragma unroll
        for (int k = 0; k < {0}; ++k) p[{0} - 1 - k] = held[k];
      }})",
                   values);
}

TEST(Nvrtc, SaysWhichItIs) {
  const Nvrtc& nvrtc = Nvrtc::get();
  EXPECT_GE(nvrtc.version().major, 12);
  EXPECT_TRUE(std::filesystem::exists(nvrtc.path()));
  EXPECT_EQ(Nvrtc(nvrtc.path()).version(), nvrtc.version());
}

TEST(Nvrtc, StopsAtPtxWhenAsked) {
  const Binary binary = Nvrtc::get().compile(filling(1), 80, kPtx);
  EXPECT_THAT(binary.ptx, AllOf(HasSubstr(".target sm_80"), HasSubstr(".entry fill")));
  EXPECT_EQ(binary.ptx.find('\0'), std::string::npos);
  EXPECT_EQ(binary.cubin, "");
}

TEST(Nvrtc, CountsWhatEachFunctionTakes) {
  const Binary binary = Nvrtc::get().compile(filling(1) + holding(96), 80, kCubin);
  EXPECT_THAT(binary.cubin, testing::StartsWith("\177ELF"));
  EXPECT_GT(binary.resources.at("fill").registers, 0);
  EXPECT_EQ(binary.resources.at("fill").stack_bytes, 0);
  EXPECT_EQ(binary.resources.at("hold").registers, 64);
  EXPECT_GT(binary.resources.at("hold").spill_bytes, 0);
  EXPECT_GT(binary.resources.at("hold").stack_bytes, 0);
}

TEST(Nvrtc, GivesUpASecondBlockRatherThanSpill) {
  const Binary binary = Nvrtc::get().compile(holding(48), 80, kCubin);
  EXPECT_GT(binary.resources.at("hold").registers, 32);
  EXPECT_EQ(binary.resources.at("hold").spill_bytes, 0);
}

TEST(Nvrtc, GivesANewerGpuPtxForItsNewestArchitecture) {
  const Binary binary = Nvrtc::get().compile(filling(1), 990, kCubin);
  EXPECT_THAT(binary.ptx, testing::ContainsRegex("\\.target sm_(90|[1-8][0-9][0-9])\n"));
  EXPECT_EQ(binary.cubin, "");
}

TEST(Nvrtc, RefusesAnArchitectureThatItHasDropped) {
  EXPECT_THAT([] { Nvrtc::get().compile(filling(1), 30, kPtx); },
              ThrowsMessage<Error>(HasSubstr("cannot compile for sm_30")));
  const auto volta = [] { return Nvrtc::get().compile(filling(1), 70, kPtx); };
  if (Nvrtc::get().version().major == 12) {
    EXPECT_THAT(volta().ptx, HasSubstr(".target sm_70"));
  } else {
    EXPECT_THAT(volta, ThrowsMessage<Error>(HasSubstr("Volta needs NVRTC 12")));
  }
}

TEST(Nvrtc, BlamesFritForBadSource) {
  EXPECT_THAT([] { Nvrtc::get().compile("__device__ int x = nonsense;", 80, kPtx); },
              ThrowsMessage<InternalError>(HasSubstr("nonsense")));
}

TEST(Nvrtc, RefusesALibraryThatIsAbsentOrIsAnother) {
  EXPECT_THAT([] { Nvrtc("/nowhere/libnvrtc.so"); },
              ThrowsMessage<Error>(HasSubstr("/nowhere/libnvrtc.so")));
  EXPECT_THAT([] { Nvrtc("libm.so.6"); }, ThrowsMessage<Error>(HasSubstr("is not NVRTC")));
}

/// Prints where `get` finds NVRTC, or why it does not, and ends the process.
void report_choice(const char* chosen) {
  setenv("FRIT_NVRTC", chosen, 1);
  try {
    std::fputs(Nvrtc::get().path().c_str(), stderr);
  } catch (const Error& error) {
    std::fputs(error.what(), stderr);
  }
  std::_Exit(0);
}

TEST(Nvrtc, TakesNoOtherThanTheOneThatIsChosen) {
  // This style starts a new process, which has loaded none yet.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(report_choice("/nowhere/libnvrtc.so"), testing::ExitedWithCode(0),
              "cannot load NVRTC: /nowhere");
}

TEST(Nvrtc, CompilesOnSeveralThreadsAtOnce) {
  std::vector<std::future<Binary>> binaries;
  for (int k = 0; k < 4; ++k) {
    binaries.push_back(std::async(
        std::launch::async, [k] { return Nvrtc::get().compile(filling(7770 + k), 80, kPtx); }));
  }
  for (int k = 0; k < 4; ++k)
    EXPECT_THAT(binaries[k].get().ptx, HasSubstr(std::to_string(7770 + k)));
}

}  // namespace
}  // namespace frit::cuda
