#include "schedule/segment.h"

#include <numeric>
#include <ranges>

namespace frit::schedule {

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
