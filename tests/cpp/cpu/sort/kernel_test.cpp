#include <gtest/gtest.h>

#include "cpu/host/threads.h"
#include "sort_cases.h"

namespace frit::cpu {
namespace {

class Sorting : public testing::TestWithParam<SortKind> {
 protected:
  const TopK top_k{GetParam()};
};

TEST_P(Sorting, OrdersWholeRowsByRanksOrByDigits) {
  for (const int64_t length : {1, 2, 23, 24, 25, 26, 27, 31, 32, 255, 256, 2047, 4097})
    top_k.expect_right(length, length);
}

TEST_P(Sorting, FindsTheFirstFewThroughTheLeadersOfBlocks) {
  // Blocks of 4 start at 8 elements for each result, and blocks of 32 at 64. The last may be short.
  for (const int64_t count : {1, 3, 4, 24, 25}) {
    for (const int64_t edge : {8 * count, 64 * count}) {
      for (const int64_t length : {edge - 1, edge, edge + 1}) top_k.expect_right(length, count);
    }
  }
  // The leaders are cut into blocks in their turn.
  for (const int64_t length : {25, 32 * 25, 32 * 64 + 1}) top_k.expect_right(length, 1);
  top_k.expect_right(32 * 64 * 3 + 31, 3);
}

TEST_P(Sorting, SharesOneLongRowAmongThreads) {
  if (available_threads() < 2) GTEST_SKIP() << "there is only one thread";
  constexpr int64_t kShortest = 16 << 10;
  for (const Keys keys : kAllKeys) {
    top_k.expect_right(kShortest, kShortest, {&keys, 1});
    top_k.expect_right(kShortest + 3, kShortest / 7, {&keys, 1});
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Sorting, testing::ValuesIn(kSortKinds),
                         [](const auto& info) { return name_of(info.param); });

}  // namespace
}  // namespace frit::cpu
