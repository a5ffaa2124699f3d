#include "cpu/host/shares.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace frit::cpu {
namespace {

using Extents = std::vector<int64_t>;
/// A begin and an end for each loop.
using Box = std::vector<int64_t>;

std::vector<Box> boxes_of(const Extents& grid, int share, int share_count) {
  std::vector<Box> boxes;
  for_each_box(grid, share, share_count, [&](const int64_t* bounds) {
    boxes.emplace_back(bounds, bounds + 2 * grid.size());
  });
  return boxes;
}

/// The row-major positions that a share visits, in order.
std::vector<int64_t> cells_of(const Extents& grid, int share, int share_count) {
  std::vector<int64_t> cells;
  for (const Box& box : boxes_of(grid, share, share_count)) {
    std::vector<int64_t> outer = {0};
    for (size_t loop = 0; loop < grid.size(); ++loop) {
      const int64_t begin = box[2 * loop];
      const int64_t end = box[2 * loop + 1];
      EXPECT_TRUE(0 <= begin && begin < end && end <= grid[loop]) << begin << " to " << end;
      std::vector<int64_t> inner;
      for (const int64_t position : outer) {
        for (int64_t i = begin; i < end; ++i) inner.push_back(position * grid[loop] + i);
      }
      outer = std::move(inner);
    }
    cells.insert(cells.end(), outer.begin(), outer.end());
  }
  return cells;
}

std::vector<Extents> small_grids() {
  std::vector<Extents> grids = {{}};
  for (const int64_t a : {1, 2, 7, 67}) {
    grids.push_back({a});
    for (const int64_t b : {1, 3, 40}) {
      grids.push_back({a, b});
      for (const int64_t c : {1, 5}) grids.push_back({a, b, c});
    }
  }
  return grids;
}

TEST(Shares, TogetherVisitEachCellOnceAndInOrder) {
  for (const Extents& grid : small_grids()) {
    std::vector<int64_t> all(std::reduce(grid.begin(), grid.end(), 1, std::multiplies()));
    std::iota(all.begin(), all.end(), 0);
    for (const int share_count : {1, 2, 3, 7, 64}) {
      std::vector<int64_t> visited;
      for (int share = 0; share < share_count; ++share) {
        std::ranges::copy(cells_of(grid, share, share_count), std::back_inserter(visited));
      }
      ASSERT_EQ(visited, all) << testing::PrintToString(grid) << " in " << share_count;
    }
  }
}

TEST(Shares, DifferByAFewPercentEvenIfTheOuterLoopIsShort) {
  const Extents grid = {3, 50, 40};
  for (int share = 0; share < 8; ++share) {
    EXPECT_NEAR(cells_of(grid, share, 8).size(), 3 * 50 * 40 / 8.0, 24);
  }
}

TEST(Shares, AreAsFewBoxesAsTheirRunNeeds) {
  EXPECT_THAT(boxes_of({3, 4}, 0, 2), testing::ElementsAre(Box{0, 1, 0, 4}, Box{1, 2, 0, 2}));
  EXPECT_THAT(boxes_of({100, 4}, 1, 2), testing::ElementsAre(Box{50, 100, 0, 4}));
}

}  // namespace
}  // namespace frit::cpu
