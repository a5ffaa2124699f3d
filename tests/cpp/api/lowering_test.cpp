// What the operators cost: which primitives they become, and how plain their extents are.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>
#include <string>
#include <vector>

#include "api/builder/builder.h"
#include "api/builder/definition.h"
#include "frit/frit.h"

namespace frit {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

/// The primitives that compute `value`, apart from inputs and constants.
std::vector<std::string> primitives(const Value& value) {
  api::Builder builder(value, "test");
  api::Definition whole = builder.definition();
  whole.graph.add_output({builder.take(value).value});
  const graph::Graph live = api::live_part(whole, api::Views::Copied).graph;
  std::vector<std::string> names;
  for (graph::Value each{0}; each.id < live.size(); ++each.id) {
    if (live[each].operands.empty()) continue;
    names.emplace_back(name_of(live[each].operation));
  }
  return names;
}

/// The extent of a vector.
sym::Expr length(const Tensor& vector) {
  return api::Builder(vector, "test").take(vector).shape()[0];
}

Tensor cut(const Tensor& vector, const Operand& start, const Operand& end) {
  return ops::slice(vector, {start}, {end});
}

class Lowering : public testing::Test {
 protected:
  Fusion fusion;
  const Tensor x = fusion.define_tensor({-1});
  const sym::Expr n = length(x);
};

TEST_F(Lowering, SmallPowersNeedNoPow) {
  EXPECT_THAT(primitives(ops::pow(x, 1)), ElementsAre("reshape"));
  EXPECT_THAT(primitives(ops::pow(x, 3.0)), ElementsAre("mul", "mul"));
  EXPECT_THAT(primitives(ops::pow(x, -0.5)), ElementsAre("sqrt", "div"));
  EXPECT_THAT(primitives(ops::pow(x, 2.5)), ElementsAre("pow"));
}

TEST_F(Lowering, ActivationsCostOneExponentialAndOneDivision) {
  EXPECT_THAT(primitives(ops::sigmoid(x)), ElementsAre("neg", "exp", "add", "div"));
  EXPECT_THAT(primitives(ops::silu(x)), ElementsAre("neg", "exp", "add", "div"));
  EXPECT_THAT(primitives(ops::gelu_tanh(x)),
              ElementsAre("mul", "mul", "add", "mul", "exp", "add", "div"));
}

TEST_F(Lowering, AHalfIsComputedInFloat32) {
  const Tensor half = fusion.define_tensor({-1}, DType::BFloat16);
  EXPECT_THAT(primitives(half * 0.1), ElementsAre("cast", "mul"));
  EXPECT_THAT(primitives(ops::abs(half)), ElementsAre("cast", "abs", "cast"));
  EXPECT_THAT(primitives(ops::where(true, half, 0)), ElementsAre("where"));
}

TEST_F(Lowering, OnlyWhatMayStretchIsBroadcast) {
  EXPECT_THAT(primitives(x + fusion.define_tensor({-1})), ElementsAre("add"));
  EXPECT_THAT(primitives(x + fusion.define_tensor({})), ElementsAre("add"));
  EXPECT_THAT(primitives(x + fusion.define_tensor({1})), ElementsAre("broadcast", "add"));
  EXPECT_THAT(primitives(x + cut(x, 0, 4)), ElementsAre("slice", "broadcast", "add"));
}

TEST_F(Lowering, WhatChangesNothingAddsNothing) {
  for (const Tensor& same :
       {cut(x, 0, kEnd), cut(x, 0, x.size(0)), ops::pad(x, {0, 0}), ops::reshape(x, {x.size(0)}),
        ops::permute(x, {0}), ops::expand(x, {-1}), ops::cast(x, DType::Float32), ops::cat({x})}) {
    EXPECT_THAT(primitives(same), IsEmpty());
  }
}

TEST_F(Lowering, RotatedHalvesHaveTheExtentOfTheWhole) {
  const Scalar half = x.size(0) / 2;
  EXPECT_EQ(length(cut(x, 0, half)), sym::floor_div(n, 2));
  EXPECT_EQ(length(ops::cat({cut(x, half, kEnd), cut(x, 0, half)})), n);
}

TEST_F(Lowering, TheTapsOfAStencilHaveOneExtent) {
  const auto stencil = [](const Tensor& y) {
    return cut(y, 0, -2) + cut(y, 1, -1) + cut(y, 2, kEnd);
  };
  EXPECT_THAT(primitives(stencil(x)),
              UnorderedElementsAre("slice", "slice", "slice", "add", "add"));
  EXPECT_EQ(length(stencil(stencil(stencil(x)))), sym::max(n - 6, 0));
}

TEST_F(Lowering, MeetingOneTensorAgainDoesNotNestTheExtent) {
  const Tensor term = cut(x, 0, fusion.define_scalar(DType::Int64));
  const Tensor sum = term + cut(x, 0, fusion.define_scalar(DType::Int64));
  EXPECT_EQ(length(term + (term + sum)), length(sum));
}

}  // namespace
}  // namespace frit
