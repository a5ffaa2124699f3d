#include "kernel/lower/results.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "kernel/lower/exponentials.h"
#include "kernel/lower/products.h"
#include "kernel/lower/team.h"
#include "schedule/cpu/legs.h"
#include "support/fail.h"
#include "support/match.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Axis;
using schedule::Buffer;
using schedule::Result;
using schedule::Role;
using sym::Expr;

/// Whether a stage comes back to elements of its reductions that it has stored.
bool reduces_in_memory(const schedule::Stage& stage, const Target& target) {
  return std::ranges::any_of(
      std::span(stage.axes).first(carrying_depth(stage, target)), [](const Axis& axis) {
        return axis.role == Role::Reduced && axis.binding != schedule::Binding::Unroll;
      });
}

class ResultWriter {
 public:
  ResultWriter(Context& context, const Body& body, const Lanes& lanes, const sym::Scope& scope)
      : context_(context),
        builder_(context.builder),
        body_(body),
        lanes_(lanes),
        scope_(scope),
        memory_(context, lanes, scope) {}

  /// `value` is all that this body adds to result `k`.
  void write(size_t k, Id value) {
    const graph::Graph& graph = context_.schedule.graph();
    const std::optional<Op> combiner = combiner_of(graph, body_.results[k]);
    const graph::Node& node = graph[body_.results[k].tensor];
    if (!combiner) {
      store(k, builder_.apply(Op::Cast, body_.results[k].stored_dtype(graph), {value}));
    } else if (node.is<graph::Scatter>()) {
      scatter(k, *combiner, value);
    } else if (const auto* scan = node.as<graph::Scan>()) {
      store(k, advance(k, *scan, value));
    } else if (context_.carries.contains(body_.stage)) {
      accumulate(context_.carries.at(body_.stage)[k], *combiner, value);
    } else {
      const bool has_started = reduces_in_memory(stage(), context_.target);
      const Id before = has_started ? current(k) : builder_.identity(*combiner, {node.dtype});
      store(k, builder_.apply(*combiner, before, value));
    }
  }

  std::map<Buffer, std::vector<Written>> finish() {
    std::map<Buffer, std::vector<Written>> written;
    for (auto& [buffer, group] : writes_) {
      written[buffer] = memory_.store(context_.address_of(buffer), std::move(group));
    }
    return written;
  }

 private:
  const schedule::Stage& stage() const { return context_.schedule[body_.stage]; }

  void store(size_t k, Id value) {
    writes_[body_.results[k].placement.buffer].push_back({body_.offsets[k], value});
  }

  Id buffer_of(size_t k) { return context_.address_of(body_.results[k].placement.buffer); }

  Id current(size_t k) { return memory_.load_current(buffer_of(k), body_.offsets[k]); }

  void scatter(size_t k, Op combiner, Id value) {
    if (stage().is_atomic) {
      memory_.combine(combiner, buffer_of(k), body_.offsets[k], value);
    } else {
      store(k, builder_.apply(combiner, current(k), value));
    }
  }

  /// `value`, with the identity in the lanes that are outside the loops.
  Id where_inside(Op combiner, Id value) {
    const Mask inside = lanes_.inside(builder_);
    if (!inside) return value;
    const Type type = builder_.type(value);
    return builder_.apply(Op::Where, type.dtype,
                          {*inside, value, builder_.identity(combiner, type)});
  }

  Id combine_into(Id variable, Op combiner, Id value) {
    const Id before = builder_.read(variable);
    const Id after = builder_.apply(combiner, before, value);
    builder_.assign(variable, after);
    return after;
  }

  /// Combines the lanes of `value` that are inside the loops, unless it is of `type` already.
  Id fold_into(Type type, Op combiner, Id value) {
    if (builder_.type(value) == type) return where_inside(combiner, value);
    if (lanes_.active) return builder_.combine_lanes(combiner, where_inside(combiner, value));
    return where_inside(combiner, builder_.combine_lanes(combiner, value));
  }

