// The operators that change no value: they check it, or say where and how it is stored.

#include <numeric>
#include <string>
#include <utility>

#include "api/ops/vocabulary.h"
#include "graph/typing.h"
#include "runtime/failure.h"

namespace frit::ops {

Tensor segment_set(const Tensor& x) {
  Builder builder(x, "segment_set");
  const Wire stored = builder.add(graph::Boundary{}, {builder.take(x)});
  builder.definition().copies.insert(stored.value);
  return builder.tensor(stored);
}

Tensor stride_order(const Tensor& x, const std::vector<int64_t>& order) {
  Builder builder(x, "stride_order");
  const int rank = x.rank();
  std::vector<int> outermost_first(rank, -1);
  for (int axis = 0; axis < rank && std::ssize(order) == rank; ++axis) {
    const int64_t place = order[axis] < 0 ? order[axis] + rank : order[axis];
    if (place >= 0 && place < rank) outermost_first[rank - 1 - place] = axis;
  }
  if (std::ssize(order) != rank || !graph::is_permutation(outermost_first, rank)) {
    fail("stride_order: {} is not a permutation of {} axes", bracketed(order), rank);
  }
  // The layout needs a node of its own, since `x` may be an output too, in another layout.
  std::vector<int> unchanged(rank);
  std::iota(unchanged.begin(), unchanged.end(), 0);
  const Wire copy = builder.add(graph::Permute{std::move(unchanged)}, {builder.take(x)});
  builder.definition().axis_orders.emplace(copy.value, std::move(outermost_first));
  builder.definition().copies.insert(copy.value);
  return builder.tensor(copy);
}

void check(const Value& condition, std::string_view message) {
  if (message.size() > runtime::kLongestMessage) {
    fail("check: the message may have {} bytes, not {}", runtime::kLongestMessage, message.size());
  }
  if (message.find('\0') != std::string_view::npos) fail("check: the message has a null character");
  Builder builder(condition, "check");
  builder.add(graph::Check{std::string(message)}, {builder.take(condition)});
}

}  // namespace frit::ops
