#include "support/half.h"
#include "tests/gpu.h"

namespace frit::emulator {
namespace {

using enum Result;
using AsyncCopies = Gpu;

/// Each thread copies 16 bytes of `in` to the same offset in shared memory, which r1 addresses.
const std::string kCopy = R"(
  mad.lo.u32 r1, t, 16, smem; mad.wide.u32 d1, t, 16, in; cp.async.cg.shared.global [r1], [d1], 16;)";
const std::string kFillShared = kCopy + "cp.async.wait_all; bar.sync 0;";
constexpr Shape kWarp{.shared_bytes = 1024};

TEST_F(AsyncCopies, LandOnlyAtTheWaitForTheirGroup) {
  const std::string two_groups = kCopy + R"(cp.async.commit_group;
      cp.async.ca.shared.global [r1+512], [d1+512], 4; cp.async.commit_group; cp.async.wait_group 1;)";
  EXPECT_EQ(results_of(two_groups + "ld.shared.u32 r0, [r1+4];", kWarp),
            tabulate(32, [](uint32_t t) { return 4 * t + 1; }));
  EXPECT_EQ(traffic(in_).load_sectors, 32);
  expect_fault(two_groups + "ld.shared.u32 r0, [r1+512];", kWarp, LaunchFailed,
               "has not waited for");
  expect_fault(kCopy + "cp.async.wait_group 0; ld.shared.u32 r0, [r1];", kWarp, LaunchFailed,
               "has not waited for");
  expect_fault(kCopy + "bar.sync 0; ld.shared.u32 r0, [r1];", kWarp, LaunchFailed,
               "has not waited for");
}

TEST_F(AsyncCopies, NeedBarriersLikeAnyStore) {
  expect_fault(kCopy + "bar.sync 0; cp.async.wait_all; ld.shared.u32 r0, [smem];", kWarp,
               LaunchFailed, "races with a write");
  expect_fault(kFillShared + "ld.shared.u32 r0, [smem];" + kCopy, kWarp, LaunchFailed,
               "cp.async.*races with a read");
}

TEST_F(AsyncCopies, FillWithZerosAndReadNoMoreThanTheyAreTold) {
  in_ = upload(std::vector<uint32_t>{1, 2, 3, 4, 5});
  // Thread 0 reads 16 bytes, thread 1 the last 4, and thread 2 none, from beyond the end.
  const std::string body = R"(
      mad.lo.s32 r2, t, -16, 20; max.s32 r2, r2, 0; min.s32 r2, r2, 16;
      mad.lo.u32 r1, t, 16, smem; mad.wide.u32 d1, t, 16, in;
      cp.async.cg.shared.global [r1], [d1], 16, r2; cp.async.wait_all;
      ld.shared.v4.u32 {r3, r4, r5, r6}, [r1];
      mad.wide.u32 d2, t, 16, out; st.global.v4.u32 [d2], {r3, r4, r5, r6};)";
  ASSERT_EQ(run(body, {1, 3, 48}), Success);
  EXPECT_EQ(download(out_, 12), tabulate(12, [](uint32_t i) { return i < 5 ? i + 1 : 0; }));
}

