// The graph's collectives work along axis 0, so any other axis is moved there and back.

#include "frit/collectives.h"

#include <numeric>
#include <optional>
#include <vector>

#include "api/ops/vocabulary.h"
#include "distributed/world.h"

namespace frit::ops {
namespace {

Wire with_axis_moved(Wire x, int from, int to) {
  if (from == to) return x;
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return x.builder->add(graph::Permute{std::move(axes)}, {x});
}

Wire among_ranks(Wire x, CollectiveKind kind, std::optional<Combine> combiner = std::nullopt) {
  return x.builder->add(graph::Collective{kind, combiner, distributed::ranks().size}, {x});
}

Tensor along_axis(const Tensor& x, int64_t axis, CollectiveKind kind,
                  std::optional<Combine> combiner) {
  Builder builder(x, name_of(kind));
  const int along = builder.take_axis(axis, x.rank());
  const Wire result = among_ranks(with_axis_moved(builder.take(x), along, 0), kind, combiner);
  return builder.tensor(with_axis_moved(result, 0, along));
}

}  // namespace

Scalar rank(const Fusion& fusion) {
  Builder builder(fusion, "rank");
  return builder.scalar(builder.size(distributed::ranks().rank));
}

Tensor all_reduce(const Tensor& x, Combine combine) {
  Builder builder(x, "all_reduce");
  return builder.tensor(among_ranks(builder.take(x), CollectiveKind::AllReduce, combine));
}

Tensor reduce_scatter(const Tensor& x, int64_t axis, Combine combine) {
  return along_axis(x, axis, CollectiveKind::ReduceScatter, combine);
}

Tensor all_gather(const Tensor& x, int64_t axis) {
  return along_axis(x, axis, CollectiveKind::AllGather, std::nullopt);
}

Tensor all_to_all(const Tensor& x, int64_t split_axis, int64_t concat_axis) {
  Builder builder(x, "all_to_all");
  const int split = builder.take_axis(split_axis, x.rank());
  const int concat = builder.take_axis(concat_axis, x.rank());
  Wire blocks = among_ranks(with_axis_moved(builder.take(x), split, 0), CollectiveKind::AllToAll);
  // The first axis says which rank a block is from, and merges with the one that it goes before.
  blocks = with_axis_moved(with_axis_moved(blocks, 1, 1 + split), 0, concat);
  Shape shape = blocks.shape();
  shape[concat + 1] = shape[concat] * shape[concat + 1];
  shape.erase(shape.begin() + concat);
  return builder.tensor(with_shape(blocks, shape));
}

}  // namespace frit::ops
