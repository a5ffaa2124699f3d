#include "graph/sharding/partition.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "graph/passes/arguments.h"
#include "graph/sharding/axis_maps.h"
#include "graph/sharding/reshard.h"
#include "support/match.h"
#include "support/transformed.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::graph {
namespace {

/// The cuts of the axes that have these labels. `by_label` may leave out the last ones.
Sharding cuts_of(const std::vector<int>& labels, const Sharding& by_label) {
  return transformed(labels, [&](int label) {
    return label >= 0 && label < std::ssize(by_label) ? by_label[label] : std::vector<int>();
  });
}

class Partitioner {
 public:
  Partitioner(const Graph& global, const Annotations& annotations, int rank)
      : global_(global), annotations_(annotations), resharder_(local_, annotations.mesh, rank) {
    for (int index = 0; const int64_t scale : symbol_scales(global, annotations)) {
      const sym::Symbol symbol{.index = index++};
      in_local_symbols_.set(symbol, sym::Expr(symbol) * scale);
    }
  }

  Partitioned run(std::optional<Value> seed) && {
    find_wishes();
    for (const Value value : global_.values()) {
      shards_.push_back(global_[value].is_input() ? add_input(value) : add_node(value));
      if (value == seed) shards_.back().value = resharder_.from_first_rank(shards_.back().value);
      result_.part.images.push_back(shards_.back().value);
    }
    for (Output output : global_.outputs()) {
      const Value like = output.updates ? global_.target_of(output) : output.value;
      result_.shardings.push_back(shards_[like.id].sharding);
      output.may_be_view &= !annotations_.shardings.contains(output.value);
      output.value = with_sharding(output.value, result_.shardings.back());
      local_.add_output(std::move(output));
    }
    local_.shardings = describe_inputs();
    return std::move(result_);
  }

 private:
  /// Without the axes of the mesh that have one rank, and so cut nothing.
  std::optional<Sharding> annotation(Value value) const {
    const auto found = annotations_.shardings.find(value);
    if (found == annotations_.shardings.end()) return std::nullopt;
    Sharding sharding = found->second;
    for (std::vector<int>& cuts : sharding)
      std::erase_if(cuts, [&](int axis) { return annotations_.mesh.shape[axis] == 1; });
    return sharding;
  }

  std::string describe_inputs() const {
    const auto cuts = [&](Value input) { return "[" + describe(shards_[input.id].sharding) + "]"; };
    return strformat("a mesh of {} with the ranks {}, which cuts the inputs by {}",
                     bracketed(annotations_.mesh.shape), bracketed(annotations_.mesh.ranks),
                     join(global_.inputs(), ", ", cuts));
  }

  int blocks(const std::vector<int>& cuts) const { return block_count(annotations_.mesh, cuts); }

  void find_wishes() {
    std::vector<std::set<Sharding>> asked(global_.size());
    for (const Output& output : global_.outputs()) {
      const Sharding none(global_[output.value].rank());
      asked[output.value.id].insert(
          output.updates ? annotation(global_.target_of(output)).value_or(none) : none);
    }
    wishes_.resize(global_.size());
    for (const Value value : global_.values() | std::views::reverse) {
      const Node& node = global_[value];
      const std::set<Sharding>& own = asked[value.id];
      wishes_[value.id] =
          annotation(value).value_or(own.size() == 1 ? *own.begin() : Sharding(node.rank()));
      const AxisMap map = axis_map(global_, node);
      // A product's result is often cut otherwise than its operands, so it tells nothing of them.
      const Sharding passed = node.is<Matmul>() ? Sharding() : feasible_wish(value, map);
      for (size_t k = 0; k < node.operands.size(); ++k)
        asked[node.operands[k].id].insert(cuts_of(map.operands[k], passed));
    }
  }

  /// The part of a node's wish that its operands can meet in every call that is valid.
  Sharding feasible_wish(Value value, const AxisMap& map) {
    const Node& node = global_[value];
    Sharding wish = wishes_[value.id];
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (!map.can_cut[axis] || may_stretch(node, map, axis) ||
          !reshape_allows(node, map, axis, wish[axis]))
        wish[axis].clear();
    }
    return wish;
  }