  void accumulate(const Carry& carry, Op combiner, Id value) {
    value = builder_.splat(value, lanes_.count);
    const Type type = builder_.type(carry.vector);
    if (carry.peak) {
      add_exponentials(builder_, carry, value,
                       [&](Op op, Id lanes) { return fold_into(type, op, lanes); });
      return;
    }
    const Id variable = builder_.type(value) == type ? carry.vector : carry.scalar;
    combine_into(variable, combiner, fold_into(type, combiner, value));
  }

  Id advance(size_t k, const graph::Scan& scan, Id value) {
    if (context_.carries.contains(body_.stage)) {
      const Id carry = context_.carries.at(body_.stage)[k].scalar;
      const int threads = stage().axes.back().threads;
      if (threads == 1) return combine_into(carry, scan.combiner, value);
      const Id before = builder_.read(carry);
      const Team::Scanned scanned =
          context_.team->scan({scan.combiner, where_inside(scan.combiner, value)}, threads,
                              body_.results[k].placement.buffer.position);
      builder_.assign(carry, builder_.apply(scan.combiner, before, scanned.total));
      return builder_.apply(scan.combiner, before, scanned.prefix);
    }
    const Result& result = body_.results[k];
    const DType dtype = builder_.type(value).dtype;
    if (result.destination[scan.axis] == 0) {
      return builder_.apply(scan.combiner, builder_.identity(scan.combiner, {dtype}), value);
    }
    const Id follows = context_.indices.test(result.destination[scan.axis] - 1, lanes_, scope_);
    const Expr offset = body_.offsets[k] - result.placement.strides[scan.axis];
    const Id last = memory_.load_current(buffer_of(k), offset, follows);
    const Id before = builder_.apply(Op::Where, dtype,
                                     {follows, last, builder_.identity(scan.combiner, {dtype})});
    return builder_.apply(scan.combiner, before, value);
  }

  Context& context_;
  Builder& builder_;
  const Body& body_;
  const Lanes& lanes_;
  const sym::Scope& scope_;
  Memory memory_;
  std::map<Buffer, std::vector<Write>> writes_;
};

}  // namespace

std::optional<Op> combiner_of(const graph::Graph& graph, const Result& result) {
  if (result.is_plain()) return std::nullopt;
  return match(
      graph[result.tensor].operation,
      [](const graph::Reduce& op) { return std::optional(op.combiner); },
      [](const graph::Scan& op) { return std::optional(op.combiner); },
      [](const graph::Scatter& op) { return op.combiner; },
      [](const graph::Matmul&) { return std::optional(Op::Add); },
      [](const auto&) { return std::optional<Op>(); });
}

int carrying_depth(const schedule::Stage& stage, const Target& target) {
  if (stage.multiplies()) return depth_of_sums(stage);
  int depth = stage.rank();
  while (depth > 0 && stage.axes[depth - 1].binding == schedule::Binding::Unroll) --depth;
  int first = stage.rank();
  for (int64_t trips = 1; depth > 0 && stage.fills_scratch(); --depth) {
    const Axis& axis = stage.axes[depth - 1];
    // Each round of a parallel loop that is written out has registers of its own.
    if (axis.role == Role::Parallel && axis.rounds > 0) continue;
    if (axis.role == Role::Parallel) break;
    if (axis.role == Role::Reduced && trips >= schedule::kLegTrips) break;
    // A GPU's many threads each take a short leg already.
    if (!target.gpu) trips *= axis.full_extent().as_constant().value_or(1);
    first = depth - 1;
  }
  return first;
}

size_t leader_of(const Body& body, size_t k) {
  size_t first = 0;
  while (body.results[first].placement.buffer != body.results[k].placement.buffer ||
         body.offsets[first] != body.offsets[k]) {
    ++first;
  }
  return first;
}

