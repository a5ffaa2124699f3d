#include "reference/interpreter.h"

#include <gmock/gmock.h>

#include <numeric>

#include "frit/error.h"
#include "reference/tensors.h"

namespace frit::reference {
namespace {

using graph::Op;
using graph::Value;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using Sizes = std::vector<int64_t>;

class Interpreter : public testing::Test {
 protected:
  /// An int32 input with symbolic extents that holds 1, 2, 3, ...
  Value counting(const Sizes& sizes) {
    std::vector<int32_t> elements(Layout::row_major(DType::Int32, sizes).element_count());
    std::iota(elements.begin(), elements.end(), 1);
    inputs_.push_back(array_of(DType::Int32, sizes, elements));
    return graph_.add_tensor_input(DType::Int32, Sizes(sizes.size(), -1));
  }

  Value constant(int64_t value) {
    return graph_.add(graph::Constant{Literal::of(value, DType::Int32)});
  }

  std::vector<Array> run(const std::vector<Value>& outputs) const {
    graph::Graph graph = graph_;
    for (const Value output : outputs) graph.add_output({output});
    std::vector<Argument> arguments;
    arguments.reserve(inputs_.size());
    for (const Array& input : inputs_) arguments.emplace_back(input.view());
    return interpret(graph, arguments);
  }

  std::vector<int32_t> result_of(graph::Operation operation, std::vector<Value> operands) {
    return elements_of<int32_t>(run({graph_.add(std::move(operation), std::move(operands))})[0]);
  }

