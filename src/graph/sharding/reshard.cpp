#include "graph/sharding/reshard.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "support/fail.h"
#include "symbolic/polynomial.h"

namespace frit::graph {
namespace {

bool is_prefix(const std::vector<int>& part, const std::vector<int>& whole) {
  return std::ranges::mismatch(part, whole).in1 == part.end();
}

/// The mesh axis that is to cut `axis` next, if those that cut it now are right.
std::optional<int> next_cut(const Sharding& current, const Sharding& wanted, size_t axis) {
  const bool is_short = current[axis].size() < wanted[axis].size();
  if (!is_short || !is_prefix(current[axis], wanted[axis])) return std::nullopt;
  return wanted[axis][current[axis].size()];
}

bool is_used(const Sharding& sharding, int mesh_axis) {
  return std::ranges::any_of(
      sharding, [&](const std::vector<int>& cuts) { return std::ranges::count(cuts, mesh_axis); });
}

/// The ranks that differ only along `axis`.
Groups groups_along(const Mesh& mesh, int axis) {
  const size_t extent = mesh.shape[axis];
  const size_t stride =
      std::accumulate(mesh.shape.begin() + axis + 1, mesh.shape.end(), 1, std::multiplies());
  Groups groups(mesh.ranks.size() / extent);
  for (size_t k = 0; k < mesh.ranks.size(); ++k)
    groups[k / (stride * extent) * stride + k % stride].push_back(mesh.ranks[k]);
  if (groups.size() == 1 && std::ranges::is_sorted(groups[0])) groups.clear();
  return groups;
}

}  // namespace

int block_count(const Mesh& mesh, std::span<const int> mesh_axes) {
  int count = 1;
  for (const int axis : mesh_axes) count *= mesh.shape[axis];
  return count;
}

Resharder::Resharder(Graph& graph, const Mesh& mesh, int rank)
    : graph_(graph), mesh_(mesh), coordinates_(mesh.shape.size()) {
  auto position = static_cast<int>(std::ranges::find(mesh.ranks, rank) - mesh.ranks.begin());
  for (size_t axis = mesh.shape.size(); axis-- > 0;) {
    coordinates_[axis] = position % mesh.shape[axis];
    position /= mesh.shape[axis];
  }
}

Value Resharder::reshard(Shard shard, const Sharding& wanted) {
  // Steps that shrink the tensor come first, so that the others move less.
  bool has_changed = true;
  while (has_changed) {
    has_changed = cut_further(shard, wanted) || combine(shard, wanted) || exchange(shard, wanted) ||
                  gather(shard, wanted);
  }
  ensure(shard.sharding == wanted && shard.partial.empty(), "any sharding can be reached");
  return shard.value;
}

bool Resharder::cut_further(Shard& shard, const Sharding& wanted) {
  for (int axis = 0; axis < std::ssize(wanted); ++axis) {
    const std::optional<int> cut = next_cut(shard.sharding, wanted, axis);
    if (!cut || is_used(shard.sharding, *cut)) continue;
    const sym::Expr extent = divide(graph_[shard.value].shape[axis], mesh_.shape[*cut]);
    if (std::erase(shard.partial, *cut) == 0) {
      shard.value = graph_.add(Slice{axis, extent * coordinates_[*cut], extent}, {shard.value});
    } else {
      const Value rows = move_axis(shard.value, axis, 0);
      shard.value =
          move_axis(collective(CollectiveKind::ReduceScatter, *cut, rows, shard.combiner), 0, axis);
    }
    shard.sharding[axis].push_back(*cut);
    return true;
  }
  return false;
}

bool Resharder::combine(Shard& shard, const Sharding& wanted) {
  const auto found =
      std::ranges::find_if(shard.partial, [&](int axis) { return !is_used(wanted, axis); });
  if (found == shard.partial.end()) return false;
  shard.value = collective(CollectiveKind::AllReduce, *found, shard.value, shard.combiner);
  shard.partial.erase(found);
  return true;
}

bool Resharder::exchange(Shard& shard, const Sharding& wanted) {
  for (int from = 0; from < std::ssize(wanted); ++from) {
    if (shard.sharding[from].empty()) continue;
    const int cut = shard.sharding[from].back();
    for (int to = 0; to < std::ssize(wanted); ++to) {
      if (next_cut(shard.sharding, wanted, to) != cut) continue;
      Shape shape = graph_[shard.value].shape;
      shape[from] = shape[from] * mesh_.shape[cut];
      shape[to] = divide(shape[to], mesh_.shape[cut]);
      // A new first axis says which rank a block is from, and goes just outside `from`.
      const Value blocks = collective(CollectiveKind::AllToAll, cut, move_axis(shard.value, to, 0));
      shard.value = graph_.reshape(move_axis(move_axis(blocks, 1, 1 + to), 0, from), shape);
      shard.sharding[from].pop_back();
      shard.sharding[to].push_back(cut);
      return true;
    }
  }
  return false;
}

bool Resharder::gather(Shard& shard, const Sharding& wanted) {
  for (int axis = 0; axis < std::ssize(wanted); ++axis) {
    std::vector<int>& cuts = shard.sharding[axis];
    if (is_prefix(cuts, wanted[axis])) continue;
    const Value rows = move_axis(shard.value, axis, 0);
    shard.value = move_axis(collective(CollectiveKind::AllGather, cuts.back(), rows), 0, axis);
    cuts.pop_back();
    return true;
  }
  return false;
}

sym::Expr Resharder::divide(const sym::Expr& extent, int blocks) {
  if (const std::optional<sym::Expr> exact = sym::exact_quotient(extent, blocks)) return *exact;
  if (extent.is_constant())
    fail("shard: {} ranks do not divide an axis of extent {}; pad it", blocks, extent);
  require_zero(sym::mod(extent, blocks),
               strformat("shard: {} ranks do not divide an axis that is to be sharded", blocks));
  return sym::floor_div(extent, blocks);
}

void Resharder::require_zero(const sym::Expr& difference, const std::string& message) {
  if (difference == 0 || !required_.insert(difference).second) return;
  const Value size = graph_.add(SizeValue{difference});
  const Value is_zero = graph_.apply(Op::Eq, {size, graph_.constant(int64_t{0}, DType::Int64)});
  graph_.add(Check{message}, {is_zero});
}

Value Resharder::from_first_rank(Value x) {
  const Collective everyones{.kind = CollectiveKind::AllGather,
                             .ranks = static_cast<int>(mesh_.ranks.size())};
  const Value all = graph_.add(everyones, {graph_.reshape(x, {1})});
  return graph_.reshape(graph_.add(Slice{.axis = 0, .start = 0, .extent = 1}, {all}), {});
}

Value Resharder::collective(CollectiveKind kind, int mesh_axis, Value x,
                            std::optional<ops::Combine> combiner) {
  return graph_.add(Collective{.kind = kind,
                               .combiner = combiner,
                               .ranks = mesh_.shape[mesh_axis],
                               .groups = groups_along(mesh_, mesh_axis)},
                    {x});
}

Value Resharder::move_axis(Value x, int from, int to) {
  if (from == to) return x;
  return graph_.add(Permute::moving(graph_[x].rank(), from, to), {x});
}

}  // namespace frit::graph
