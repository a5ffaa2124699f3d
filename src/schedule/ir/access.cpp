#include "schedule/ir/access.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <map>

#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// How many elements `offset` reaches over all the loops of `scope`, if it never repeats one.
Expr footprint(const Expr& offset, const sym::Scope& scope) {
  Expr count = 1;
  for (const sym::LoopRange& loop : scope.loops()) {
    if (offset.contains(loop.variable)) count = count * without_short_tiles(loop.end);
  }
  return count;
}

/// How many elements a tensor has in memory, where an expanded axis takes none.
Expr stored_elements(const graph::Shape& shape, const graph::Shape& strides) {
  Expr count = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] != 0) count = count * shape[axis];
  }
  return count;
}

}  // namespace

std::string to_string(Pattern pattern) {
  constexpr std::array kNames = {"broadcast", "dense",      "reversed",
                                 "strided",   "transposed", "gathered"};
  return kNames[static_cast<size_t>(pattern)];
}

Pattern pattern_along(const Expr& offset, sym::Symbol variable) {
  const std::optional<sym::Linear> line = sym::as_linear(offset, variable);
  if (!line || !line->slope.is_constant()) return Pattern::Gathered;
  const int64_t stride = line->slope.constant_term();
  if (stride == 0) return Pattern::Broadcast;
  if (stride == 1) return Pattern::Dense;
  if (stride == -1) return Pattern::Reversed;
  return std::abs(stride) <= kWidestShuffledStride ? Pattern::Strided : Pattern::Gathered;
}

std::vector<Access> large_ones(std::vector<Access> accesses) {
  constexpr int64_t kLeastShare = 8;
  int64_t largest = 0;
  for (const Access& access : accesses) largest = std::max(largest, access.bytes);
  std::erase_if(accesses,
                [&](const Access& access) { return access.bytes * kLeastShare < largest; });
  return accesses;
}

Pattern pattern_along(const Access& access, std::span<const Access> body, sym::Symbol variable,
                      int lanes) {
  const Pattern pattern = pattern_along(access.offset, variable);
  const std::optional<sym::Linear> line = sym::as_linear(access.offset, variable);
  if (!access.is_store || !line || pattern == Pattern::Dense || pattern == Pattern::Broadcast) {
    return pattern;
  }
  const auto has_run_of = [&](int64_t length) {
    return length > 1 && std::ranges::count_if(body, [&](const Access& other) {
                           const std::optional<int64_t> distance =
                               (other.offset - access.offset).as_constant();
                           return other.is_store && other.buffer == access.buffer && distance &&
                                  std::abs(*distance) < length;
                         }) >= length;
  };
  if (pattern == Pattern::Strided && has_run_of(line->slope.constant_term())) return pattern;
  return has_run_of(lanes) ? Pattern::Transposed : Pattern::Gathered;
}

std::vector<Access> accesses(const Schedule& schedule, int stage, const Trace& trace,
                             const sym::Scope& scope) {
  const graph::Graph& graph = schedule.graph();
  std::map<graph::Value, int> load_counts;
  for (const Use& use : trace.uses) load_counts[use.value] += use.buffer ? 1 : 0;

  std::vector<Access> result;
  for (const Use& use : trace.uses) {
    if (!use.buffer) continue;
    const int width = size_of(graph[use.value].dtype);
    const int64_t share =
        schedule.example(sym::product(graph[use.value].shape)) / load_counts[use.value];
    const int64_t bytes = std::min(share, schedule.example(footprint(use.offset, scope))) * width;
    result.push_back(
        {.buffer = *use.buffer, .offset = use.offset, .element_bytes = width, .bytes = bytes});
  }
  const std::vector<Result> stores = schedule.unrolled_results(stage, scope);
  for (size_t k = 0; k < stores.size(); ++k) {
    const auto copies = std::ssize(stores) / std::ssize(schedule[stage].results);
    const Result& store = stores[k];
    const graph::Node& node = graph[store.tensor];
    Index destination = store.destination;
    if (const auto* scatter = store.as<Result::Scatter>()) {
      destination[scatter->axis] = looked_up(trace, graph, trace.roots[stores.size() + k], scope);
    }
    const int width = size_of(node.dtype);
    result.push_back({.buffer = store.layout.buffer,
                      .is_store = true,
                      .offset = store.layout.offset(destination, scope),
                      .element_bytes = width,
                      .bytes = schedule.example(sym::product(node.shape)) / copies * width});
  }
  return result;
}

std::vector<Access> accesses(const Schedule& schedule, int stage) {
  const sym::Scope scope = schedule.scope_of_body(stage);
  return accesses(schedule, stage, schedule.trace(stage, scope, Reductions::SeenThrough), scope);
}

std::vector<Expr> index_arithmetic(const Schedule& schedule, int stage) {
  const sym::Scope scope = schedule.scope_of_body(stage);
  const Trace trace = schedule.trace(stage, scope, Reductions::SeenThrough);
  std::vector<Access> by_size = accesses(schedule, stage, trace, scope);
  std::ranges::stable_sort(by_size, std::greater(), &Access::bytes);
  std::vector<Expr> result;
  for (const Access& access : by_size) result.push_back(access.offset);
  for (const Use& use : trace.uses) {
    result.insert(result.end(), use.boundaries.begin(), use.boundaries.end());
    if (schedule.graph()[use.value].is<graph::Iota>() || awaits_stage(use, schedule.graph())) {
      result.insert(result.end(), use.index.begin(), use.index.end());
    }
  }
  return result;
}

Expr iterations_from(const Schedule& schedule, int stage, int first) {
  Expr count = 1;
  for (const Axis& axis : std::span(schedule[stage].axes).subspan(first)) {
    count = count * axis.full_extent();
  }
  return count;
}

Expr bytes_moved(const Schedule& schedule) {
  const graph::Graph& graph = schedule.graph();
  std::map<int, Expr> elements_read;
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    const sym::Scope scope = schedule.scope_of_body(stage);
    for (const Use& use : schedule.trace(stage, scope).uses) {
      if (!use.buffer || use.buffer->kind != Buffer::Kind::Input) continue;
      Expr& count = elements_read[use.buffer->position];
      count = count + footprint(use.offset, scope);
    }
  }
  Expr bytes;
  for (const auto& [position, count] : elements_read) {
    const graph::Node& node = graph[graph.inputs()[position]];
    const Expr whole = stored_elements(node.shape, schedule.segment().input_strides[position]);
    bytes = bytes + sym::min(count, whole) * size_of(node.dtype);
  }
  for (const graph::Output& output : graph.outputs()) {
    const graph::Node& node = graph[output.value];
    const graph::Node& written = node.is<graph::Scatter>() ? graph[node.operands[2]] : node;
    bytes = bytes + sym::product(written.shape) * size_of(written.dtype);
  }
  return bytes;
}

}  // namespace frit::schedule
