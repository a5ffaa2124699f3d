#include "graph/passes/pairs.h"

#include <gmock/gmock.h>

#include <cstring>
#include <memory>
#include <numeric>

#include "compiler/call/paired_call.h"
#include "frit/error.h"
#include "reference/interpreter.h"
#include "reference/tensors.h"

namespace frit::graph {
namespace {

using testing::ElementsAre;
using Sizes = std::vector<int64_t>;

/// Its parts are 0, 1, 2, ...
Array counting(DType dtype, Sizes sizes) {
  const Array array(Layout::row_major(dtype, std::move(sizes)));
  auto* const parts = static_cast<float*>(array.data());
  std::iota(parts, parts + array.layout().byte_count() / size_of(DType::Float32), 0.0F);
  return array;
}

std::vector<Array> interpret_pairs(const Graph& graph, const std::vector<Argument>& arguments) {
  const Graph real = as_pairs(graph).graph;
  EXPECT_FALSE(has_complex_values(real));
  return reference::interpret(real, compiler::PairedArguments(graph, arguments).span());
}

class Pairs : public testing::Test {
 protected:
  /// Each of `results` must have the same bytes either way.
  void expect_same(const std::vector<Value>& results, std::vector<Argument> arguments = {}) {
    for (const Value result : results) graph.add_output({result});
    arguments.insert(arguments.begin(), input_.view());
    const std::vector<Array> expected = reference::interpret(graph, arguments);
    const std::vector<Array> actual = interpret_pairs(graph, arguments);
    for (size_t k = 0; k < results.size(); ++k) {
      const Layout& layout = expected[k].layout();
      Sizes sizes = layout.sizes;
      if (is_complex(layout.dtype)) sizes.push_back(2);
      ASSERT_EQ(actual[k].layout(), Layout::row_major(part_dtype(layout.dtype), sizes)) << k;
      EXPECT_EQ(std::memcmp(actual[k].data(), expected[k].data(), layout.byte_count()), 0) << k;
    }
  }

  Value integer(int64_t value) { return graph.constant(value, DType::Int64); }

  Graph graph;
  /// [3, 4]
  const Value z = graph.add_tensor_input(DType::Complex64, Sizes{-1, 4});
  const sym::Expr rows = graph[z].shape[0];

 private:
  Array input_ = counting(DType::Complex64, {3, 4});
};

TEST_F(Pairs, ViewsKeepThePartsTogether) {
  expect_same({graph.add(Permute{{1, 0}}, {z}), graph.add(Reshape{{2, -1}}, {z}),
               graph.broadcast(z, {2, rows, 4}), graph.add(Slice{1, 3, 2, -2}, {z}),
               graph.add(Unfold{0, 2, 2}, {z}), graph.add(Unfold{1, 2, 3}, {z}),
               graph.add(Cat{1}, {z, z}), graph.add(AsReal{}, {z})});
}

TEST_F(Pairs, AnIndexOrAStartMovesBothParts) {
  const Value indices = graph.add_tensor_input(DType::Int64, Sizes{3, 2});
  const Value picked = graph.add(Gather{1}, {z, indices});
  const Value half = graph.add(DynamicSlice{1, 2}, {z, integer(1)});
  const Array places = reference::array_of<int64_t>(DType::Int64, {3, 2}, {3, 0, 1, 2, 2, 0});
  expect_same({picked, half, graph.add(Scatter{std::nullopt, 1}, {z, indices, half}),
               graph.add(UpdateSlice{}, {z, picked, integer(0), integer(2)})},
              {places.view()});
}

TEST_F(Pairs, ALoopCarriesPairs) {
  Graph body;
  body.add(ScalarInput{0, DType::Int64});
  const Value carried = body.add(TensorInput{1, DType::Complex64, {rows, 4}});
  body.add_output({body.add(Slice{1, 3, 4, -1}, {carried})});
  const Value loop = graph.add(Loop{3, std::make_shared<const Graph>(body)}, {z});
  expect_same({graph.add(LoopResult{0}, {loop})});
}

TEST_F(Pairs, ImaginaryPartsOfScalarsFollowTheInputs) {
  const Value first = graph.add_scalar_input(DType::Complex128);
  const Value second = graph.add_scalar_input(DType::Complex64);
  const sym::Symbol count = graph[graph.add_scalar_input(DType::Int64)].as<ScalarInput>()->symbol;
  expect_same({graph.broadcast(first, {count}), second},
              {ComplexNumber{0.1, -2}, Number(5.0), Number(int64_t{3})});
  EXPECT_EQ(as_pairs(graph).graph.inputs().size(), 6);
}

TEST_F(Pairs, PartsAreInnermostInEachOutputAndNoneIsAView) {
  graph.add_output({.value = z, .may_be_view = true});
  graph.add_output({.value = z, .axis_order = {{1, 0}}});
  graph.add_output({.value = graph.add(AsReal{}, {z}), .may_be_view = true});
  const std::vector<Output> outputs = as_pairs(graph).graph.outputs();
  EXPECT_THAT(outputs[0].axis_order, testing::Optional(ElementsAre(0, 1, 2)));
  EXPECT_THAT(outputs[1].axis_order, testing::Optional(ElementsAre(1, 0, 2)));
  EXPECT_THAT(outputs, testing::Each(testing::Field(&Output::may_be_view, false)));
}

TEST(PairsOfReals, MustHaveAnExtentOfTwoAtRunTime) {
  Graph graph;
  graph.add_output({graph.add(AsComplex{}, {graph.add_tensor_input(DType::Float32, Sizes{-1})})});
  EXPECT_NO_THROW(interpret_pairs(graph, {counting(DType::Float32, {2}).view()}));
  EXPECT_THAT([&] { interpret_pairs(graph, {counting(DType::Float32, {3}).view()}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("[3]")));
}

}  // namespace
}  // namespace frit::graph
