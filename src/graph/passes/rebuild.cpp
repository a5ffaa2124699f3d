#include "graph/passes/rebuild.h"

#include <memory>
#include <utility>

#include "graph/effects.h"
#include "support/match.h"
#include "symbolic/rewrite.h"

namespace frit::graph {
namespace {

Graph with_sizes(const Graph& graph, const SizeMap& replace) {
  Graph result;
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    const Node& node = graph[value];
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
      [&](DynamicSlice& slice) { each(slice.extent); },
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
  for (Value value{graph.size() - 1}; value.id >= 0; --value.id) {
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

Rewritten Rewritten::unchanged(Graph source) {
  std::vector<Value> same(source.size());
  for (int id = 0; id < source.size(); ++id) same[id] = {id};
  return {std::move(source), same, same};
}

void Rewritten::follow(const Rewritten& earlier) {
  for (Value& origin : origins) origin = earlier.origins[origin.id];
  std::vector<Value> composed = earlier.images;
  for (Value& image : composed) {
    if (image.id >= 0) image = images[image.id];
  }
  images = std::move(composed);
}

void Rewritten::rewrite_nodes(const Graph& source, const Rule& rule) {
  const std::vector<bool> needed = needed_nodes(source);
  images.resize(source.size());
  for (Value value{0}; value.id < source.size(); ++value.id) {
    const Node& node = source[value];
    if (!needed[value.id] && !node.is<TensorInput, ScalarInput>()) continue;
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const Value operand : node.operands) operands.push_back(images[operand.id]);
    images[value.id] = rule(value, operands);
    credit(value);
  }
}

void Rewritten::rewrite(const Graph& source, const Rule& rule) {
  rewrite_nodes(source, rule);
  for (Output output : source.outputs()) {
    output.value = images[output.value.id];
    graph.add_output(std::move(output));
  }
}

Graph with_constant_shapes(const Graph& graph, std::span<const int64_t> parameters) {
  sym::Substitution values;
  for (int index = 0; index < graph.symbol_count(); ++index) {
    values.set({.index = index}, parameters[index]);
  }
  return with_sizes(graph, std::ref(values));
}

}  // namespace frit::graph
