// The graph's collectives work along axis 0, so any other axis is moved there and back.

#include "frit/collectives.h"

#include <optional>
#include <vector>

#include "api/ops/vocabulary.h"
#include "distributed/world.h"
#include "graph/typing.h"

namespace frit::ops {
namespace {

void require_partition(CollectiveKind kind, const Groups& groups) {
  std::vector<int> members;
  for (const std::vector<int>& group : groups) {
    if (group.size() != groups.front().size())
      fail("{}: the groups {} differ in length", name_of(kind), describe(groups));
    members.insert(members.end(), group.begin(), group.end());
  }
  const int count = distributed::ranks().size;
  if (!groups.empty() && !graph::is_permutation(members, count)) {
    fail("{}: the groups {} must have each of the {} ranks once", name_of(kind), describe(groups),
         count);
  }
}

Wire add_collective(Wire x, graph::Collective collective) {
  for (const graph::Node& node : x.builder->definition().graph.nodes()) {
    const auto* other = node.as<graph::Collective>();
    if (other == nullptr) continue;
    if (!other->foreign == !collective.foreign) break;
    fail("{}: a fusion cannot have both foreign collectives and its own", name_of(collective.kind));
  }
  return x.builder->add(std::move(collective), {x});
}

Wire among_ranks(Wire x, CollectiveKind kind, std::optional<Combine> combiner,
                 const Groups& groups) {
  require_partition(kind, groups);
  const int size = groups.empty() ? distributed::ranks().size : static_cast<int>(groups[0].size());
  return add_collective(x, {.kind = kind, .combiner = combiner, .ranks = size, .groups = groups});
}

Tensor along_axis(const Tensor& x, int64_t axis, CollectiveKind kind,
                  std::optional<Combine> combiner, const Groups& groups) {
  Builder builder(x, name_of(kind));
  const int along = builder.take_axis(axis, x.rank());
  const Wire moved = with_axis_moved(builder.take(x), along, 0);
  return builder.tensor(with_axis_moved(among_ranks(moved, kind, combiner, groups), 0, along));
}

/// Merges the axis that says which rank a block is from with the next.
Wire with_blocks_joined(Wire blocks, int axis) {
  Shape shape = blocks.shape();
  shape[axis + 1] = shape[axis] * shape[axis + 1];
  shape.erase(shape.begin() + axis);
  return with_shape(blocks, shape);
}

}  // namespace

Scalar rank(const Fusion& fusion) {
  Builder builder(fusion, "rank");
  return builder.scalar(builder.size(distributed::ranks().rank));
}

Tensor all_reduce(const Tensor& x, Combine combine, const Groups& groups) {
  Builder builder(x, "all_reduce");
  return builder.tensor(among_ranks(builder.take(x), CollectiveKind::AllReduce, combine, groups));
}

Tensor reduce_scatter(const Tensor& x, int64_t axis, Combine combine, const Groups& groups) {
  return along_axis(x, axis, CollectiveKind::ReduceScatter, combine, groups);
}

Tensor all_gather(const Tensor& x, int64_t axis, const Groups& groups) {
  return along_axis(x, axis, CollectiveKind::AllGather, std::nullopt, groups);
}

Tensor all_to_all(const Tensor& x, int64_t split_axis, int64_t concat_axis, const Groups& groups) {
  Builder builder(x, "all_to_all");
  const int split = builder.take_axis(split_axis, x.rank());
  const int concat = builder.take_axis(concat_axis, x.rank());
  Wire blocks = among_ranks(with_axis_moved(builder.take(x), split, 0), CollectiveKind::AllToAll,
                            std::nullopt, groups);
  blocks = with_axis_moved(with_axis_moved(blocks, 1, 1 + split), 0, concat);
  return builder.tensor(with_blocks_joined(blocks, concat));
}

Tensor foreign_collective(const Tensor& x, CollectiveKind kind,
                          std::shared_ptr<const ForeignCollective> library) {
  Builder builder(x, name_of(kind));
  if (kind != CollectiveKind::AllReduce) builder.take_axis(0, x.rank());
  const int size = library->size();
  const Wire result =
      add_collective(builder.take(x), {.kind = kind, .ranks = size, .foreign = std::move(library)});
  return builder.tensor(kind == CollectiveKind::AllToAll ? with_blocks_joined(result, 0) : result);
}

}  // namespace frit::ops
