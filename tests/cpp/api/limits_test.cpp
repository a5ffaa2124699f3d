#include "api/builder/limits.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "frit/frit.h"

namespace frit {
namespace {

auto is_refused_with(const char* text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

TEST(Limits, RefuseTooManyAxes) {
  Fusion fusion;
  const std::vector<int64_t> too_many(api::kMostAxes + 1, 1);
  EXPECT_THAT([&] { fusion.define_tensor(too_many); },
              is_refused_with("define_tensor: a tensor may have 128 axes, not 129"));
  const Tensor x = fusion.define_tensor(std::vector<int64_t>(api::kMostAxes, 1));
  EXPECT_THAT([&] { ops::unsqueeze(x, 0); },
              is_refused_with("unsqueeze: a tensor may have 128 axes, not 129"));
}

TEST(Limits, RefuseTooManyOperators) {
  Fusion fusion;
  const auto fill = [&] {
    for (int count = 0; count <= api::kMostPrimitives; ++count) fusion.constant(1.0);
  };
  EXPECT_THAT(fill, is_refused_with("constant: a fusion may have 2000000 primitive operators"));
}

TEST(Limits, RefuseAnExtentThatNestsTooDeep) {
  Fusion fusion;
  Tensor x = fusion.define_tensor({-1});
  const auto halve = [&] {
    for (int count = 0; count <= api::kDeepestSize; ++count) {
      x = ops::slice(x, {0}, {x.size(0)}, {2});
    }
  };
  EXPECT_THAT(halve, is_refused_with("slice: an extent may go through 2000 divisions"));
}

TEST(Limits, RefuseAnArrayWhoseBytesOverflow) {
  EXPECT_THAT([] { Array(Layout::row_major(DType::Float32, {int64_t{1} << 62})); },
              is_refused_with("overflows 64 bits"));
}

Tensor nested_loops(const Fusion& fusion, const Tensor& x, size_t depth) {
  if (depth == 0) return x + 1;
  const auto body = [&](const Scalar& /*iteration*/, const std::vector<Tensor>& carried) {
    return std::vector<Value>{nested_loops(fusion, carried.front(), depth - 1)};
  };
  return ops::for_loop(fusion, 1, body, {x}).front();
}

TEST(Limits, RefuseLoopsNestedTooDeeply) {
  Fusion fusion;
  const Tensor x = fusion.define_tensor({2});
  EXPECT_THAT([&] { nested_loops(fusion, x, api::kMostNestedLoops + 1); },
              is_refused_with("for_loop: loops may nest 32 deep"));
  EXPECT_EQ(nested_loops(fusion, x, api::kMostNestedLoops).rank(), 1);
}

}  // namespace
}  // namespace frit
