#include "segment/storage/storage.h"

#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "graph/effects.h"
#include "graph/memory.h"
#include "schedule/ir/epilogue.h"
#include "segment/places/places.h"
#include "segment/places/view_index.h"
#include "segment/storage/checks.h"
#include "segment/storage/overwrites.h"

namespace frit::segment {
namespace {

constexpr std::string_view kUnfused = "FRIT_DISABLE has slice_fusion";

class StoragePlanner {
 public:
  StoragePlanner(const Example& example, const std::vector<Shape>& input_strides,
                 StorageRules rules)
      : example_(example),
        source_(example.graph),
        input_strides_(input_strides),
        rules_(rules),
        overwrites_(find_overwrites(example, rules.writes_inputs && !rules.inputs_overlap)),
        places_(graph_, example.assumptions, [this](Value value) { return strides_of(value); }) {}

  Storage run() && {
    result_.images.resize(source_.size());
    for (const Value value : overwrites_.order) {
      Value& image = result_.images[value.id];
      image = add_node(value);
      if (blocks_writes(source_, source_[value])) checks_.push_back(image);
      if (overwrites_.saved.contains(value)) {
        image = stored(image, "it is needed after an update overwrites what it is computed from");
      }
      result_.credit(value);
    }
    add_outputs();
    return std::move(result_);
  }

 private:
  /// The base and the starts of an update-slice, and what a write to them waits for.
  struct Target {
    std::vector<Value> operands;
    std::vector<Value> waits;
  };

  Value add_node(Value value) {
    const Node& node = source_[value];
    if (node.is<graph::UpdateSlice>()) return add_update(value);
    if (node.is<graph::Collective>()) return add_collective(value);
    if (node.is<graph::Loop>()) return add_loop(value);

    std::vector<Value> operands = result_.images_of(node.operands);
    std::vector<Value> waits;
    if (const auto* slice = node.as<graph::DynamicSlice>()) {
      return add_dynamic_slice(*slice, operands[0], operands[1]);
    }
    if (node.is<graph::Sort>()) operands[0] = dense_rows(operands[0]);
    if (node.is<graph::Scatter>()) operands[0] = writable({value, 0}, waits);
    if (const auto* matmul = node.as<graph::Matmul>(); matmul != nullptr && !matmul->tile) {
      for (Value& operand : operands) operand = unfused(operand);
    }
    return wait(graph_.add(node.operation, operands), waits);
  }

  /// A slice of what is not in memory is a gather, which computes only the elements that it takes.
  Value add_dynamic_slice(const graph::DynamicSlice& slice, Value operand, Value start) {
    if (!places_.find(operand)) return add_gather(slice, operand, start);
    const Value window = graph_.add(slice, {operand, readable_start(start)});
    return rules_.fuses_slices ? window : row_major(window, kUnfused);
  }

  Value add_gather(const graph::DynamicSlice& slice, Value operand, Value start) {
    Shape shape = graph_[operand].shape;
    const Expr whole = std::exchange(shape[slice.axis], slice.extent);
    const Value last = graph_.add(graph::SizeValue{whole - slice.extent});
    if (graph_[start].dtype != DType::Int64) start = graph_.cast(start, DType::Int64);
    if (slice.clamps) {
      start = graph_.apply(Op::Max, {start, graph_.add(graph::SizeValue{0})});
      start = graph_.apply(Op::Min, {start, last});
    }

    Value indices = graph_.apply(Op::Add, {graph_.add(graph::Iota{slice.extent}), start});
    if (!slice.clamps) {
      // At a bad start every index is bad, so that it is an error whichever elements are used.
      const Value is_low = graph_.apply(Op::Lt, {start, graph_.add(graph::SizeValue{0})});
      const Value is_high = graph_.apply(Op::Lt, {last, start});
      const Value beyond = graph_.apply(Op::Max, {start, graph_.add(graph::SizeValue{whole})});
      indices =
          graph_.apply(Op::Where, {graph_.apply(Op::Or, {is_low, is_high}),
                                   graph_.apply(Op::Where, {is_low, start, beyond}), indices});
    }
    Shape along(shape.size(), 1);
    along[slice.axis] = slice.extent;
    if (along.size() > 1)
      indices = graph_.add(graph::Reshape{.shape = along, .infers = false}, {indices});
    if (along != shape) indices = graph_.add(graph::Broadcast{shape}, {indices});
    return graph_.add(graph::Gather{slice.axis}, {operand, indices});
  }

