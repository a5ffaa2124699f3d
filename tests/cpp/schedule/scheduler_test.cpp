// The segmenter makes no segment that the matmul scheduler declines, so these are built by hand.

#include "schedule/scheduler.h"

#include <gmock/gmock.h>

#include <array>

namespace frit::schedule {
namespace {

using graph::Op;
using graph::Value;
using testing::HasSubstr;
using testing::Optional;

class MatmulScheduler : public testing::Test {
 protected:
  std::optional<std::string> declines(std::initializer_list<Value> outputs) {
    for (const Value output : outputs) graph.add_output({output});
    sym::Assumptions assumptions({});
    return declines_matmul(Schedule(segment, assumptions));
  }

  Segment segment{.input_strides = {{8, 1}}};
  graph::Graph& graph = segment.graph;
  const Value x = graph.add_tensor_input(DType::Float32, std::array<int64_t, 2>{8, 8});
  const Value product = graph.add(graph::Matmul{}, {x, x});
};

TEST_F(MatmulScheduler, TakesElementwiseOperatorsReshapesAndPermutes) {
  const Value sum = graph.add(graph::Elementwise{Op::Add}, {product, x});
  const Value heads = graph.add(graph::Reshape{{8, 2, 4}}, {sum});
  EXPECT_EQ(declines({product, graph.add(graph::Permute{{1, 0, 2}}, {heads})}), std::nullopt);
}

TEST_F(MatmulScheduler, DeclinesAReductionOfTheProduct) {
  EXPECT_THAT(declines({graph.add(graph::Reduce{Op::Add, {1}}, {product})}),
              Optional(HasSubstr("a reduction after a product is not pointwise")));
}

TEST_F(MatmulScheduler, DeclinesASliceOfTheProduct) {
  EXPECT_THAT(declines({graph.add(graph::Slice{0, 0, 4}, {product})}),
              Optional(HasSubstr("a slice after a product is not pointwise")));
}

TEST_F(MatmulScheduler, DeclinesAProductThatMeetsItsOwnTranspose) {
  const Value transposed = graph.add(graph::Permute{{1, 0}}, {product});
  EXPECT_THAT(declines({graph.add(graph::Elementwise{Op::Add}, {product, transposed})}),
              Optional(HasSubstr("in another order")));
}

TEST_F(MatmulScheduler, DeclinesAnOutputThatDoesNotNeedTheProduct) {
  EXPECT_THAT(declines({product, graph.add(graph::Elementwise{Op::Neg}, {x})}),
              Optional(HasSubstr("an output is not pointwise")));
}

}  // namespace
}  // namespace frit::schedule
