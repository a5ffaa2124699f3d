#include "kernel/checks/validate.h"

#include <gmock/gmock.h>

#include "frit/error.h"
#include "kernel/hand_kernel.h"

namespace frit::kernel {
namespace {

using graph::Op;
using testing::HasSubstr;
using Fill = std::function<void(HandKernel&)>;

constexpr auto kXor = Exchange::Partner::Xor;

/// Why a nest of 256 threads is refused; empty if it is not.
std::string refusal(const Fill& fill) {
  HandKernel k;
  try {
    validate(k.launch(256, [&] { fill(k); }));
  } catch (const InternalError& error) {
    return error.what();
  }
  return "";
}

std::string refusal_of_load(int lanes, int width, const std::function<Id(HandKernel&)>& offset) {
  return refusal([&](HandKernel& k) { k.load({k.input(0), offset(k), {}, width}, lanes); });
}

Id zero(HandKernel& k) { return k.number(0); }
Id one(HandKernel& k) { return k.constant({DType::Float32}, 1.0); }

TEST(Validate, RefusesAWidthThatNoInstructionHas) {
  EXPECT_EQ(refusal_of_load(12, 4, zero), "");
  EXPECT_THAT(refusal_of_load(6, 3, zero), HasSubstr("not a power of two"));
  EXPECT_THAT(refusal_of_load(8, 8, zero),
              HasSubstr("8 lanes of float32 at once, which is over 16"));
  EXPECT_THAT(refusal_of_load(6, 4, zero), HasSubstr("does not divide its lanes"));
  EXPECT_THAT(
      refusal([](HandKernel& k) { k.load({k.input(0), zero(k), k.lane_numbers(4), 4}, 4); }),
      HasSubstr("each has an offset of its own"));
}

TEST(Validate, RefusesAnOffsetThatContradictsTheWidth) {
  const auto with = [](int stride, int start) {
    return refusal_of_load(
        4, 4, [&](HandKernel& k) { return k.plus(k.times(k.thread(), stride), k.number(start)); });
  };
  EXPECT_EQ(with(12, 8), "");
  EXPECT_EQ(with(-4, 1020), "");
  EXPECT_THAT(with(4, 2), HasSubstr("misaligned"));
  EXPECT_THAT(with(2, 0), HasSubstr("misaligned"));
  EXPECT_THAT(refusal_of_load(4, 4, [](HandKernel& k) { return k.over(k.thread(), 8); }),
              HasSubstr("misaligned"));
}

TEST(Validate, TrustsTheAlignmentOfAParameterButNotOfWhatIsAddedToIt) {
  const auto with = [](int stride) {
    return refusal_of_load(4, 4, [&](HandKernel& k) {
      return k.plus(k.arithmetic(Op::Mul, k.block(), k.size(0)), k.times(k.thread(), stride));
    });
  };
  EXPECT_EQ(with(4), "");
  EXPECT_THAT(with(2), HasSubstr("misaligned"));
}

TEST(Validate, FollowsAlignmentThroughALoop) {
  const auto with = [](int begin, int step) {
    return refusal([&](HandKernel& k) {
      k.loop(k.number(begin), k.size(0), step,
             [&](Id i) { k.store({k.output(0), i, {}, 4}, k.splat(one(k), 4)); });
    });
  };
  EXPECT_EQ(with(4, 8), "");
  EXPECT_THAT(with(2, 8), HasSubstr("misaligned"));
  EXPECT_THAT(with(4, 6), HasSubstr("misaligned"));
}

TEST(Validate, RefusesScratchThatBreaksItsChunks) {
  const auto with = [](int bytes, int period, int element) {
    return refusal([&](HandKernel& k) {
      k.load({k.shared(k.number(bytes), DType::Float32, Swizzle{period}), k.number(element), {}, 2},
             2);
    });
  };
  EXPECT_EQ(with(16, 32, 2), "");
  EXPECT_THAT(with(16, 32, 3), HasSubstr("cross a chunk of its swizzle"));
  EXPECT_THAT(with(16, 16, 2), HasSubstr("swizzle of 64 bytes"));
  EXPECT_THAT(with(8, 32, 2), HasSubstr("no multiple of 16"));
}

TEST(Validate, RefusesAnOperandThatIsOutOfScope) {
  EXPECT_THAT(refusal([](HandKernel& k) {
                Id inside = 0;
                k.branch(k.below(k.thread(), k.size(0)),
                         [&] { inside = k.load({k.input(0), zero(k)}); });
                k.store({k.output(0), zero(k)}, inside);
              }),
              HasSubstr("out of scope"));
  EXPECT_THAT(refusal([](HandKernel& k) {
                Id counter = 0;
                k.loop(zero(k), k.size(0), 1, [&](Id i) { counter = i; });
                k.store({k.output(0), counter}, one(k));
              }),
              HasSubstr("out of scope"));
}

TEST(Validate, RefusesAnOperandOfTheWrongType) {
  const std::vector<std::pair<std::string, Fill>> faults = {
      {"to be int64, not int32", [](HandKernel& k) { k.plus(k.thread(), k.integer(1)); }},
      {"applies exp to int32", [](HandKernel& k) { k.apply(Op::Exp, DType::Int32, {zero(k)}); }},
      {"gives bool, not int32", [](HandKernel& k) { k.apply(Op::Lt, zero(k), k.thread()); }},
      {"moves int32 in a buffer of float32",
       [](HandKernel& k) { k.store({k.output(0), zero(k)}, k.thread()); }},
      {"writes to an input", [](HandKernel& k) { k.store({k.input(0), zero(k)}, one(k)); }},
      {"no buffer", [](HandKernel& k) { k.load({k.thread(), zero(k)}); }},
      {"to be boolx4, not boolx2",
       [](HandKernel& k) {
         k.load({k.input(0), zero(k)}, 4, k.below(k.lane_numbers(2), zero(k)));
       }},
      {"not a value", [](HandKernel& k) { k.plus(k.variable(zero(k)), k.thread()); }},
      {"no variable", [](HandKernel& k) { k.read(k.thread()); }},
      {"picks a lane", [](HandKernel& k) { k.shuffle({k.lane_numbers(2)}, {0, 2}); }},
      {"cannot combine float32 with or",
       [](HandKernel& k) { k.combine_lanes(Op::Or, k.splat(one(k), 2)); }},
      {"no tensor of the launch", [](HandKernel& k) { k.output(2); }},
      {"no scalar of the launch", [](HandKernel& k) { k.size(2); }},
      {"to be bool, not int32", [](HandKernel& k) { k.branch(k.thread(), [] {}); }},
  };
  for (const auto& [reason, fill] : faults) EXPECT_THAT(refusal(fill), HasSubstr(reason));
}

/// Runs steps on a buffer that `sharers` threads have between them: S stores, L loads, C combines,
/// B is a barrier of the block, w one of a warp, ( ) a loop that may be empty and [ ] a branch.
std::string refusal_of_steps(std::string_view steps, int sharers = 256) {
  return refusal([&](HandKernel& k) {
    const Id team = sharers == 1 ? k.thread() : k.over(k.thread(), sharers);
    const Id offset = k.times(team, 16);
    const Address address{k.shared(offset), zero(k)};
    const std::function<void()> run = [&] {
      while (!steps.empty()) {
        const char step = steps.front();
        steps.remove_prefix(1);
        if (step == ')' || step == ']') return;
        if (step == 'S') k.store(address, one(k));
        if (step == 'L') k.load(address);
        if (step == 'C') k.append({}, Combine{Op::Add, address, one(k)});
        if (step == 'B' || step == 'w') k.barrier(step == 'B' ? 256 : 32);
        if (step == '(') k.loop(zero(k), k.size(0), 1, [&](Id) { run(); });
        if (step == '[') k.branch(k.below(k.block(), k.size(0)), run);
      }
    };
    run();
  });
}

TEST(Validate, WantsABarrierBetweenTheStoresAndLoadsOfASharedBuffer) {
  for (const char* steps : {"SSBLL", "SBLBS", "(SBLB)", "(BSBL)", "[S]B[L]", "S[BL]", "SBCCBL"}) {
    EXPECT_EQ(refusal_of_steps(steps), "") << steps;
  }
  for (const char* steps :
       {"SL", "SBLS", "(SBL)", "((SB)L)", "S[B]L", "S(B)L", "[S]L", "SC", "CL"}) {
    EXPECT_THAT(refusal_of_steps(steps), HasSubstr("no barrier of their 256 threads")) << steps;
  }
}

TEST(Validate, WantsTheBarrierToHoldAllWhoShareTheBuffer) {
  EXPECT_EQ(refusal_of_steps("(SL)", 1), "");
  EXPECT_EQ(refusal_of_steps("SwL", 32), "");
  EXPECT_THAT(refusal_of_steps("SL", 2), HasSubstr("no barrier of their 2 threads"));
  EXPECT_THAT(refusal_of_steps("SwL", 64), HasSubstr("no barrier of their 64 threads"));
}

TEST(Validate, RefusesATeamThatTheBlockLacks) {
  EXPECT_THAT(refusal([](HandKernel& k) { k.barrier(64); }), HasSubstr("team of 64"));
  EXPECT_THAT(refusal([](HandKernel& k) { k.barrier(6); }), HasSubstr("team of 6"));
  EXPECT_THAT(refusal([](HandKernel& k) { k.exchange(one(k), kXor, 8, 8); }),
              HasSubstr("beyond its team"));
}

TEST(Validate, RefusesABranchThatDivergesInATeam) {
  const std::vector<std::function<Id(HandKernel&)>> numbers_of_eights = {
      [](HandKernel& k) { return k.over(k.plus(k.times(k.block(), 256), k.thread()), 8); },
      [](HandKernel& k) { return k.plus(k.times(k.block(), 32), k.over(k.thread(), 8)); },
      [](HandKernel& k) { return k.over(k.modulo(k.thread(), 64), 8); },
      [](HandKernel& k) { return k.modulo(k.over(k.thread(), 8), 4); },
      [](HandKernel& k) { return k.arithmetic(Op::ShiftRight, k.thread(), k.number(3)); },
      [](HandKernel& k) { return k.arithmetic(Op::And, k.thread(), k.number(24)); },
      [](HandKernel& k) { return k.load({k.input(0, DType::Int32), k.over(k.thread(), 8)}); },
  };
  for (const auto& number : numbers_of_eights) {
    const auto with = [&](const Fill& inside) {
      return refusal(
          [&](HandKernel& k) { k.branch(k.below(number(k), k.size(0)), [&] { inside(k); }); });
    };
    EXPECT_EQ(with([](HandKernel& k) { k.exchange(one(k), kXor, 4, 8); }), "");
    EXPECT_THAT(with([](HandKernel& k) { k.exchange(one(k), kXor, 4, 16); }),
                HasSubstr("may differ within its team of 16"));
    EXPECT_THAT(with([](HandKernel& k) { k.barrier(256); }), HasSubstr("may differ"));
  }
}

TEST(Validate, SeesACarryOutOfATeamsBits) {
  EXPECT_THAT(refusal([](HandKernel& k) {
                const Id row = k.over(k.plus(k.times(k.block(), 4), k.thread()), 8);
                k.branch(k.below(row, k.size(0)), [&] { k.barrier(8); });
              }),
              HasSubstr("may differ"));
}

TEST(Validate, RefusesALoopWhoseIterationCountsDifferWithinATeam) {
  const auto with = [](int end) {
    return refusal([&](HandKernel& k) {
      k.loop(k.modulo(k.thread(), 32), k.number(end), 32, [&](Id) { k.barrier(32); });
    });
  };
  EXPECT_EQ(with(96), "");
  EXPECT_THAT(with(100), HasSubstr("may differ"));
}

/// A loop that passes halves through a circular buffer of four slots, to tensor cores.
struct Pipeline {
  std::optional<int> pending = 2;
  bool has_barrier = true;
  int row_stride = 8;
  int multiplying_threads = 256;