  Value dense_rows(Value rows) {
    const std::optional<Place> place = places_.find(rows);
    const bool is_ready =
        place && !places_.has_held_start(*place) && places_.is_dense(*place, graph_[rows].shape);
    return is_ready ? rows : row_major(rows, "a sort reads it, and needs its rows dense");
  }

  Value add_collective(Value value) {
    const Node& node = source_[value];
    Value operand = unfused(result_.images[node.operands[0].id]);
    if (const std::optional<Place> place = places_.find(operand); !place) {
      operand = row_major(operand, "a collective reads it");
    } else if (!places_.is_dense(*place, graph_[operand].shape)) {
      operand = row_major(operand, "it is packed, since a collective needs its elements dense");
    }
    const auto landing = overwrites_.landings.find(value);
    const Target* target =
        landing != overwrites_.landings.end() ? &target_of(landing->second) : nullptr;
    const Value collective = in_program_order(graph_.add(node.operation, {operand}));
    if (target == nullptr || !rules_.fuses_slices) return collective;

    const Node& update = source_[landing->second];
    const Shape& shape = source_[update.operands[1]].shape;
    const std::optional<Place> window =
        places_.window(target->operands[0], shape, std::span(target->operands).subspan(1),
                       update.as<graph::UpdateSlice>()->clamps);
    if (window && places_.is_dense(*window, shape)) {
      result_.landings[wait(collective, target->waits)] = {};
    }
    return collective;
  }

  Value add_update(Value value) {
    const Target& target = target_of(value);
    Value update = result_.images[source_[value].operands[1].id];
    const std::optional<Value> collective = graph::collective_behind(graph_, update);
    Value writer = collective.value_or(update);
    if (!collective || !result_.landings.contains(*collective)) {
      std::string_view reason;
      if (collective) {
        reason = rules_.fuses_slices ? "a collective writes straight only to a dense slice that is "
                                       "ready in time, and that nothing else is reading"
                                     : kUnfused;
      }
      writer = update = wait(stored(update, reason), target.waits);
    }
    std::vector<Value> operands = target.operands;
    operands.insert(operands.begin() + 1, update);
    return result_.landings[writer] = graph_.add(source_[value].operation, operands);
  }

  const Target& target_of(Value update) {
    const auto [found, is_new] = targets_.try_emplace(update);
    Target& target = found->second;
    if (!is_new) return target;
    target.operands.push_back(writable({update, 0}, target.waits));
    for (const Value start : std::span(source_[update].operands).subspan(2)) {
      target.operands.push_back(readable_start(result_.images[start.id]));
    }
    for (const Value operand : target.operands) {
      const std::optional<Place> place = places_.find(operand);
      const Value memory = place ? place->memory : operand;
      if (graph_[memory].is_stored()) target.waits.push_back(memory);
    }
    return target;
  }

  Value add_loop(Value value) {
    const graph::Loop& loop = *source_[value].as<graph::Loop>();
    std::vector<Value> operands = result_.images_of(source_[value].operands);
    std::vector<Value> waits;
    for (int k = 0; k < std::ssize(operands); ++k) {
      const bool is_scalar = (*loop.body)[loop.body->inputs()[1 + k]].is<graph::ScalarInput>();
      if (is_scalar || example_.elements(source_[value].operands[k]) == 0) continue;
      Value& operand = operands[k];
      const bool is_carried = k < loop.carried_count();
      if (is_carried && loop.updates_in_place(k)) {
        operand = writable({value, k}, waits);
        continue;
      }
      const std::optional<Place> place = places_.find(operand);
      const bool is_ready =
          place ? !places_.has_held_start(*place) &&
                      (!is_carried || places_.is_dense(*place, graph_[operand].shape))
                : !is_carried && graph_[operand].is_stored();
      if (!is_ready) operand = row_major(operand, "a loop reads it");
    }
    return in_program_order(wait(graph_.add(loop, operands), waits));
  }

