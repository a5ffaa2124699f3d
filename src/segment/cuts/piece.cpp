#include "segment/cuts/piece.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "graph/memory.h"
#include "graph/windows.h"
#include "schedule/ir/segment.h"
#include "support/disjoint_sets.h"

namespace frit::segment {
namespace {

/// For each node, whether it depends on a scan, or on a reduction that is not of windows.
std::vector<bool> find_readers_of_rows(const Graph& graph,
                                       const std::vector<bool>& reduces_windows) {
  std::vector<bool> found;
  for (const Value value : graph.values()) {
    const Node& node = graph[value];
    found.push_back((node.is<Reduce, graph::Scan>() && !reduces_windows[value.id]) ||
                    std::ranges::any_of(node.operands,
                                        [&](Value operand) -> bool { return found[operand.id]; }));
  }
  return found;
}

}  // namespace

Piece extract(const Graph& graph, std::vector<Piece::Result> results,
              const std::function<bool(Value)>& stored) {
  Piece piece{std::move(results)};
  const auto is_source = [&](Value value) {
    return graph[value].is_input() || graph[value].is<graph::DynamicSlice>() || stored(value);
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
    for (const Value operand : node.operands) operands.push_back(piece.images.at(operand));
    image->second =
        node.is<graph::Boundary>() ? operands[0] : piece.graph.add(node.operation, operands);
  }
  for (const auto& [value, output] : piece.results) {
    graph::Output own{piece.images.at(value)};
    if (output) own.axis_order = graph.outputs()[*output].axis_order;
    if (!own.axis_order && graph::is_row_major(graph[value])) {
      own.axis_order = schedule::natural_order(graph[value].shape.size());
    }
    piece.graph.add_output(std::move(own));
  }
  return piece;
}

std::vector<std::vector<Piece::Result>> group_by_scheduler(const Piece& piece) {
  const Graph& graph = piece.graph;
  DisjointSets epilogues(graph.size());
  std::vector<bool> needs_matmul(graph.size());
  for (const Value value : graph.values()) {
    needs_matmul[value.id] = graph[value].is<graph::Matmul>();
    for (const Value operand : graph[value].operands) {
      if (!needs_matmul[operand.id]) continue;
      needs_matmul[value.id] = true;
      epilogues.join(value.id, operand.id);
    }
  }
  const std::vector<bool> reduces_windows = graph::find_window_reductions(graph);
  const std::vector<bool> needs_rows = find_readers_of_rows(graph, reduces_windows);
  const bool has_windows = std::ranges::count(reduces_windows, true) != 0;
  std::map<int, std::vector<Piece::Result>> by_epilogue;
  for (const Piece::Result& result : piece.results) {
    const int id = piece.images.at(result.value).id;
    by_epilogue[needs_matmul[id]                ? epilogues.find(id)
                : has_windows && needs_rows[id] ? -2
                                                : -1]
        .push_back(result);
  }
  std::vector<std::vector<Piece::Result>> groups;
  for (auto& [epilogue, results] : by_epilogue) groups.push_back(std::move(results));
  return groups;
}

}  // namespace frit::segment
