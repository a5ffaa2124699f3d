#include "segment/segmenter.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "support/hash.h"
#include "support/text.h"

namespace frit::segment {
namespace {

using graph::Graph;
using graph::Node;
using graph::Value;

/// A 5 x 5 stencil may recompute its input; a chain of four 3-point stencils may not.
constexpr size_t kMostRoutes = 32;

bool is_input(const Node& node) { return node.is<graph::TensorInput, graph::ScalarInput>(); }

/// Walks back from `roots`. A route is a sequence of views and pieces that leads to a tensor, kept
/// as a hash. Each route may ask for another index, and so for another copy of the code.
std::vector<Cut> find_cuts(const Graph& graph, const std::vector<Value>& roots) {
  std::vector<std::set<uint64_t>> routes(graph.size());
  for (const Value root : roots) routes[root.id] = {0};
  std::vector<Cut> cuts;
  for (Value value{graph.size() - 1}; value.id >= 0; --value.id) {
    const Node& node = graph[value];
    std::set<uint64_t> here = std::move(routes[value.id]);
    if (here.empty()) continue;
    if (node.is<graph::Boundary>()) {
      cuts.push_back({value, "the definition asks for a boundary"});
      here = {0};
    } else if (node.rank() == 0) {
      here = {0};
    } else if (node.is<graph::Elementwise, graph::Cat>() && here.size() > kMostRoutes) {
      cuts.push_back(
          {value, strformat("it would be computed at {} indices for each element", here.size())});
      here = {0};
    }
    for (size_t k = 0; k < node.operands.size(); ++k) {
      const uint64_t step = hash_combine(value.id, k);
      for (const uint64_t route : here) {
        routes[node.operands[k].id].insert(
            node.is<graph::Elementwise>() ? route : hash_combine(route, step));
      }
    }
  }
  std::ranges::reverse(cuts);
  return cuts;
}

/// For each node, the first kernel that can compute it: one after those whose results it reads.
std::vector<int> earliest_kernels(const Graph& graph, const std::vector<bool>& is_cut) {
  std::vector<int> kernel(graph.size());
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    for (const Value operand : graph[value].operands) {
      kernel[value.id] =
          std::max(kernel[value.id], kernel[operand.id] + (is_cut[operand.id] ? 1 : 0));
    }
  }
  return kernel;
}

/// Copies into `piece` the nodes between its results and what is in memory when it runs.
void extract(const Graph& graph, const std::vector<bool>& is_cut, Piece& piece) {
  std::set<Value> computed;
  std::vector<Value> pending;
  for (const Piece::Result& result : piece.results) {
    computed.insert(result.value);
    pending.push_back(result.value);
  }
  const auto is_source = [&](Value value) {
    return is_input(graph[value]) || (is_cut[value.id] && !computed.contains(value));
  };
  std::map<Value, Value> copies;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!copies.try_emplace(value).second || is_source(value)) continue;
    pending.insert(pending.end(), graph[value].operands.begin(), graph[value].operands.end());
  }

  for (auto& [value, copy] : copies) {
    const Node& node = graph[value];
    if (is_source(value)) {
      const auto position = static_cast<int>(piece.sources.size());
      const auto* scalar = node.as<graph::ScalarInput>();
      copy = scalar != nullptr
                 ? piece.graph.add(graph::ScalarInput{position, node.dtype, scalar->symbol})
                 : piece.graph.add(graph::TensorInput{position, node.dtype, node.shape});
      piece.sources.push_back(value);
      continue;
    }
    std::vector<Value> operands;
    for (const Value operand : node.operands) operands.push_back(copies.at(operand));
    copy = node.is<graph::Boundary>() ? operands[0] : piece.graph.add(node.operation, operands);
  }
  for (const auto& [value, output] : piece.results) {
    piece.graph.add_output(
        {copies.at(value), output < 0 ? std::nullopt : graph.outputs()[output].axis_order});
  }
}

}  // namespace

Segmentation cut_into_kernels(const Graph& graph, const sym::Assumptions& assumptions) {
  std::vector<Piece::Result> results;
  std::vector<Value> roots;
  for (int output = 0; output < std::ssize(graph.outputs()); ++output) {
    const Value value = graph.outputs()[output].value;
    if (assumptions.example(sym::product(graph[value].shape)) == 0) continue;
    results.push_back({value, output});
    roots.push_back(value);
  }

  Segmentation segmentation{.cuts = find_cuts(graph, roots)};
  std::vector<bool> is_cut(graph.size());
  for (const Cut& cut : segmentation.cuts) {
    is_cut[cut.value.id] = true;
    if (std::ranges::count(roots, cut.value) == 0) results.push_back({cut.value});
  }

  const std::vector<int> kernel_of = earliest_kernels(graph, is_cut);
  for (const Piece::Result& result : results) {
    const size_t kernel = kernel_of[result.value.id];
    segmentation.pieces.resize(std::max(segmentation.pieces.size(), kernel + 1));
    segmentation.pieces[kernel].results.push_back(result);
  }
  for (Piece& piece : segmentation.pieces) extract(graph, is_cut, piece);
  return segmentation;
}

std::string to_string(const Segmentation& segmentation) {
  std::string text;
  for (const Cut& cut : segmentation.cuts)
    text += strformat("cut at {}: {}\n", cut.value, cut.reason);
  for (int number = 0; const Piece& piece : segmentation.pieces) {
    text += strformat("segment {}, from {} to [{}]:\n{}", number++, bracketed(piece.sources),
                      join(piece.results, ", ", &Piece::Result::value), piece.graph);
  }
  return text;
}

}  // namespace frit::segment