  graph::Graph graph_;
  std::vector<Array> inputs_;
};

TEST_F(Interpreter, PermutesTakeEachResultAxisFromTheNamedOne) {
  EXPECT_THAT(result_of(graph::Permute{{2, 0, 1}}, {counting({2, 2, 3})}),
              ElementsAre(1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12));
}

TEST_F(Interpreter, ReshapesKeepRowMajorOrderAndInferAnExtent) {
  const Value transposed = graph_.add(graph::Permute{{1, 0}}, {counting({2, 3})});
  const Array result = run({graph_.add(graph::Reshape{{-1, 3}}, {transposed})})[0];
  EXPECT_EQ(result.layout(), Layout::row_major(DType::Int32, {2, 3}));
  EXPECT_THAT(elements_of<int32_t>(result), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST_F(Interpreter, BroadcastsAddAxesAndStretchThoseThatTurnOutToBeOne) {
  EXPECT_THAT(result_of(graph::Broadcast{{2, 2, 3}}, {counting({2, 1})}),
              ElementsAre(1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2));
}

TEST_F(Interpreter, SlicesStepInEitherDirection) {
  const Value x = counting({2, 5});
  EXPECT_THAT(result_of(graph::Slice{1, 1, 2, 3}, {x}), ElementsAre(2, 5, 7, 10));
  EXPECT_THAT(result_of(graph::Slice{1, 4, 3, -2}, {x}), ElementsAre(5, 3, 1, 10, 8, 6));
  EXPECT_THAT(result_of(graph::Slice{0, 1, 1, INT64_MAX}, {x}), ElementsAre(6, 7, 8, 9, 10));
  EXPECT_THAT(result_of(graph::Slice{0, 99, 0, 1}, {x}), IsEmpty());
}

TEST_F(Interpreter, PadsSurroundAndCrop) {
  const std::vector operands = {counting({2, 3}), constant(-1)};
  EXPECT_THAT(result_of(graph::Pad{1, 1, -1}, operands), ElementsAre(-1, 1, 2, -1, 4, 5));
  EXPECT_THAT(result_of(graph::Pad{0, -1, 1}, operands), ElementsAre(4, 5, 6, -1, -1, -1));
  EXPECT_THAT(result_of(graph::Pad{1, -5, 3}, operands), ElementsAre(-1, -1));
  EXPECT_THAT(result_of(graph::Pad{1, 3, -5}, operands), ElementsAre(-1, -1));
}

TEST_F(Interpreter, CatsJoinPiecesOfAnyLength) {
  EXPECT_THAT(result_of(graph::Cat{1}, {counting({2, 1}), counting({2, 0}), counting({2, 2})}),
              ElementsAre(1, 1, 2, 2, 3, 4));
}

TEST_F(Interpreter, ABoundaryChangesNothing) {
  EXPECT_THAT(result_of(graph::Boundary{}, {counting({3})}), ElementsAre(1, 2, 3));
}

TEST_F(Interpreter, AnOperandOfRankZeroStandsForEveryElement) {
  EXPECT_THAT(result_of(graph::Elementwise{Op::Sub}, {constant(10), counting({3})}),
              ElementsAre(9, 8, 7));
}

TEST_F(Interpreter, AScalarInputIsAValueAndAnExtent) {
  const Value n = graph_.add_scalar_input(DType::Int64);
  const sym::Expr extent = graph_[n].as<graph::ScalarInput>()->symbol;
  const Value scaled =
      graph_.add(graph::Elementwise{Op::Mul}, {graph_.add(graph::Iota{extent}), n});
  graph_.add_output({graph_.add(graph::Elementwise{Op::Add},
                                {scaled, graph_.add(graph::SizeValue{extent + 7})})});
  const std::vector<Argument> arguments = {Number(int64_t{3})};
  EXPECT_THAT(elements_of<int64_t>(interpret(graph_, arguments)[0]), ElementsAre(10, 13, 16));
}

TEST_F(Interpreter, ReadsAnyStrides) {
  std::vector<int32_t> memory = {1, 2, 3, 4, 5};
  const Sizes sizes = {2, 1, 3};
  const Sizes strides = {0, INT64_MAX, -2};
  graph_.add_output({graph_.add_tensor_input(DType::Int32, sizes), std::vector{2, 1, 0}});
  const std::vector<Argument> arguments = {ArrayView{&memory[4], DType::Int32, sizes, strides}};
  const Array result = interpret(graph_, arguments)[0];
  EXPECT_EQ(result.layout(), Layout::row_major(DType::Int32, sizes));
  EXPECT_THAT(elements_of<int32_t>(result), ElementsAre(5, 3, 1, 5, 3, 1));
}

TEST_F(Interpreter, TakesAnyNonZeroByteForTrue) {
  inputs_.push_back(array_of<uint8_t>(DType::Bool, {3}, {0, 2, 255}));
  const Value x = graph_.add_tensor_input(DType::Bool, Sizes{3});
  EXPECT_THAT(result_of(graph::Elementwise{Op::Cast, DType::Int32}, {x}), ElementsAre(0, 1, 1));
}

TEST_F(Interpreter, OutputsShareMemoryWithNothing) {
  const Value x = counting({2});
  const std::vector<Array> results = run({x, x});
  EXPECT_NE(results[0].data(), results[1].data());
  for (const Array& result : results) {
    EXPECT_NE(result.data(), inputs_[0].data());
    EXPECT_THAT(elements_of<int32_t>(result), ElementsAre(1, 2));
  }
}

TEST_F(Interpreter, RaisesTheErrorOfWhatNoOutputNeeds) {
  const Value x = counting({2});
  graph_.add(graph::Elementwise{Op::Div}, {x, constant(0)}, "floor_divide");
  EXPECT_THAT([&] { run({x}); },
              ThrowsMessage<Error>(HasSubstr("floor_divide: integer division by zero")));
}

TEST_F(Interpreter, AnEmptyTensorDividesByNothing) {
  EXPECT_THAT(result_of(graph::Elementwise{Op::Rem}, {counting({0, 3}), constant(0)}), IsEmpty());
}

TEST_F(Interpreter, ChecksShapesOnceTheyAreKnown) {
  EXPECT_THAT([&] { result_of(graph::Elementwise{Op::Add}, {counting({2}), counting({3})}); },
              ThrowsMessage<Error>(HasSubstr("add: the shapes [2] and [3] do not match")));
}

TEST_F(Interpreter, RunsAChainTooDeepToRecurseOn) {
  const Value one = constant(1);
  Value x = counting({1});
  for (int step = 0; step < 100'000; ++step) x = graph_.add(graph::Elementwise{Op::Add}, {x, one});
  EXPECT_THAT(elements_of<int32_t>(run({x})[0]), ElementsAre(100'001));
}

TEST_F(Interpreter, ReducesAnyAxes) {
  const Value x = counting({2, 2, 3});
  EXPECT_THAT(result_of(graph::Reduce{Op::Add, {0, 2}}, {x}), ElementsAre(30, 48));
  EXPECT_THAT(result_of(graph::Reduce{Op::Mul, {1}}, {x}), ElementsAre(4, 10, 18, 70, 88, 108));
  EXPECT_THAT(result_of(graph::Reduce{Op::Min, {1}}, {counting({1, 0})}), ElementsAre(INT32_MAX));
}

TEST_F(Interpreter, ReducesBlocksApart) {
  const Value x = counting({2, 5});
  EXPECT_THAT(result_of(graph::Reduce{Op::Add, {1}, {{1, 2}}}, {x}),
              ElementsAre(3, 7, 5, 13, 17, 10));
  EXPECT_THAT(result_of(graph::Reduce{Op::Add, {0, 1}, {{1, 3}}}, {x}), ElementsAre(27, 28));
}

TEST_F(Interpreter, RoundsAReductionOnceAndAScanAtEachStep) {
  inputs_.push_back(array_of<float>(DType::Float32, {3}, {0x1p24F, 1, 1}));
  const Value x = graph_.add_tensor_input(DType::Float32, Sizes{3});
  const std::vector<Array> results =
      run({graph_.add(graph::Reduce{Op::Add, {0}}, {x}), graph_.add(graph::Scan{Op::Add, 0}, {x})});
  EXPECT_THAT(elements_of<float>(results[0]), ElementsAre(0x1p24F + 2));
  EXPECT_THAT(elements_of<float>(results[1]), testing::Each(0x1p24F));
}

TEST_F(Interpreter, GivesAnUpdateAsAResultAndWritesNoInput) {
  const Value x = counting({2});
  graph_.add_output({.value = graph_.add(graph::Elementwise{Op::Neg}, {x}), .updates = 0});
  EXPECT_THAT(elements_of<int32_t>(run({})[0]), ElementsAre(-1, -2));
  EXPECT_THAT(elements_of<int32_t>(inputs_[0]), ElementsAre(1, 2));
}

TEST_F(Interpreter, PhiloxGivesAPublishedAnswer) {
  const auto words = [&](uint64_t bits) {
    return graph_.add(graph::Constant{{DType::Int64, bits}});
  };
  const Value bits = graph_.add(
      graph::Elementwise{Op::Philox},
      {words(0x85a308d3'243f6a88), words(0x03707344'13198a2e), words(0x299f31d0'a4093822)});
  EXPECT_THAT(elements_of<uint64_t>(run({bits})[0]), ElementsAre(0x94fdcceb'd16cfe09));
}

}  // namespace
}  // namespace frit::reference
