#include "schedule/ir/segment.h"

#include <numeric>
#include <ranges>
#include <tuple>

#include "target/target.h"

namespace frit::schedule {

const graph::Shape& Segment::piece_starts(graph::Value cat) const {
  graph::Shape& starts = known_starts[cat];
  if (starts.empty()) {
    const int axis = graph[cat].as<graph::Cat>()->axis;
    starts.emplace_back(0);
    for (const graph::Value piece : graph[cat].operands) {
      starts.push_back(starts.back() + graph[piece].shape[axis]);
    }
  }
  return starts;
}

int Segment::alignment(Buffer buffer) const {
  if (buffer.kind == Buffer::Kind::Scratch) return kWidestAccessBytes;
  return (buffer.kind == Buffer::Kind::Input ? input_alignments
                                             : output_alignments)[buffer.position];
}

bool ByComputation::operator()(const Segment& a, const Segment& b) const {
  const auto parts = [](const Segment& x) {
    return std::tie(x.input_strides, x.output_strides, x.overwrites, x.input_alignments,
                    x.output_alignments, x.graph.outputs(), x.graph.nodes());
  };
  return parts(a) < parts(b);
}

graph::Shape dense_strides(const graph::Shape& shape, const std::vector<int>& order) {
  graph::Shape strides(shape.size());
  sym::Expr stride = 1;
  for (const int axis : order | std::views::reverse) {
    strides[axis] = stride;
    if (shape[axis] != 0) stride = stride * shape[axis];
  }
  return strides;
}

std::vector<int> natural_order(size_t count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace frit::schedule
