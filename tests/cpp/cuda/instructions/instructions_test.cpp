// The kernel IR's instructions, apart from elementwise ones, run on a GPU.

#include <gmock/gmock.h>

#include <numeric>

#include "cuda/codegen/codegen.h"
#include "cuda/hand_launch.h"
#include "emulator/recovery.h"
#include "frit/error.h"
#include "kernel/hand_kernel.h"
#include "reference/combine.h"

namespace frit::cuda {
namespace {

using graph::Op;
using kernel::HandKernel;
using kernel::Id;
using testing::HasSubstr;
using Partner = kernel::Exchange::Partner;

constexpr int kDTypes = kRealDTypes.size();

Column integers(const std::vector<int64_t>& values) {
  Column column;
  for (const int64_t value : values) column.push_back(Literal::of(value, DType::Int32));
  return column;
}

/// No two neighbours are equal, and the bytes of each vary.
Column scrambled(int count, DType dtype) {
  Column column;
  for (uint64_t k = 0; std::cmp_less(k, count); ++k) {
    column.push_back(
        from_bits((k * 0x9e3779b97f4a7c15 ^ k >> 1) & ~0x4000'0000'4000'4000ULL, dtype));
  }
  return column;
}

TEST(CudaAccesses, MoveOnlyTheLanesThatAreOn) {
  constexpr int kLanes = 16;
  constexpr int kCount = 4 * kLanes;
  constexpr int kLoaded = 37;
  constexpr int kStored = 53;
  for (const int bytes : {1, 4, 16}) {
    HandKernel k(kDTypes, kDTypes);
    HandLaunch launch{.integers = {kLoaded, kStored}};
    std::vector<Column> expected;
    for (int n = 0; n < kDTypes; ++n) {
      const DType dtype = kRealDTypes[n];
      const int width = std::max(1, bytes / size_of(dtype));
      const int lanes = std::max(width, 2);
      k.launch(kCount / lanes, [&] {
        const Id offset = k.times(k.thread(), lanes);
        const auto before = [&](int end) {
          return k.below(k.plus(k.lane_numbers(lanes), offset), k.size(end));
        };
        const Id x = k.load({k.input(n, dtype), offset, {}, width}, lanes, before(0));
        k.store({k.output(n, dtype), offset, {}, width}, x, before(1));
      });
      launch.inputs.push_back(scrambled(kLoaded, dtype));
      launch.outputs.emplace_back(kCount, Literal{dtype, 1});
      Column& result = expected.emplace_back(launch.inputs.back());
      result.resize(kStored, {dtype, 0});
      result.resize(kCount, {dtype, 1});
    }
    EXPECT_EQ(run(k.kernel(), launch), expected) << bytes;
  }
}

TEST(CudaAccesses, TakeAnyByteButZeroAsTrue) {
  const std::vector<int> widths = {1, 2, 4};
  HandKernel k(1, 6);
  k.launch(1, [&] {
    int output = 0;
    for (const int width : widths) {
      for (const kernel::Mask mask :
           {kernel::Mask(), kernel::Mask(k.below(k.thread(), k.size(0)))}) {
        const Id flags = k.load({k.input(0, DType::Bool), k.number(0), {}, width}, 4, mask);
        k.store({k.output(output++, DType::Int32), k.number(0)}, k.cast(flags, DType::Int32));
      }
    }
  });
  const Column bytes = {
      {DType::UInt8, 2}, {DType::UInt8, 0}, {DType::UInt8, 128}, {DType::UInt8, 0}};
  EXPECT_THAT(run(k.kernel(), {{bytes}, std::vector(6, counting(4, DType::Int32)), {1}}),
              testing::Each(integers({1, 0, 1, 0})));
}

TEST(CudaAccesses, TransposeThroughASwizzledTile) {
  HandKernel k(1, 1);
  k.launch(256, [&] {
    const Id tile = k.shared(k.number(32), DType::Float32, kernel::Swizzle{32});
    const Id offset = k.times(k.thread(), 4);
    k.store({tile, offset, {}, 2}, k.load({k.input(0), offset, {}, 4}, 4));
    k.barrier(256);
    const Id corner = k.plus(k.times(k.modulo(k.thread(), 8), 128), k.over(k.thread(), 8));
    k.store({k.output(0), offset, {}, 4},
            k.load({tile, corner, k.times(k.lane_numbers(4), 32)}, 4));
  });
  Column expected;
  for (int64_t n = 0; n < 1024; ++n)
    expected.push_back(Literal::of(n % 32 * 32 + n / 32, DType::Float32));
  EXPECT_EQ(run(k.kernel(), {{counting(1024)}, {counting(1024)}})[0], expected);
}

TEST(CudaAccesses, PassValuesBetweenLaunchesThroughScratch) {
  HandKernel k(1, 1);
  const auto scratch = [&] { return k.append({DType::Float32}, kernel::Scratch{k.number(16)}); };
  k.launch(1, [&] { k.store({scratch(), k.block()}, k.load({k.input(0), k.block()})); }, 8);
  k.launch(8, [&] { k.store({k.output(0), k.thread()}, k.load({scratch(), k.thread()})); });
  k.kernel().scratch_bytes = 48;
  EXPECT_EQ(run(k.kernel(), {{counting(8, DType::Float32, 5)}, {counting(8)}})[0],
            counting(8, DType::Float32, 5));
}

TEST(CudaParameters, GoInATableBeyondFourKilobytes) {
  constexpr int kCount = 520;
  HandKernel k(1, 1, kCount);
  k.launch(1, [&] {
    Id sum = k.load({k.input(0, DType::Int32), k.thread()});
    for (int n = 1; n < kCount; ++n) sum = k.plus(sum, k.size(n));
    k.store({k.output(0, DType::Int32), k.thread()}, sum);
  });
  EXPECT_TRUE(generate(k.kernel(), {}).entries[0].reads_table);
  HandLaunch launch{{integers({7})}, {integers({0})}, std::vector<int64_t>(kCount)};
  std::iota(launch.integers.begin(), launch.integers.end(), -1);
  EXPECT_EQ(run(k.kernel(), launch)[0], integers({7 + (kCount - 1) * (kCount - 2) / 2}));
}

TEST(CudaVariables, AreReadWhereTheProgramReadsThem) {
  for (const int lanes : {1, 2}) {
    HandKernel k(0, 1);
    k.launch(1, [&] {
      const Id a = k.variable(k.constant({DType::Int32, lanes}, int64_t{0}));
      const Id b = k.variable(k.constant({DType::Int32, lanes}, int64_t{1}));
      const Id first_b = k.read(b);
      k.loop(k.number(0), k.size(0), 1, [&](Id) {
        const Id old_b = k.read(b);
        const Id next = k.plus(k.read(a), old_b);
        k.assign(a, old_b);
        k.assign(b, next);
      });
      const Id both = k.plus(k.times(k.read(a), 100), first_b);
      k.store({k.output(0, DType::Int32), k.number(0)}, k.combine_lanes(Op::Add, both));
    });
    EXPECT_EQ(run(k.kernel(), {{}, {integers({0})}, {10}})[0], integers({5501 * lanes}));
  }
}

TEST(CudaLanes, AreShuffledAndCombined) {
  HandKernel k(1, 2);
  k.launch(1, [&] {
    const Id x = k.load({k.input(0, DType::Int32), k.number(0), {}, 4}, 4);
    const Id picked =
        k.shuffle({k.plus(x, x), k.lane_numbers(4), k.splat(k.size(0), 4)}, {3, 6, 9, 0, 1});
    k.store({k.output(0, DType::Int32), k.number(0)}, picked);
    k.store({k.output(1, DType::Int32), k.number(0)}, k.combine_lanes(Op::Add, picked));
  });
  EXPECT_THAT(run(k.kernel(),
                  {{integers({10, 20, 30, 40})}, {counting(5, DType::Int32), integers({0})}, {7}}),
              testing::ElementsAre(integers({80, 2, 7, 20, 40}), integers({149})));
}

TEST(CudaLanes, MultiplyAndAddInOneRounding) {
  HandKernel k(1, 1);
  k.launch(1, [&] {
    const Id x = k.load({k.input(0), k.number(0), {}, 2}, 2);
    const Id sum = k.constant(k.type(x), -0x1p24);
    k.store({k.output(0), k.number(0), {}, 2}, k.add(k.type(x), kernel::MultiplyAdd{x, x, sum}));
  });
  EXPECT_THAT(
      run(k.kernel(), {{counting(2, DType::Float32, 4096)}, {counting(2)}})[0],
      testing::ElementsAre(Literal::of(0.0, DType::Float32), Literal::of(8193.0, DType::Float32)));
}

TEST(CudaTeams, AllExchangeThoughFewUseTheResult) {
  HandKernel k(1, 2);
  k.launch(32, [&] {
    const Id x = k.load({k.input(0), k.thread()});
    const Id is_first = k.below(k.thread(), k.number(1));
    const Id last = k.exchange(x, Partner::Fixed, 31, 32);
    const Id sum = k.apply(Op::Add, x, k.exchange(x, Partner::Xor, 31, 32));
    k.store({k.output(0), k.thread()}, k.apply(Op::Where, DType::Float32, {is_first, last, x}));
    k.store({k.output(1), k.thread()}, k.apply(Op::Where, DType::Float32, {is_first, sum, x}));
  });
  Column expected = counting(32);
  expected[0] = expected[31];
  EXPECT_THAT(run(k.kernel(), {{counting(32)}, {counting(32), counting(32)}}),
              testing::Each(expected));
}

TEST(CudaTeams, ExchangeEveryDTypeWhileOthersAreAway) {
  constexpr int kThreads = 64;
  constexpr int kTeam = 8;
  constexpr int kPresent = 5;
  for (const Partner partner : {Partner::Xor, Partner::Below, Partner::Fixed}) {
    HandKernel k(kDTypes, kDTypes);
    HandLaunch launch{.integers = {kPresent}};
    std::vector<Column> expected;
    k.launch(kThreads, [&] {
      k.branch(k.below(k.over(k.thread(), kTeam), k.size(0)), [&] {
        const Id offset = k.times(k.thread(), 2);
        for (int n = 0; n < kDTypes; ++n) {
          const Id x = k.load({k.input(n, kRealDTypes[n]), offset, {}, 2}, 2);
          k.store({k.output(n, kRealDTypes[n]), offset, {}, 2}, k.exchange(x, partner, 3, kTeam));
        }
        k.barrier(kTeam);
      });
    });
    for (const DType dtype : kRealDTypes) {
      const Column& input = launch.inputs.emplace_back(scrambled(2 * kThreads, dtype));
      Column& result = expected.emplace_back(launch.outputs.emplace_back(input));
      for (int thread = 0; thread < kPresent * kTeam; ++thread) {
        const int rank = thread % kTeam;
        const int other = partner == Partner::Xor     ? rank ^ 3
                          : partner == Partner::Fixed ? 3
                          : rank < 3                  ? rank
                                                      : rank - 3;
        std::copy_n(&input[2 * (thread - rank + other)], 2, &result[2 * thread]);
      }
    }
    EXPECT_EQ(run(k.kernel(), launch), expected);
  }
}

Literal combined(Op combiner, const Literal& a, const Literal& b) {
  if (a.dtype == DType::UInt64) return {a.dtype, reference::combine(combiner, a.bits, b.bits)};
  return std::visit(
      [&]<typename T>(T x) {
        return Literal::of(reference::combine(combiner, x, std::get<T>(b.number())), a.dtype);
      },
      a.number());
}

TEST(CudaAtomics, CombineEveryDTypeAndSpareItsNeighbours) {
  constexpr int kElements = 8;
  constexpr int kTargets = 3;
  constexpr int kThreads = 12;
  for (const Op combiner : {Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or}) {
    HandKernel k(kDTypes, kDTypes);
    HandLaunch launch;
    std::vector<Column> expected;
    k.launch(kThreads, [&] {
      for (int n = 0; n < kDTypes; ++n) {
        const DType dtype = kRealDTypes[n];
        // Small enough that no order rounds.
        Column& values = launch.inputs.emplace_back();
        for (const int64_t value : {2, 0, -3, 1, 5, -1, 3, 2, -2, -1, 4, 1})
          values.push_back(Literal::of(value, dtype));
        Column& result =
            expected.emplace_back(launch.outputs.emplace_back(counting(kElements, dtype, -2)));
        if (is_floating(dtype) && (combiner == Op::And || combiner == Op::Or)) continue;
        if (is_float8(dtype)) continue;
        const kernel::Address target{k.output(n, dtype),
                                     k.plus(k.modulo(k.thread(), kTargets), k.number(3))};
        k.append({}, kernel::Combine{combiner, target, k.load({k.input(n, dtype), k.thread()}),
                                     k.below(k.thread(), k.number(kThreads - 1))});
        for (int thread = 0; thread < kThreads - 1; ++thread) {
          Literal& element = result[thread % kTargets + 3];
          element = combined(combiner, element, values[thread]);
        }
      }
    });
    EXPECT_EQ(run(k.kernel(), launch), expected) << to_string(combiner);
  }
}

TEST(CudaAtomics, KeepSubnormals) {
  HandKernel k(1, 1);
  k.launch(32, [&] {
    k.append({}, kernel::Combine{
                     Op::Add, {k.output(0), k.number(0)}, k.load({k.input(0), k.number(0)}, 2)});
  });
  const auto floats = [](uint64_t a, uint64_t b) {
    return Column{{DType::Float32, a}, {DType::Float32, b}};
  };
  EXPECT_EQ(run(k.kernel(), {{floats(1, 0)}, {floats(5, 7)}})[0], floats(37, 7));
}

TEST(CudaFailures, NameTheIndexOrGiveTheMessage) {
  HandKernel k(1, 0);
  k.launch(32, [&] {
    const Id index = k.load({k.input(0, DType::Int32), k.times(k.thread(), 4), {}, 4}, 4);
    k.append({},
             kernel::FailIf{k.apply(Op::Le, DType::Bool, {k.size(0), index}), index, k.size(0)});
    k.append({}, kernel::FailIf{.condition = k.apply(Op::Eq, DType::Bool, {k.size(1), k.number(0)}),
                                .message = "division by zero"});
  });
  const auto with = [&](int64_t extent, int64_t divisor) {
    return [&k, extent, divisor] {
      run(k.kernel(), {{counting(128, DType::Int32)}, {}, {extent, divisor}});
    };
  };
  EXPECT_NO_THROW(with(128, 1)());
  const auto recover = emulator::find_recovery();
  if (recover == nullptr) GTEST_SKIP() << "a failure would leave a real GPU unusable";
  EXPECT_THAT(with(127, 1), testing::ThrowsMessage<Error>(
                                HasSubstr("index 127 is out of range for an axis of extent 127")));
  recover();
  EXPECT_THAT(with(128, 0), testing::ThrowsMessage<Error>(HasSubstr("division by zero")));
  recover();
}

}  // namespace
}  // namespace frit::cuda
