#include "segment/piece.h"

#include <ranges>
#include <utility>

namespace frit::segment {

using graph::Node;
using graph::Value;

Piece extract(const graph::Graph& graph, std::vector<Piece::Result> results,
              const std::function<bool(Value)>& stored) {
  Piece piece{std::move(results)};
  const auto is_source = [&](Value value) {
    return graph[value].is<graph::TensorInput, graph::ScalarInput>() || stored(value);
  };
  // Nodes are numbered as the walk finishes them, so equal layers make equal pieces.
  std::vector<Value> pending;
  for (const Piece::Result& result : piece.results | std::views::reverse)
    pending.push_back(result.value);
  while (!pending.empty()) {
    const Value value = pending.back();
    const Node& node = graph[value];
    const size_t waiting = pending.size();
    if (!piece.images.contains(value) && !is_source(value)) {
      for (const Value operand : node.operands | std::views::reverse) {
        if (!piece.images.contains(operand)) pending.push_back(operand);
      }
    }
    if (pending.size() > waiting) continue;
    pending.pop_back();
    const auto [image, is_new] = piece.images.try_emplace(value);
    if (!is_new) continue;

    if (is_source(value)) {
      const auto position = static_cast<int>(piece.sources.size());
      const auto* scalar = node.as<graph::ScalarInput>();
      image->second =
          scalar != nullptr
              ? piece.graph.add(graph::ScalarInput{position, node.dtype, scalar->symbol})
              : piece.graph.add(graph::TensorInput{position, node.dtype, node.shape});
      piece.sources.push_back(value);
      continue;
    }
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const Value operand : node.operands) operands.push_back(piece.images.at(operand));
    image->second =
        node.is<graph::Boundary>() ? operands[0] : piece.graph.add(node.operation, operands);
  }
  for (const auto& [value, output] : piece.results) {
    piece.graph.add_output(
        {piece.images.at(value), output ? graph.outputs()[*output].axis_order : std::nullopt});
  }
  return piece;
}

}  // namespace frit::segment