  Shard add_input(Value value) {
    const Node& node = global_[value];
    if (node.is<ScalarInput>()) return {local_.add_scalar_input(node.dtype)};
    const Sharding sharding = annotation(value).value_or(Sharding(node.rank()));
    const Shape shape = block_shape(node.shape, sharding);
    return {local_.add_tensor_input(node.dtype, declared_extents(shape)), sharding};
  }

  Shard add_node(Value value) {
    const Node& node = global_[value];
    const AxisMap map = axis_map(global_, node);
    const Sharding by_label = choose_cuts(value, map);
    std::vector<Value> operands;
    for (size_t k = 0; k < node.operands.size(); ++k)
      operands.push_back(block_operand(node, map, k, by_label));

    Shard shard{.sharding = {by_label.begin(), by_label.begin() + node.rank()},
                .combiner = map.combiner};
    for (const std::vector<int>& cuts : by_label | std::views::drop(node.rank()))
      shard.partial.insert(shard.partial.end(), cuts.begin(), cuts.end());
    shard.value = local_.add(block_operation(node, shard.sharding), operands, node.label);
    const Sharding wanted = annotation(value).value_or(scattered(value, shard));
    return {resharder_.reshard(std::move(shard), wanted), wanted};
  }

  /// For each label. Where operands disagree, the one that is cut as is wanted wins, or else a
  /// matmul's second, which is usually the weight.
  Sharding choose_cuts(Value value, const AxisMap& map) {
    const Node& node = global_[value];
    const Sharding& wish = wishes_[value.id];
    std::vector<std::pair<int, std::vector<int>>> offers;
    for (size_t k = 0; k < node.operands.size(); ++k) {
      const size_t operand = node.is<Matmul>() ? 1 - k : k;
      const Sharding& own = shards_[node.operands[operand].id].sharding;
      for (size_t axis = 0; axis < own.size(); ++axis) {
        const int label = map.operands[operand][axis];
        if (label != AxisMap::kWhole && !own[axis].empty()) offers.emplace_back(label, own[axis]);
      }
    }
    std::ranges::stable_partition(offers, [&](const auto& offer) {
      return offer.first < node.rank() && wish[offer.first] == offer.second;
    });
    for (int axis = 0; const std::vector<int>& cuts : feasible_wish(value, map))
      offers.emplace_back(axis++, cuts);

    Sharding by_label(map.label_count);
    std::set<int> taken;
    for (const auto& [label, cuts] : offers) {
      const bool is_free = std::ranges::none_of(cuts, [&](int k) { return taken.contains(k); });
      if (!is_free || !by_label[label].empty() || !reshape_allows(node, map, label, cuts)) continue;
      by_label[label] = cuts;
      taken.insert(cuts.begin(), cuts.end());
    }
    return by_label;
  }

  /// The axes that a reshape links may differ in extent, and the blocks must fit both.
  bool reshape_allows(const Node& node, const AxisMap& map, int label,
                      const std::vector<int>& cuts) {
    const auto* reshape = node.as<Reshape>();
    if (reshape == nullptr || reshape->is_check || cuts.empty()) return true;
    const auto axis = std::ranges::find(map.operands[0], label) - map.operands[0].begin();
    const sym::Expr from = plain_shape(global_, global_[node.operands[0]])[axis];
    const sym::Expr to = plain_shape(global_, node)[label];
    return from == to || (divides(from, cuts) && divides(to, cuts));
  }

  bool divides(const sym::Expr& extent, const std::vector<int>& cuts) {
    return sym::exact_quotient(in_local_symbols_(extent), blocks(cuts)).has_value();
  }

  /// The sharding of a partial result once it is combined: a reduce-scatter where that is wanted.
  Sharding scattered(Value value, const Shard& shard) const {
    Sharding result = shard.sharding;
    const Sharding& wish = wishes_[value.id];
    for (size_t axis = 0; axis < result.size(); ++axis) {
      std::vector<int> cuts = result[axis];
      for (const int cut : wish[axis]) {
        if (std::ranges::count(shard.partial, cut) != 0) cuts.push_back(cut);
      }
      if (cuts == wish[axis]) result[axis] = cuts;
    }
    return result;
  }

