#include "graph/passes/rebuild.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "graph/effects.h"
#include "support/match.h"
#include "symbolic/rewrite.h"

namespace frit::graph {
namespace {

Graph with_sizes(const Graph& graph, const SizeMap& replace) {
  Graph result;
  for (const Node& node : graph.nodes()) {
    result.add(map_sizes(node.operation, replace), node.operands, node.label);
  }
  for (const Output& output : graph.outputs()) result.add_output(output);
  return result;
}

}  // namespace

Operation map_sizes(Operation operation, const SizeMap& replace) {
  const auto each = [&](auto&... sizes) { ((sizes = replace(sizes)), ...); };
  const auto all = [&](Shape& shape) {
    for (sym::Expr& extent : shape) each(extent);
  };
  match(
      operation, [&](TensorInput& input) { all(input.shape); },
      [&](SizeValue& size) { each(size.value); }, [&](Iota& iota) { each(iota.extent); },
      [&](Reshape& reshape) { all(reshape.shape); },
      [&](Broadcast& broadcast) { all(broadcast.shape); },
      [&](Slice& slice) { each(slice.start, slice.extent); },
      [&](Unfold& unfold) { each(unfold.count, unfold.size); },
      [&](DynamicSlice& slice) { each(slice.extent); }, [&](Sort& sort) { each(sort.count); },
      [&](Loop& loop) {
        each(loop.count);
        loop.body = std::make_shared<const Graph>(with_sizes(*loop.body, replace));
      },
      [&](Pad& pad) { each(pad.before, pad.after); }, [](auto& /*has_no_size*/) {});
  return operation;
}

std::vector<int> count_uses(const Graph& graph, const std::vector<bool>& is_dead) {
  std::vector<int> uses(graph.size());
  for (const Output& output : graph.outputs()) ++uses[output.value.id];
  for (const Value value : graph.values() | std::views::reverse) {
    const bool is_alive = value.id >= std::ssize(is_dead) || !is_dead[value.id];
    if (is_alive && has_effect(graph, graph[value])) ++uses[value.id];
    if (uses[value.id] == 0) continue;
    for (const Value operand : graph[value].operands) ++uses[operand.id];
  }
  return uses;
}

std::vector<bool> needed_nodes(const Graph& graph, const std::vector<bool>& is_dead) {
  const std::vector<int> uses = count_uses(graph, is_dead);
  return {uses.begin(), uses.end()};
}

std::set<Value> missing_nodes(const Graph& graph, Value value,
                              const std::function<bool(Value)>& is_known) {
  std::set<Value> missing;
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (is_known(next) || !missing.insert(next).second) continue;
    pending.insert(pending.end(), graph[next].operands.begin(), graph[next].operands.end());
  }
  return missing;
}

Value UniqueNodes::add(Graph& graph, const Operation& operation,
                       const std::vector<Value>& operands) {
  const auto [place, is_new] = known_.try_emplace({operands, operation});
  if (is_new) place->second = graph.add(operation, operands);
  return place->second;
}

Rewritten Rewritten::unchanged(Graph source) {
  std::vector<Value> same(source.size());
  std::ranges::copy(source.values(), same.begin());
  return {.graph = std::move(source), .images = same, .origins = same};
}

std::vector<Value> Rewritten::images_of(std::vector<Value> values) const {
  for (Value& value : values) {
    if (value.id >= 0) value = images[value.id];
  }
  return values;
}

void Rewritten::follow(const Rewritten& earlier) {
  for (Value& origin : origins) origin = earlier.origins[origin.id];
  images = images_of(earlier.images);
}

void Rewritten::rewrite_nodes(const Graph& source, const Rule& rule) {
  const std::vector<bool> needed = needed_nodes(source);
  images.resize(source.size());
  for (const Value value : source.values()) {
    const Node& node = source[value];
    if (!needed[value.id] && !node.is_input()) continue;
    images[value.id] = rule(value, images_of(node.operands));
    credit(value);
  }
}

void Rewritten::add_outputs(const Graph& source) {
  for (Output output : source.outputs()) {
    output.value = images[output.value.id];
    graph.add_output(std::move(output));
  }
}

void Rewritten::rewrite(const Graph& source, const Rule& rule) {
  rewrite_nodes(source, rule);
  add_outputs(source);
}

Graph with_constant_shapes(const Graph& graph, std::span<const int64_t> parameters) {
  sym::Substitution values;
  for (int index = 0; index < graph.symbol_count(); ++index) {
    values.set({.index = index}, parameters[index]);
  }
  return with_sizes(graph, std::ref(values));
}

}  // namespace frit::graph
