#include "graph/typing.h"

#include <gmock/gmock.h>

#include "frit/error.h"
#include "graph/graph.h"
#include "support/text.h"

namespace frit::graph {
namespace {

using enum DType;

class GraphTyping : public testing::Test {
 protected:
  Value input(const std::vector<int64_t>& extents, DType dtype = Float32) {
    return graph_.add_tensor_input(dtype, extents);
  }

  /// The result's type, such as "float32[2, s0]", or else the error's message.
  std::string outcome(Operation operation, std::vector<Value> operands) {
    try {
      const Node& node = graph_[graph_.add(std::move(operation), std::move(operands))];
      return to_string(node.dtype) + bracketed(node.shape);
    } catch (const Error& error) {
      return error.what();
    }
  }

  Graph graph_;
};

TEST_F(GraphTyping, ElementwiseOperandsShareAShapeUnlessTheyAreScalars) {
  EXPECT_EQ(outcome(Elementwise{Op::Add}, {input({}), input({2, 3})}), "float32[2, 3]");
  EXPECT_EQ(outcome(Elementwise{Op::Add}, {input({2, 1}), input({2, 3})}),
            "add: the shapes [2, 1] and [2, 3] do not match");
  EXPECT_EQ(outcome(Elementwise{Op::Mul}, {input({3}), input({1, 3})}),
            "mul: the shapes [3] and [1, 3] do not match");
}

TEST_F(GraphTyping, AKnownExtentWinsOverASymbol) {
  EXPECT_EQ(outcome(Elementwise{Op::Add}, {input({-1, 3}), input({2, -1})}), "float32[2, 3]");
}

TEST_F(GraphTyping, ExtentsThatCanNeverBeEqualAreRefusedAtOnce) {
  const Value x = input({-1});
  const Value longer = graph_.add(Pad{0, 1, 0}, {x, input({})});
  EXPECT_EQ(outcome(Elementwise{Op::Add}, {x, longer}),
            "add: the shapes [s0] and [s0 + 1] do not match");
}

TEST_F(GraphTyping, NothingIsPromoted) {
  EXPECT_EQ(outcome(Elementwise{Op::Add}, {input({2}), input({2}, Float64)}),
            "add: the dtypes float32 and float64 differ; cast one of them");
}

TEST_F(GraphTyping, AnOperatorTakesOnlyTheDtypesOfItsDomain) {
  EXPECT_EQ(outcome(Elementwise{Op::Sin}, {input({2}, Int32)}),
            "sin: int32 operands are not allowed");
  EXPECT_EQ(outcome(Elementwise{Op::Neg}, {input({2}, BFloat16)}),
            "neg: bfloat16 operands are not allowed");
  EXPECT_EQ(outcome(Elementwise{Op::Not}, {input({2})}), "not: float32 operands are not allowed");
  EXPECT_EQ(outcome(Elementwise{Op::Not}, {input({2}, Bool)}), "bool[2]");
}

TEST_F(GraphTyping, ComparisonsGiveBoolsAndWhereTakesOne) {
  const Value x = input({2});
  EXPECT_EQ(outcome(Elementwise{Op::Le}, {x, x}), "bool[2]");
  EXPECT_EQ(outcome(Elementwise{Op::Where}, {input({}, Bool), x, x}), "float32[2]");
  EXPECT_EQ(outcome(Elementwise{Op::Where}, {x, x, x}),
            "where: the condition is float32, not bool");
}

TEST_F(GraphTyping, ABitcastKeepsTheSizeAndAvoidsBool) {
  EXPECT_EQ(outcome(Elementwise{Op::Bitcast, Int16}, {input({2}, Float16)}), "int16[2]");
  EXPECT_EQ(outcome(Elementwise{Op::Bitcast, Int16}, {input({2})}),
            "bitcast: cannot view the bits of float32 as int16");
  EXPECT_EQ(outcome(Elementwise{Op::Bitcast, Bool}, {input({2}, Int8)}),
            "bitcast: cannot view the bits of int8 as bool");
}

TEST_F(GraphTyping, AReshapeInfersAnExactQuotientWhereItCan) {
  EXPECT_EQ(outcome(Reshape{{-1, 8}}, {input({4, 6})}), "float32[3, 8]");
  EXPECT_EQ(outcome(Reshape{{-1, 3}}, {input({-1, 6})}), "float32[2*s0, 3]");
  EXPECT_EQ(outcome(Reshape{{-1, 4}}, {input({-1})}), "float32[(s1 / 4), 4]");
}

TEST_F(GraphTyping, AnImpossibleReshapeSaysWhy) {
  const Value x = input({4, 6});
  const std::string start = "reshape: cannot view [4, 6] (24 elements) as ";
  EXPECT_EQ(outcome(Reshape{{5, -1}}, {x}), start + "[5, -1]: 24 is not a multiple of 5");
  EXPECT_EQ(outcome(Reshape{{5, 5}}, {x}), start + "[5, 5]: that has 25 elements");
  EXPECT_EQ(outcome(Reshape{{-1, -1}}, {x}), start + "[-1, -1]: only one extent may be -1");
  EXPECT_EQ(outcome(Reshape{{-4, -6}}, {x}), start + "[-4, -6]: -4 is not an extent");
  EXPECT_EQ(outcome(Reshape{{0, -1}}, {x}),
            start + "[0, -1]: beside an extent of 0, -1 could be anything");
}

TEST_F(GraphTyping, APermuteNamesEachAxisOnce) {
  const Value x = input({2, 3, 4});
  EXPECT_EQ(outcome(Permute{{2, 0, 1}}, {x}), "float32[4, 2, 3]");
  for (const std::vector<int>& axes : {std::vector{0, 1}, {0, 1, 1}, {0, 1, 3}, {-1, 0, 1}}) {
    EXPECT_EQ(outcome(Permute{axes}, {x}),
              "permute: " + bracketed(axes) + " is not a permutation of the axes of [2, 3, 4]");
  }
}

TEST_F(GraphTyping, ABroadcastStretchesOnlyOnes) {
  EXPECT_EQ(outcome(Broadcast{{5, 2, 0}}, {input({2, 1})}), "float32[5, 2, 0]");
  EXPECT_EQ(outcome(Broadcast{{4}}, {input({2})}),
            "broadcast: cannot broadcast [2] to [4]: only an extent of 1 stretches");
  EXPECT_THAT(outcome(Broadcast{{2}}, {input({1, 2})}),
              testing::StartsWith("broadcast: cannot broadcast [1, 2] to [2]"));
}

TEST_F(GraphTyping, ASliceStaysInsideItsOperand) {
  const Value x = input({2, 10});
  EXPECT_EQ(outcome(Slice{1, 9, 4, -3}, {x}), "float32[2, 4]");
  EXPECT_EQ(outcome(Slice{1, 1, 4, 3}, {x}),
            "slice: index 10 is out of range for axis 1 of [2, 10]");
  EXPECT_EQ(outcome(Slice{1, 1, 3, -1}, {x}),
            "slice: index -1 is out of range for axis 1 of [2, 10]");
  EXPECT_EQ(outcome(Slice{1, 0, 1, 0}, {x}), "slice: the step along axis 1 is 0");
  EXPECT_EQ(outcome(Slice{2, 0, 1}, {x}), "slice: axis 2 is out of range for the shape [2, 10]");
}

TEST_F(GraphTyping, APadMayCropToNothingButNoFurther) {
  const std::vector operands = {input({4}), input({})};
  EXPECT_EQ(outcome(Pad{0, -6, 2}, operands), "float32[0]");
  EXPECT_EQ(outcome(Pad{0, -3, -2}, operands),
            "pad: the widths (-3, -2) crop axis 0 of [4] to the extent -1");
}

TEST_F(GraphTyping, ACatSumsOneAxisAndMatchesTheRest) {
  EXPECT_EQ(outcome(Cat{1}, {input({-1, -1}), input({2, 0}), input({2, 3})}), "float32[2, s1 + 3]");
  EXPECT_EQ(outcome(Cat{1}, {input({2, 3}), input({4, 3})}),
            "cat: the shapes [2, 3] and [4, 3] may differ only on axis 1");
  EXPECT_EQ(outcome(Cat{1}, {input({2, 3}), input({2})}),
            "cat: the shapes [2, 3] and [2] may differ only on axis 1");
  EXPECT_EQ(outcome(Cat{0}, {}), "cat: there are no tensors to join");
}

TEST_F(GraphTyping, NoShapeIsNegativeOrTooLargeToAddress) {
  EXPECT_EQ(outcome(Iota{-1}, {}), "iota: the shape [-1] has a negative extent");
  EXPECT_THAT(outcome(Broadcast{{INT32_MAX, INT32_MAX}}, {input({})}),
              testing::EndsWith("has too many elements"));
}

}  // namespace
}  // namespace frit::graph