class TensorCores : public Gpu {
 protected:
  /// Multiplies with fragments that the host lays out by the formulas of the PTX manual.
  void check_product(const std::string& instruction, int depth, uint16_t (*narrow)(float)) {
    const auto a = [](int m, int k) { return static_cast<float>((m * 5 + k * k * 3) % 17 - 8); };
    const auto b = [](int k, int n) {
      return static_cast<float>((k * 7 + n * n + k * n) % 13 - 6);
    };
    const auto c = [](int m, int n) { return static_cast<float>(m * 8 + n); };
    std::vector<uint32_t> fragments(32 * 16);
    std::vector<float> expected;
    for (int lane = 0; lane < 32; ++lane) {
      const int group = lane >> 2;
      const int pair = lane % 4 * 2;
      uint32_t* registers = &fragments[16 * lane];
      for (int i = 0; i < 8; ++i) {
        const int row = i < 2 || (i >= 4 && i < 6) ? group : group + 8;
        registers[i / 2] |= uint32_t{narrow(a(row, pair + (i & 1) + (i >= 4 ? 8 : 0)))}
                            << i % 2 * 16;
      }
      for (int i = 0; i < 4; ++i) {
        registers[4 + i / 2] |= uint32_t{narrow(b(pair + (i & 1) + (i >= 2 ? 8 : 0), group))}
                                << i % 2 * 16;
        const int row = i < 2 ? group : group + 8;
        float sum = c(row, pair + (i & 1));
        registers[8 + i] = std::bit_cast<uint32_t>(sum);
        for (int k = 0; k < depth; ++k) sum += a(row, k) * b(k, pair + (i & 1));
        expected.push_back(sum);
      }
    }
    in_ = upload(fragments);
    const std::string operands = depth == 16 ? "{r0, r1, r2, r3}, {r4, r5}" : "{r0, r1}, {r4}";
    ASSERT_EQ(run(R"(mad.wide.u32 d0, t, 64, in;
                     ld.global.v4.b32 {r0, r1, r2, r3}, [d0];
                     ld.global.v2.b32 {r4, r5}, [d0+16];
                     ld.global.v4.b32 {r8, r9, r10, r11}, [d0+32];)" +
                  instruction + "{r8, r9, r10, r11}," + operands + R"(, {r8, r9, r10, r11};
                     mad.wide.u32 d0, t, 16, out; st.global.v4.b32 [d0], {r8, r9, r10, r11};)"),
              Success);
    EXPECT_EQ(download<float>(out_, 128), expected) << instruction;
  }
};

TEST_F(TensorCores, Multiply) {
  check_product("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32", 8, float_to_float16);
  check_product("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", 16, float_to_float16);
  check_product("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", 16, float_to_bfloat16);
}

TEST_F(TensorCores, LoadTilesPlainAndTransposed) {
  // Element (row, column) of tile m holds 64m + 8row + column.
  in_ = upload(tabulate(256, [](uint32_t i) { return static_cast<uint16_t>(i); }));
  const auto pairs = [](uint32_t tile, uint32_t group_step, uint32_t step) {
    return tabulate(32, [=](uint32_t t) {
      const uint32_t first = 64 * tile + t / 4 * group_step + t % 4 * 2 * step;
      return first | (first + step) << 16;
    });
  };
  const std::string load = kFillShared + "ldmatrix.sync.aligned.m8n8.shared.b16";
  EXPECT_EQ(results_of(load + ".x1 {r0}, [r1];", kWarp), pairs(0, 8, 1));
  EXPECT_EQ(results_of(load + ".x2.trans {r2, r0}, [r1];", kWarp), pairs(1, 1, 8));
  EXPECT_EQ(results_of(load + ".x4 {r2, r3, r0, r4}, [r1];", kWarp), pairs(2, 8, 1));
  EXPECT_EQ(frit_emulator_bank_conflicts(), 0);
}

TEST_F(TensorCores, CountTheBankConflictsOfEachTile) {
  // Rows are 32 bytes apart, so the eight of a tile fall on four runs of banks.
  ASSERT_EQ(run(kFillShared + R"(mad.lo.u32 r1, t, 32, smem;
                   ldmatrix.sync.aligned.m8n8.x2.shared.b16 {r2, r3}, [r1];)",
                kWarp),
            Success);
  EXPECT_EQ(frit_emulator_bank_conflicts(), 2);
}

TEST_F(TensorCores, NeedTheWholeWarp) {
  expect_fault(kFillShared + "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r0}, [r1];", {1, 16, 512},
               LaunchFailed, "needs all 32 lanes");
}

}  // namespace
}  // namespace frit::emulator