void start_results(Context& context, int stage, const sym::Scope& scope) {
  const graph::Graph& graph = context.schedule.graph();
  Builder& builder = context.builder;
  for (const Result& result : context.schedule[stage].results) {
    const DType dtype = result.stored_dtype(graph);
    const Type line{dtype, schedule::scratch_granule(context.target) / size_of(dtype)};
    const auto fill = [&](const Expr& begin, const Expr& end, Op combiner) {
      const Id first = context.indices.scalar(begin, scope);
      builder.loop(first, context.indices.scalar(end, scope), line.lanes, [&](Id offset) {
        const Address address{context.address_of(result.placement.buffer), offset};
        builder.append(line, Store{address, builder.identity(combiner, line)});
      });
    };
    if (result.cleared) fill(result.cleared->first, result.cleared->second, Op::Add);
    const std::optional<Op> combiner = combiner_of(graph, result);
    if (combiner && reduces_in_memory(context.schedule[stage], context.target)) {
      fill(0, sym::floor_div(result.scratch_bytes(graph, context.target), size_of(dtype)),
           *combiner);
    }
  }
}

void carry_across(Context& context, schedule::Anchor place, const sym::Scope& scope,
                  const std::function<void()>& emit_loop) {
  const schedule::Stage& stage = context.schedule[place.stage];
  if (place.depth != carrying_depth(stage, context.target)) {
    emit_loop();
    return;
  }
  const graph::Graph& graph = context.schedule.graph();
  Builder& builder = context.builder;
  const Body body(context.schedule, place.stage,
                  context.schedule.scope_of_body(place.stage, scope));
  if (stage.multiplies()) {
    carry_sums(context, body, scope, emit_loop);
    return;
  }
  const int lanes = std::ranges::max(stage.axes, {}, &Axis::lanes).lanes;

  std::vector<Carry> carries(body.results.size());
  std::vector<std::pair<size_t, Op>> reductions;
  for (size_t k = 0; k < carries.size(); ++k) {
    const std::optional<Op> combiner = combiner_of(graph, body.results[k]);
    if (!combiner || leader_of(body, k) != k) continue;
    const graph::Node& node = graph[body.results[k].tensor];
    const auto variable = [&](int count) {
      return builder.variable(builder.identity(*combiner, {node.dtype, count}));
    };
    if (node.is<graph::Scan>()) {
      carries[k].scalar = variable(1);
      continue;
    }
    carries[k] = {variable(lanes), variable(1)};
    reductions.emplace_back(k, *combiner);
  }

  context.carries[place.stage] = carries;
  emit_loop();
  context.carries.erase(place.stage);

  std::map<size_t, Id> totals;
  for (const auto& [k, combiner] : reductions) {
    const Id across = builder.combine_lanes(combiner, builder.read(carries[k].vector));
    totals[k] = builder.apply(combiner, across, builder.read(carries[k].scalar));
  }
  store_totals(context, body, totals, {}, scope);
}

std::map<Buffer, std::vector<Written>> store_totals(Context& context, const Body& body,
                                                    const std::map<size_t, Id>& totals,
                                                    const Lanes& lanes, const sym::Scope& scope) {
  ResultWriter writer(context, body, lanes, scope);
  for (const auto& [k, value] : totals) writer.write(k, value);
  return writer.finish();
}

std::map<Buffer, std::vector<Written>> store_results(Context& context, const Body& body,
                                                     std::span<const Id> values, const Lanes& lanes,
                                                     const sym::Scope& scope) {
  std::map<size_t, Id> combined;
  for (size_t k = 0; k < values.size(); ++k) {
    if (sums_exponentials(context.schedule.graph(), body.results[k])) {
      ensure(context.carries.contains(body.stage), "a sum of exponentials has registers");
      ResultWriter(context, body, lanes, scope).write(leader_of(body, k), values[k]);
      continue;
    }
    const std::optional<Op> combiner = combiner_of(context.schedule.graph(), body.results[k]);
    const auto [entry, is_first] =
        combined.try_emplace(combiner ? leader_of(body, k) : k, values[k]);
    if (combiner && !is_first)
      entry->second = context.builder.apply(*combiner, entry->second, values[k]);
  }
  return store_totals(context, body, combined, lanes, scope);
}

}  // namespace frit::kernel