  void add_outputs() {
    std::vector<graph::Output> outputs = source_.outputs();
    for (graph::Output& output : outputs) output.value = result_.images[output.value.id];
    const std::vector<UpdateTime> times = time_updates(graph_, outputs, rules_.inputs_overlap);
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (times[k] == UpdateTime::Last) result_.last_updates.insert(static_cast<int>(k));
      if (times[k] == UpdateTime::Buffered && example_.elements(source_.outputs()[k].value) > 0) {
        outputs[k].value = stored(outputs[k].value, "it overwrites an input that is still read");
        result_.credit(source_.outputs()[k].value);
      }
      graph_.add_output(std::move(outputs[k]));
    }
  }

  /// The operand itself if the write may destroy it, and otherwise a copy.
  Value writable(Write write, std::vector<Value>& waits) {
    const Value base = result_.images[source_[write.first].operands[write.second].id];
    const auto readers = overwrites_.in_place.find(write);
    if (readers == overwrites_.in_place.end()) {
      constexpr std::string_view kReason = "it is the copy that an update starts from";
      return source_[write.first].is<graph::Scatter>() ? stored(base, kReason)
                                                       : row_major(base, kReason);
    }
    for (const Value reader : readers->second) waits.push_back(result_.images[reader.id]);
    if (graph_[graph::first_base(graph_, base)].is<graph::TensorInput>()) {
      waits.insert(waits.end(), checks_.begin(), checks_.end());
    }
    return base;
  }

  Value readable_start(Value start) {
    if (places_.is_on_host(start)) return start;
    const std::optional<Place> place = places_.find(start);
    return place && !places_.has_held_start(*place)
               ? start
               : row_major(start, "it is the start of a slice");
  }

  Value unfused(Value operand) {
    if (rules_.fuses_slices) return operand;
    for (Value view = operand; schedule::passes_to_product(graph_[view]);
         view = graph_[view].operands[0]) {
      if (graph_[view].is<graph::Slice>()) return row_major(operand, kUnfused);
    }
    return operand;
  }

  Value stored(Value value, std::string_view reason) {
    return graph_.add(graph::Boundary{reason}, {value});
  }

  Value row_major(Value value, std::string_view reason) {
    return graph_.add(graph::Boundary{.reason = reason, .is_row_major = true}, {value});
  }

  Value wait(Value waiter, const std::vector<Value>& earlier) {
    for (const Value value : earlier) result_.waits.emplace(waiter, value);
    return waiter;
  }

  /// Keeps what communicates in the order of the graph.
  Value in_program_order(Value value) {
    if (!graph::communicates(graph_[value])) return value;
    if (last_collective_) result_.waits.emplace(value, *last_collective_);
    last_collective_ = value;
    return value;
  }

  std::optional<Shape> strides_of(Value value) const {
    const Node& memory = graph_[graph::first_base(graph_, value)];
    if (const auto* input = memory.as<graph::TensorInput>()) return input_strides_[input->position];
    if (!graph::is_row_major(memory)) return std::nullopt;
    return row_major_strides(memory.shape);
  }

  const Example& example_;
  const Graph& source_;
  const std::vector<Shape>& input_strides_;
  const StorageRules rules_;
  const Overwrites overwrites_;
  Storage result_;
  Graph& graph_ = result_.graph;
  Places places_;
  /// By update-slice of the source.
  std::map<Value, Target> targets_;
  std::optional<Value> last_collective_;
  /// The probes and failing loops so far. A write into an input waits for them.
  std::vector<Value> checks_;
};

}  // namespace

Storage plan_storage(const Example& example, const std::vector<Shape>& input_strides,
                     StorageRules rules) {
  return StoragePlanner(example, input_strides, rules).run();
}

}  // namespace frit::segment