  /// Whether an operand may be broadcast along `axis` in some calls.
  bool may_stretch(const Node& node, const AxisMap& map, int axis) const {
    for (size_t k = 0; k < node.operands.size() && node.is<Broadcast, Matmul>(); ++k) {
      const auto found = std::ranges::find(map.operands[k], axis);
      if (found == map.operands[k].end()) continue;
      if (global_[node.operands[k]].shape[found - map.operands[k].begin()] != node.shape[axis])
        return true;
    }
    return false;
  }

  /// An operand's extent may be 1 in a call, to be stretched. So one that is whole is stretched
  /// before it is cut. One that is cut cannot be, though its block might.
  Value block_operand(const Node& node, const AxisMap& map, size_t k, const Sharding& by_label) {
    const Value operand = node.operands[k];
    const Sharding wanted = cuts_of(map.operands[k], by_label);
    Shard shard = shards_[operand.id];
    for (size_t axis = 0; axis < wanted.size() && node.is<Broadcast, Matmul>(); ++axis) {
      const int label = map.operands[k][axis];
      if (wanted[axis].empty() || label >= node.rank()) continue;
      const sym::Expr extent = in_local_symbols_(node.shape[label]);
      const sym::Expr difference = in_local_symbols_(global_[operand].shape[axis]) - extent;
      if (!shard.sharding[axis].empty()) {
        resharder_.require_zero(
            difference,
            strformat("{}: the operands differ in an extent that is sharded", node.label));
      } else if (difference != 0) {
        Shape shape = local_[shard.value].shape;
        shape[axis] = extent;
        shard.value = local_.add(Broadcast{std::move(shape)}, {shard.value}, node.label);
      }
    }
    if (shard.value == shards_[operand.id].value) return with_sharding(operand, wanted);
    return resharder_.reshard(std::move(shard), wanted);
  }

  /// The operation on this rank's blocks.
  Operation block_operation(const Node& node, const Sharding& sharding) {
    Operation operation = map_sizes(node.operation, std::ref(in_local_symbols_));
    const auto cut = [&](sym::Expr& extent, int axis) {
      if (extent != -1) extent = resharder_.divide(extent, blocks(sharding[axis]));
    };
    const auto cut_all = [&](Shape& shape) {
      for (int axis = 0; axis < node.rank(); ++axis) cut(shape[axis], axis);
    };
    match(
        operation, [&](Reshape& op) { cut_all(op.shape); },
        [&](Broadcast& op) { cut_all(op.shape); }, [&](Slice& op) { cut(op.extent, op.axis); },
        [&](DynamicSlice& op) { cut(op.extent, op.axis); }, [](auto& /*names_no_cut_extent*/) {});
    return operation;
  }

  Shape block_shape(Shape shape, const Sharding& sharding) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = resharder_.divide(in_local_symbols_(shape[axis]), blocks(sharding[axis]));
    return shape;
  }

  /// Collectives are never merged, so each change is made once.
  Value with_sharding(Value value, const Sharding& wanted) {
    const auto [place, is_new] = resharded_.try_emplace({value, wanted});
    if (is_new) place->second = resharder_.reshard(shards_[value.id], wanted);
    return place->second;
  }

  const Graph& global_;
  const Annotations& annotations_;
  Partitioned result_;
  Graph& local_ = result_.part.graph;
  Resharder resharder_;
  sym::Substitution in_local_symbols_;
  /// These two are by node of `global_`.
  std::vector<Sharding> wishes_;
  std::vector<Shard> shards_;
  std::map<std::pair<Value, Sharding>, Value> resharded_;
};

}  // namespace

std::vector<int64_t> symbol_scales(const Graph& graph, const Annotations& annotations) {
  std::vector<int64_t> scales(graph.symbol_count(), 1);
  for (const auto& [value, sharding] : annotations.shardings) {
    if (!graph[value].is<TensorInput>()) continue;
    for (size_t axis = 0; axis < sharding.size(); ++axis) {
      if (const auto symbol = graph[value].shape[axis].as_symbol())
        scales[symbol->index] = block_count(annotations.mesh, sharding[axis]);
    }
  }
  return scales;
}

Partitioned partition(const Graph& global, const Annotations& annotations, int rank,
                      std::optional<Value> seed) {
  return Partitioner(global, annotations, rank).run(seed);
}

}  // namespace frit::graph
