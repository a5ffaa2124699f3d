#include <set>

#include "tests/gpu.h"

namespace frit::emulator {
namespace {

using Warps = Gpu;
using Traffic = Gpu;

TEST_F(Warps, ShuffleInEveryMode) {
  // Within segments of 8 lanes. A lane whose source is out of range keeps its value.
  EXPECT_EQ(results_of("shfl.sync.up.b32 r0, t, 3, 0x1800, -1;"),
            tabulate(32, [](uint32_t t) { return t % 8 >= 3 ? t - 3 : t; }));
  EXPECT_EQ(results_of("shfl.sync.down.b32 r0|p0, t, 3, 0x181f, -1; @!p0 add.u32 r0, r0, 100;"),
            tabulate(32, [](uint32_t t) { return t % 8 < 5 ? t + 3 : t + 100; }));
  EXPECT_EQ(results_of("shfl.sync.bfly.b32 r0, t, 5, 0x181f, -1;"),
            tabulate(32, [](uint32_t t) { return t ^ 5; }));
  EXPECT_EQ(results_of("shfl.sync.idx.b32 r0, t, 10, 0x181f, -1;"),
            tabulate(32, [](uint32_t t) { return t / 8 * 8 + 2; }));
}

TEST_F(Warps, LetTeamsShuffleWhileOthersLoopOrHaveExited) {
  // Team i, of 4 lanes, adds its neighbours i times. The last one leaves at once.
  const std::vector<uint32_t> sums = results_of(R"(
      and.b32 r3, t, 28; shl.b32 r3, 15, r3; shr.u32 r4, t, 2; mov.u32 r0, 0;
      setp.eq.u32 p0, r4, 7; @p0 ret;
    again:
      setp.eq.u32 p0, r4, 0; @p0 bra done;
      shfl.sync.bfly.b32 r1, t, 1, 31, r3; add.u32 r0, r0, r1; sub.u32 r4, r4, 1; bra again;
    done:)");
  EXPECT_EQ(std::vector(sums.begin(), sums.begin() + 28),
            tabulate(28, [](uint32_t t) { return t / 4 * (t ^ 1); }));
}

TEST_F(Warps, MeetAtDifferentCopiesOfAShuffle) {
  EXPECT_EQ(results_of(R"(
      add.u32 r1, t, 100; setp.lt.u32 p0, t, 16; @p0 bra low;
      shfl.sync.bfly.b32 r0, t, 16, 31, -1; bra done;
    low: shfl.sync.bfly.b32 r0, r1, 16, 31, -1;
    done:)"),
            tabulate(32, [](uint32_t t) { return t < 16 ? t + 16 : t + 84; }));
}

TEST_F(Warps, Vote) {
  const std::string few = "setp.lt.u32 p0, t, 3;";
  EXPECT_THAT(results_of(few + "vote.sync.ballot.b32 r0, !p0, -1;", {.threads = 8}), Each(0xf8));
  EXPECT_THAT(results_of(few + "vote.sync.all.pred p1, p0, -1; selp.u32 r0, 1, 0, p1;"), Each(0));
  EXPECT_EQ(
      results_of(few + "vote.sync.any.pred p1, p0, -1; selp.u32 r0, 1, 0, p1;", {.threads = 64}),
      tabulate(64, [](uint32_t t) { return uint32_t{t < 32}; }));
  EXPECT_THAT(results_of(few + "bar.red.popc.u32 r0, 0, !p0;", {.threads = 70}), Each(67));
}

TEST_F(Warps, RunInAnOrderThatTheSeedDecides) {
  const auto arrivals = [&](uint64_t seed, Shape shape) {
    EXPECT_EQ(cuMemsetD32_v2(in_, 0, 1), Result::Success);
    frit_emulator_set_seed(seed);
    return results_of("atom.global.add.u32 r0, [in], 1;", shape);
  };
  for (const Shape shape : {Shape{12, 1}, Shape{1, 256}}) {
    const std::vector<uint32_t> first = arrivals(1, shape);
    EXPECT_EQ(std::set(first.begin(), first.end()).size(), first.size());
    EXPECT_EQ(arrivals(1, shape), first);
    EXPECT_NE(arrivals(2, shape), first);
  }
}

TEST_F(Warps, ReachEachSpaceThroughOneGenericInstruction) {
  EXPECT_EQ(results_of(R"(
      .local .b32 mine;
      st.local.u32 [mine], 50; st.shared.u32 [smem], 60; bar.sync 0;
      cvta.local.u64 d0, mine; cvta.shared.u64 d1, dynamic;
      setp.eq.u32 p0, t, 1; @p0 mov.u64 d0, d1;
      setp.eq.u32 p0, t, 2; @p0 add.u64 d0, in, 280;
      ld.u32 r0, [d0];)",
                       {1, 3, 4}),
            (std::vector<uint32_t>{50, 60, 70}));
}

TEST_F(Traffic, CountsSectorsForEachInstructionOfAWarp) {
  const auto sectors = [&](int stride, const std::string& load) {
    EXPECT_EQ(run("mad.wide.u32 d0, t, " + std::to_string(stride) + ", in;" + load),
              Result::Success);
    return traffic(in_ + 100).load_sectors;
  };
  EXPECT_EQ(sectors(4, "ld.global.u32 r0, [d0];"), 4);
  EXPECT_EQ(sectors(4, "ld.global.u32 r0, [d0+4];"), 5);
  EXPECT_EQ(sectors(0, "ld.global.u32 r0, [d0];"), 1);
  EXPECT_EQ(sectors(64, "ld.global.u32 r0, [d0];"), 32);
  EXPECT_EQ(sectors(16, "ld.global.v4.u32 {r0, r1, r2, r3}, [d0];"), 16);
  EXPECT_EQ(sectors(16, "ld.global.u64 d1, [d0]; ld.global.u64 d1, [d0+8];"), 32);
  EXPECT_EQ(sectors(4, "setp.lt.u32 p0, t, 9; @p0 ld.global.u32 r0, [d0];"), 2);
  EXPECT_EQ(sectors(0, "rem.u32 r0, t, 3; mad.wide.u32 d0, r0, 32, d0; ld.global.u8 r0, [d0];"), 3);
}

TEST_F(Traffic, KeepsAllocationsDirectionsAndWidthsApart) {
  ASSERT_EQ(run(R"(
      mad.wide.u32 d0, t, 16, in; ld.global.v2.u64 {d1, d2}, [d0]; ld.global.u8 r0, [in];
      mad.wide.u32 d0, t, 2, out; st.global.u16 [d0], r0;)",
                {.threads = 40}),
            Result::Success);
  EXPECT_THAT(traffic(in_).load_bytes, testing::ElementsAre(40, 0, 0, 0, 640));
  EXPECT_EQ(traffic(in_).load_sectors, 20 + 2);
  EXPECT_EQ(traffic(in_).store_sectors, 0);
  EXPECT_THAT(traffic(out_).store_bytes, testing::ElementsAre(0, 80, 0, 0, 0));
  EXPECT_EQ(traffic(out_).store_sectors, 3);
}

