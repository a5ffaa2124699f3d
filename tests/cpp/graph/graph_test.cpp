#include "graph/graph.h"

#include <gmock/gmock.h>

#include "frit/error.h"
#include "graph/passes/arguments.h"
#include "graph/passes/rebuild.h"

namespace frit::graph {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;
using testing::StartsWith;
using testing::Throws;
using testing::ThrowsMessage;
using Sizes = std::vector<int64_t>;

/// Views a float32 [s0, 6] as [s1, -1], where s1 is an int32 scalar.
Graph reshape_by_scalar() {
  Graph graph;
  const Value x = graph.add_tensor_input(DType::Float32, Sizes{-1, 6});
  const sym::Symbol rows = graph[graph.add_scalar_input(DType::Int32)].as<ScalarInput>()->symbol;
  graph.add_output({graph.add(Reshape{{rows, -1}}, {x}, "view")});
  return graph;
}

auto raises(Error::Kind kind, const std::string& text) {
  return Throws<Error>(
      AllOf(Property(&Error::kind, kind), Property(&Error::what, HasSubstr(text))));
}

TEST(Graph, CountsTheElementsOfAReshapeThatInfersNothing) {
  Graph graph;
  const Value x = graph.add_tensor_input(DType::UInt8, Sizes{-1});
  graph.add_output({graph.reshape(x, {sym::floor_div(graph[x].shape[0], 4), 4})});
  EXPECT_NO_THROW(with_constant_shapes(graph, Sizes{8}));
  EXPECT_THAT([&] { with_constant_shapes(graph, Sizes{9}); },
              ThrowsMessage<Error>(HasSubstr("(9 elements) as [2, 4]: that has 8 elements")));
}

TEST(Graph, PrintsALineForEachNode) {
  Graph graph;
  const Value x = graph.add_tensor_input(DType::Int8, Sizes{-1, 4});
  const Value fill = graph.add(Constant{Literal::of(int64_t{7}, DType::Int8)});
  graph.add_output({graph.add(Pad{0, 1, 2}, {x, fill})});
  EXPECT_EQ(to_string(graph),
            "t0: int8[s0, 4] = input(0)\n"
            "t1: int8[] = constant(7)\n"
            "t2: int8[s0 + 3, 4] = pad(t0, t1, axis=0, before=1, after=2)\n"
            "return t2\n");
}

TEST(Graph, ACallThatThrowsChangesNothing) {
  Graph graph = reshape_by_scalar();
  const std::string before = to_string(graph);
  EXPECT_THAT([&] { graph.add_tensor_input(DType::Bool, Sizes{-1, -2}); },
              raises(Error::Kind::Value, "the shape [-1, -2] has the extent -2"));
  EXPECT_THAT([&] { graph.add(Cat{5}, {Value{0}}, "stack"); },
              raises(Error::Kind::Index, "stack: axis 5 is out of range"));
  EXPECT_THAT([&] { graph.add_output({Value{0}, std::vector{1, 1}}); },
              raises(Error::Kind::Value, "[1, 1] is not a permutation of 2 axes"));
  EXPECT_EQ(to_string(graph), before);
  EXPECT_EQ(graph.symbol_count(), 2);
}

/// Binds the arguments of `reshape_by_scalar`.
Sizes symbols_for(const Sizes& sizes, DType dtype, const std::vector<Argument>& rest) {
  const Sizes strides(sizes.size());
  std::vector<Argument> arguments = {ArrayView{nullptr, dtype, sizes, strides}};
  arguments.insert(arguments.end(), rest.begin(), rest.end());
  return bind_symbols(reshape_by_scalar(), arguments);
}

TEST(BindSymbols, ReadsExtentsAndScalarsInTheirDeclaredDtype) {
  const Number wraps_to_three = (int64_t{1} << 32) + 3;
  EXPECT_THAT(symbols_for({5, 6}, DType::Float32, {wraps_to_three}), ElementsAre(5, 3));
}

TEST(BindSymbols, NamesTheArgumentThatIsWrong) {
  const auto binding = [](const Sizes& sizes, DType dtype, const std::vector<Argument>& rest) {
    return [=] { symbols_for(sizes, dtype, rest); };
  };
  const Number two = int64_t{2};
  EXPECT_THAT(binding({5, 6}, DType::Float32, {}),
              raises(Error::Kind::Value, "takes 2 inputs, but was given 1"));
  EXPECT_THAT(binding({6}, DType::Float32, {two}),
              raises(Error::Kind::Value, "input 0 has rank 1"));
  EXPECT_THAT(binding({5, 7}, DType::Float32, {two}),
              raises(Error::Kind::Value, "axis 1 has size 7, not 6"));
  EXPECT_THAT(binding({5, 6}, DType::Int8, {two}),
              raises(Error::Kind::Type, "input 0 has dtype int8"));
  EXPECT_THAT(binding({5, 6}, DType::Float32, {Number(2.5)}),
              raises(Error::Kind::Type, "input 1 is the float 2.5"));
  EXPECT_THAT(binding({5, 6}, DType::Float32, {ArrayView{}}),
              raises(Error::Kind::Type, "input 1 is a tensor"));
}

TEST(BindSymbols, RefusesAGraphWithNoOutput) {
  EXPECT_THAT([] { bind_symbols(Graph(), {}); }, ThrowsMessage<Error>(HasSubstr("no output")));
}

TEST(WithConstantShapes, GivesEveryNodeItsSizes) {
  const Graph sized = with_constant_shapes(reshape_by_scalar(), Sizes{4, 3});
  EXPECT_EQ(sized[sized.outputs()[0].value].shape, (Shape{3, 8}));
}

TEST(WithConstantShapes, FailsAsTheDefinitionWouldHave) {
  EXPECT_THAT(
      [] { with_constant_shapes(reshape_by_scalar(), Sizes{4, 5}); },
      ThrowsMessage<Error>(StartsWith("view: cannot view [4, 6] (24 elements) as [5, -1]")));
}

}  // namespace
}  // namespace frit::graph
