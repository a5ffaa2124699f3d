#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "cuda/driver/device.h"
#include "cuda/hand_launch.h"
#include "emulator/recovery.h"
#include "sort_cases.h"

namespace frit::cuda {
namespace {

/// With these, padding ties with elements, and elements with one another.
constexpr std::array kTyingKeys = {Keys::Extreme, Keys::Narrow};

class GpuSorting : public testing::TestWithParam<SortKind> {};

TEST_P(GpuSorting, OrdersRowsThatShareATileOrTakeSeveral) {
  const TopK top_k(GetParam(), first_gpu());
  top_k.expect_right(200, 200);
  top_k.expect_right(1025, 1025, kTyingKeys);
}

INSTANTIATE_TEST_SUITE_P(Cuda, GpuSorting, testing::ValuesIn(kSortKinds),
                         [](const auto& info) { return name_of(info.param); });

TEST(GpuSort, KeepsAnyCountOfOneTile) {
  const TopK top_k({DType::Float32, true}, first_gpu());
  for (const int64_t length : {1, 2, 3, 32, 513, 1024}) {
    for (const int64_t count : {int64_t{1}, length}) top_k.expect_right(length, count, kTyingKeys);
  }
}

TEST(GpuSort, MergesAnOddNumberOfRunsForAnyCount) {
  const TopK top_k({DType::Int64, false}, first_gpu());
  for (const int64_t count : {1, 1024, 1025, 2050}) top_k.expect_right(2050, count, kTyingKeys);
  for (const int64_t count : {3, 2049, 5120}) top_k.expect_right(5120, count, kTyingKeys);
}

TEST(GpuSort, FitsItsTilesToASmallSharedMemory) {
  Device::at(first_gpu().index);
  if (emulator::find_recovery() == nullptr) GTEST_SKIP() << "only the emulator has so small a GPU";
  TopK({DType::Float64, true}, frit::Device::cuda(2)).expect_right(1025, 600, kTyingKeys);
}

TEST(GpuSort, IsReplayedOnTheCurrentKeys) {
  constexpr int64_t kLength = 2049;
  const frit::Device gpu = first_gpu();
  const TopK top_k({DType::Float32, false}, gpu);
  const Array placed(Layout::row_major(DType::Float32, {1, kLength}), gpu);
  const CommandBuffer buffer =
      top_k.executable().capture(std::vector<Argument>{placed.view(), Number(int64_t{40})});
  EXPECT_EQ(buffer.graph_count(), 1);
  for (const Keys kind : kTyingKeys) {
    const Array keys = rows_to_sort(DType::Float32, {&kind, 1}, kLength);
    Device::at(gpu.index).copy_from_host(placed.data(), keys.data(), keys.layout().byte_count(),
                                         nullptr);
    buffer.replay();
    top_k.expect_indices(buffer.outputs()[0], keys);
  }
}

}  // namespace
}  // namespace frit::cuda