TEST_F(Traffic, IsOneRequestOnceLanesHaveReconverged) {
  const std::string load = "mad.wide.u32 d0, t, 4, in; ld.global.u32 r0, [d0];";
  const std::string cold_block_last =
      "and.b32 r1, t, 1; setp.eq.u32 p0, r1, 0; @p0 bra cold; join:" + load +
      "ret; cold: add.u32 r1, r1, 1; bra join;";
  const std::string uneven_loop =
      "mov.u32 r1, t; bra test; after:" + load +
      "ret; test: setp.eq.u32 p0, r1, 0; @p0 bra after; sub.u32 r1, r1, 1; bra test;";
  for (const std::string& body : {cold_block_last, uneven_loop}) {
    ASSERT_EQ(run(body), Result::Success);
    EXPECT_EQ(traffic(in_).load_sectors, 4) << body;
  }
}

TEST_F(Traffic, CountsBankConflicts) {
  const auto conflicts = [&](int stride, const std::string& store) {
    EXPECT_EQ(run("mad.lo.u32 r1, t, " + std::to_string(stride) + ", smem;" + store,
                  {.shared_bytes = 8192}),
              Result::Success);
    return frit_emulator_bank_conflicts();
  };
  const std::string word = "st.shared.u32 [r1], 0;";
  EXPECT_EQ(conflicts(4, word), 0);
  EXPECT_EQ(conflicts(0, word), 0);
  EXPECT_EQ(conflicts(8, word), 1);
  EXPECT_EQ(conflicts(128, word), 31);
  EXPECT_EQ(conflicts(132, word), 0);
  EXPECT_EQ(conflicts(1, "st.shared.u8 [r1], 0;"), 0);
  EXPECT_EQ(conflicts(64, "st.shared.u16 [r1], 0;"), 15);
  EXPECT_EQ(conflicts(8, "st.shared.u64 [r1], 0;"), 0);
  EXPECT_EQ(conflicts(16, "st.shared.u64 [r1], 0;"), 2);
  const std::string vector = "st.shared.v4.u32 [r1], {0, 0, 0, 0};";
  EXPECT_EQ(conflicts(16, vector), 0);
  EXPECT_EQ(conflicts(128, vector), 4 * 7);
  EXPECT_EQ(conflicts(144, vector), 0);
}

TEST_F(Traffic, CountsLocalMemory) {
  ASSERT_EQ(run(".local .b64 a[2]; st.local.u64 [a+8], 1; ld.local.u16 r0, [a+8];", {2, 5}),
            Result::Success);
  EXPECT_EQ(frit_emulator_local_bytes(), 10 * (8 + 2));
}

}  // namespace
}  // namespace frit::emulator
