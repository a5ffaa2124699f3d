// What the printer writes, and what NVRTC makes of it. Nothing here runs.

#include "cuda/codegen/codegen.h"

#include <gmock/gmock.h>

#include "cuda/nvrtc/nvrtc.h"
#include "frit/error.h"
#include "kernel/hand_kernel.h"
#include "support/text.h"

namespace frit::cuda {
namespace {

using graph::Op;
using kernel::HandKernel;
using kernel::Id;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Binary compile(const kernel::Kernel& kernel, int architecture = 90,
               Nvrtc::Output output = Nvrtc::Output::Ptx) {
  return Nvrtc::get().compile(generate(kernel, {architecture}).text, architecture, output);
}

int count(std::string_view text, std::string_view part) {
  int found = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; ++at) ++found;
  return found;
}

/// out0 = in0 * in0 + 1, over a strided loop.
void write_squares(HandKernel& k) {
  k.loop(k.times(k.thread(), 4), k.size(0), 512, [&](Id i) {
    const Id x = k.load({k.input(0), i, {}, 4}, 4);
    const Id y = k.apply(Op::Add, k.apply(Op::Mul, x, x), k.constant({DType::Float32}, 1.0));
    k.store({k.output(0), i, {}, 4}, y);
  });
}

TEST(CudaSource, ReadsLikeHandWrittenCode) {
  HandKernel k;
  const Source source = generate(k.launch(128, [&] { write_squares(k); }), {});
  EXPECT_THAT(source.text, testing::EndsWith(R"(
extern "C" __global__ void __launch_bounds__(128)
frit_kernel0(const float* __restrict__ in0, float* __restrict__ out0, int n0) {
  const int thread = threadIdx.x;
  #pragma unroll 4
  for (int i0 = thread * 4; i0 < n0; i0 += 512) {
    float v0[4];
    load_readonly_float32x4(v0, in0 + i0);
    float v1[4];
    #pragma unroll
    for (int k = 0; k < 4; ++k) v1[k] = v0[k] * v0[k] + 1.0f;
    store_float32x4(out0 + i0, v1);
  }
}
)"));
  EXPECT_EQ(count(source.text, "__device__"), 2);
  EXPECT_THAT(source.entries[0].slots, ElementsAre(0, 2, 5));
}

TEST(CudaSource, HasNoTraceOfDeadValues) {
  HandKernel plain;
  HandKernel cluttered;
  cluttered.launch(128, [&] {
    const Id sum = cluttered.variable(cluttered.constant({DType::Float32}, 0.0));
    cluttered.loop(cluttered.block(), cluttered.size(1), 1, [&](Id i) {
      const Id x = cluttered.load({cluttered.input(1), i});
      cluttered.assign(sum, cluttered.apply(Op::Max, cluttered.read(sum), x));
    });
    write_squares(cluttered);
  });
  EXPECT_EQ(generate(cluttered.kernel(), {}).text,
            generate(plain.launch(128, [&] { write_squares(plain); }), {}).text);
}

TEST(CudaSource, PromisesNothingOfMemoryThatIsUpdatedInPlace) {
  HandKernel k;
  k.launch(128, [&] { write_squares(k); }).overwritten_slots = {0};
  EXPECT_THAT(generate(k.kernel(), {}).text, HasSubstr("(const float* in0, float* out0, int n0)"));
  EXPECT_THAT(compile(k.kernel()).ptx, Not(HasSubstr(".nc")));
}

TEST(CudaSource, IsNotWrittenForAnInvalidKernel) {
  HandKernel k;
  k.launch(128, [&] { k.load({k.input(0), k.thread(), {}, 4}, 4); });
  EXPECT_THAT([&] { generate(k.kernel(), {}); },
              testing::ThrowsMessage<InternalError>(HasSubstr("misaligned")));
}

TEST(CudaSource, CountsRowsOfBlocksInAWideIndex) {
  HandKernel k;
  k.launch(1, [&] {
    const Id block = k.add({DType::Int64}, kernel::BlockIndex{});
    k.store({k.output(0, DType::Int64), block}, block);
  });
  EXPECT_THAT(compile(k.kernel()).ptx,
              testing::AllOf(HasSubstr("%ctaid.y"), HasSubstr("%nctaid.x")));
}

TEST(CudaPtx, HasOneInstructionForEachWideAccess) {
  const std::map<int, std::string> suffixes = {
      {2, ".u16 "}, {4, ".u32 "}, {8, ".v2.u32 "}, {16, ".v4.u32 "}};
  for (const auto& [bytes, suffix] : suffixes) {
    HandKernel k(3, 3);
    int accesses = 0;
    k.launch(32, [&] {
      for (const DType dtype : {DType::Bool, DType::Int8, DType::BFloat16}) {
        const int width = bytes / size_of(dtype);
        const Id offset = k.times(k.thread(), width);
        const Id shared = k.shared(k.number(512 * accesses), dtype);
        const Id mask = k.below(offset, k.size(0));
        k.store({shared, offset, {}, width},
                k.load({k.input(accesses, dtype), offset, {}, width}, width, mask), mask);
        k.barrier(32);
        k.store({k.output(accesses++, dtype), offset, {}, width},
                k.load({shared, k.number(0), {}, width}, width, mask), mask);
      }
    });
    const std::string ptx = compile(k.kernel()).ptx;
    for (const std::string access : {"ld.global.nc", "st.shared", "ld.shared", "st.global"}) {
      EXPECT_EQ(count(ptx, strformat("@p {}{}", access, suffix)), accesses) << access << suffix;
      EXPECT_EQ(count(ptx, access), accesses) << access << suffix;
    }
    EXPECT_THAT(ptx, Not(HasSubstr("bra")));
  }
}

TEST(CudaPtx, KeepsALongRowInRegistersOnEveryArchitecture) {
  constexpr int kVectors = 4;
  HandKernel k;
  k.launch(1024, [&] {
    std::vector<std::pair<Id, Id>> row;
    Id peak = k.constant({DType::Float32, 8}, 0.0);
    for (int part = 0; part < kVectors; ++part) {
      const Id offset = k.plus(k.times(k.thread(), 8), k.number(part * 8192));
      const Id mask = k.below(k.plus(k.lane_numbers(8), offset), k.size(0));
      const Id x = k.load({k.input(0, DType::BFloat16), offset, {}, 8}, 8,
                          part + 1 < kVectors ? kernel::Mask() : mask);
      row.emplace_back(offset, k.cast(x, DType::Float32));
      peak = k.apply(Op::Max, peak, row.back().second);
    }
    peak = k.exchange(k.combine_lanes(Op::Max, peak), kernel::Exchange::Partner::Fixed, 0, 32);
    for (const auto& [offset, x] : row) {
      k.store({k.output(0, DType::BFloat16), offset, {}, 8},
              k.cast(k.apply(Op::Sub, x, peak), DType::BFloat16));
    }
  });
  for (const int architecture : {75, 80, 100}) {
    const Binary binary = compile(k.kernel(), architecture, Nvrtc::Output::PtxAndCubin);
    EXPECT_THAT(binary.ptx, Not(HasSubstr(".local"))) << architecture;
    EXPECT_EQ(count(binary.ptx, "cvt.rn.bf16x2.f32"), architecture >= 80 ? 4 * kVectors : 0);
    for (const auto& [name, resources] : binary.resources) {
      EXPECT_EQ(resources.spill_bytes + resources.stack_bytes, 0) << architecture;
    }
  }
}

TEST(CudaPtx, HasSeveralTripsOfAShortLoopAndNoFusedMultiplyAdd) {
  HandKernel k;
  const std::string ptx = compile(k.launch(128, [&] { write_squares(k); })).ptx;
  EXPECT_GE(count(ptx, "ld.global.nc.v4.f32"), 4);
  EXPECT_THAT(ptx, Not(HasSubstr("fma")));
}

}  // namespace
}  // namespace frit::cuda