  void operator()(HandKernel& k) const {
    const Id ring =
        k.append({DType::Float16}, Scratch{.offset = zero(k), .is_shared = true, .slots = 4});
    const Id sums = k.append({DType::Float32, 4}, Variable{k.constant({DType::Float32, 4}, 0.0)});
    const Id own = k.times(k.thread(), 8);
    const auto fetch = [&] {
      const Address from{k.input(0, DType::Float16), own, {}, 8};
      k.append({DType::Float16, 8},
               Copy{from, {ring, own, {}, 8}, k.constant({DType::Bool}, true)});
      k.append({}, CommitCopies{});
    };
    fetch();
    k.loop(zero(k), k.size(0), 1, [&](Id /*step*/) {
      if (pending) k.append({}, AwaitCopies{*pending});
      if (has_barrier) k.append({}, Barrier{256});
      fetch();
      const Id squares =
          k.append({DType::Int32, 4}, LoadMatrices{{ring, k.times(k.thread(), row_stride), {}, 8}});
      k.branch(k.apply(Op::Lt, DType::Bool, {k.thread(), k.number(multiplying_threads)}), [&] {
        k.append({}, MultiplyMatrices{DType::Float16, squares, k.shuffle({squares}, {0, 2}), sums});
      });
    });
  }
};

TEST(Validate, RefusesToReadASlotThatMayNotHaveArrived) {
  EXPECT_EQ(refusal(Pipeline{}), "");
  EXPECT_THAT(refusal(Pipeline{.pending = std::nullopt}), HasSubstr("no wait for it"));
  EXPECT_THAT(refusal(Pipeline{.pending = 3}), HasSubstr("no wait for it"));
  EXPECT_THAT(refusal(Pipeline{.has_barrier = false}), HasSubstr("no barrier"));
}

TEST(Validate, RefusesTensorCoresWithoutAlignedRowsAndWholeWarps) {
  EXPECT_THAT(refusal(Pipeline{.row_stride = 4}), HasSubstr("misaligned"));
  EXPECT_EQ(refusal(Pipeline{.multiplying_threads = 64}), "");
  EXPECT_THAT(refusal(Pipeline{.multiplying_threads = 48}),
              HasSubstr("may differ within its team of 32"));
}

}  // namespace
}  // namespace frit::kernel
