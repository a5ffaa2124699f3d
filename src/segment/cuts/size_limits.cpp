#include "segment/cuts/size_limits.h"

#include <algorithm>
#include <utility>

#include "graph/matmul.h"
#include "graph/windows.h"
#include "segment/cuts/operands.h"
#include "support/hash.h"
#include "support/text.h"

namespace frit::segment {
namespace {

/// A 5 x 5 stencil may recompute its input; a chain of four 3-point stencils may not.
constexpr size_t kMostRoutes = 32;
/// Routes that take different parts of a tensor repeat no work, and cost only their code.
constexpr size_t kMostDisjointRoutes = 256;
/// A tensor that is read so many times over, through different slices, is a stencil's input.
constexpr double kFewestReadsOfStencil = 3.5;
/// A tensor that is gathered from is computed at least so many times over.
constexpr int64_t kFewestGathersOfEach = 2;
/// In instructions for each element, about what storing a tensor and loading it costs.
constexpr double kCostOfStoring = 24;
/// A kernel more would cost a smaller tensor more than repeating its work does.
constexpr int64_t kFewestElementsToStore = 16 << 10;
/// Each reshape that merges axes may triple the size of an index, if it does not cancel.
constexpr int kMostMerges = 7;
/// In instructions. LLVM's time grows faster than a kernel does.
constexpr int64_t kLargestKernel = 1500;
/// A pass has loops of its own, and its place is found by tracing all the others.
constexpr int kSizeOfPass = 120;
/// An output may have loops of its own too.
constexpr int kSizeOfNest = 15;

int code_size(const Node& node) {
  if (const auto* elementwise = node.as<graph::Elementwise>()) {
    return graph::code_size(graph::info(elementwise->op).cost);
  }
  return node.is<Reduce, graph::Scan, graph::Matmul>() ? kSizeOfPass : 0;
}

bool merges_axes(const Graph& graph, const Node& node) {
  const auto long_axes = [](const Node& tensor) {
    return tensor.rank() - std::ranges::count(tensor.shape, Expr(1));
  };
  if (!node.is<graph::Reshape>()) return false;
  const Node& operand = graph[node.operands[0]];
  const auto is_kept = [&](const Expr& extent) {
    return extent == 1 || std::ranges::count(node.shape, extent) != 0;
  };
  return long_axes(operand) > 1 && long_axes(operand) >= long_axes(node) &&
         !std::ranges::all_of(operand.shape, is_kept);
}

/// How an output comes to need a tensor.
struct Need {
  /// Sequences of views and pieces, as hashes. Each may ask for another index, and so for another
  /// copy of the tensor's code. With each, the fraction of the tensor that it reads.
  std::map<uint64_t, double> routes;
  /// The same, where only slices tell routes apart.
  std::map<uint64_t, double> windows;
  /// How many of its elements gathers take.
  int64_t gathered = 0;
  /// Along the costliest way. Each piece of a cat gets a copy of it.
  int64_t code_after = 0;
  /// The most reshapes on a route that merge axes.
  int merges = 0;
  /// Whether windows slide over it. They read padding in place.
  bool is_unfolded = false;
};

/// For each node, about how many instructions compute one of its elements from memory.
std::vector<double> work_of_elements(const Graph& graph) {
  std::vector<double> work;
  for (const Node& node : graph.nodes()) {
    const auto* elementwise = node.as<graph::Elementwise>();
    double own = elementwise != nullptr ? graph::info(elementwise->op).cost : 0;
    for (const Value operand : node.operands) {
      own = node.is<graph::Cat>() ? std::max(own, work[operand.id]) : own + work[operand.id];
    }
    const bool is_loaded =
        node.is_stored() || node.is<graph::TensorInput, Reduce, graph::Scan, graph::Matmul>();
    work.push_back(node.rank() == 0 ? 0 : is_loaded ? 1 : std::min(own, 2 * kCostOfStoring));
  }
  return work;
}

/// Fusing a tensor into a stencil or a gather computes each of its elements many times.
std::string reason_not_to_repeat(const Example& example, Value value, const Need& need,
                                 double work) {
  const Node& node = example.graph[value];
  const int64_t elements = example.elements(value);
  if (!node.is<graph::Elementwise, graph::Cat>() || work <= 1 || elements == 0) return "";
  if (need.is_unfolded && graph::padded_tensor(example.graph, node)) return "";
  const auto pays = [&](double repeats) { return (repeats - 1) * work >= kCostOfStoring; };
  double reads = 0;
  for (const auto& [window, fraction] : need.windows) reads += fraction;
  if (elements >= kFewestElementsToStore && reads >= kFewestReadsOfStencil && pays(reads))
    return "a stencil would compute each of its elements several times";
  const int64_t gathers = need.gathered / elements;
  if (need.gathered >= kFewestElementsToStore && gathers >= kFewestGathersOfEach &&
      work >= graph::info(Op::Exp2).cost && pays(static_cast<double>(gathers)))
    return "a gather would compute each of its elements several times";
  return "";
}

std::string reason_to_cut(const Graph& graph, const Node& node, const Need& need) {
  if (const auto* boundary = node.as<graph::Boundary>()) {
    return std::string(boundary->reason.empty() ? "it is a boundary" : boundary->reason);
  }
  if (node.is<graph::Scatter>()) return "a scatter may change any of its elements";
  if (node.is<graph::UpdateSlice>()) return "a slice of it is updated in place";
  if (node.is<graph::Sort>()) return "a sort writes it";
  if (node.is<graph::Collective>()) return "a collective writes it";
  if (node.is<graph::Loop, graph::LoopResult>()) return "a loop writes it";
  if (node.is<graph::DynamicSlice>()) return "";
  const bool is_padding = need.is_unfolded && graph::padded_tensor(graph, node);
  double reads = 0;
  for (const auto& [route, fraction] : need.routes) reads += fraction;
  if (node.rank() > 0 && !node.operands.empty() && !node.is_view() && !is_padding &&
      need.routes.size() > (reads > 2 ? kMostRoutes : kMostDisjointRoutes)) {
    return strformat("it would be computed at {} different indices", need.routes.size());
  }
  if (node.is<graph::Reshape>() && need.merges >= kMostMerges) {
    return "its index would go through too many reshapes";
  }
  if (node.is<graph::Cat>() && need.code_after * std::ssize(node.operands) > 4 * kLargestKernel) {
    return strformat("what follows it would be compiled for each of its {} pieces",
                     node.operands.size());
  }
  return "";
}

}  // namespace

std::map<Value, std::string> forced_cuts(const Example& example) {
  const Graph& graph = example.graph;
  std::vector<Need> needs(graph.size());
  const Need whole{.routes = {{0, 1.0}}, .windows = {{0, 1.0}}};
  const std::vector<double> work = work_of_elements(graph);
  for (const graph::Output& output : graph.outputs()) needs[output.value.id] = whole;
  const graph::Chains chains(graph);
  std::map<Value, std::string> cuts = stored_for_products(example, chains);
  for (const Value value : graph.values() | std::views::reverse) {
    const Node& node = graph[value];
    Need need = std::move(needs[value.id]);
    if (need.routes.empty() && !node.is_stored()) continue;
    const bool may_be_cut = !chains.contains(value) || node.is_stored();
    std::string reason = reason_to_cut(graph, node, need);
    if (reason.empty()) reason = reason_not_to_repeat(example, value, need, work[value.id]);
    if (may_be_cut && !reason.empty()) cuts.try_emplace(value, std::move(reason));
    if (cuts.contains(value) || node.rank() == 0 || node.is<Reduce, graph::Scan, graph::Matmul>()) {
      need = whole;  // It is computed once, wherever it is read.
    }
    for (size_t k = 0; k < node.operands.size(); ++k) {
      Need& theirs = needs[node.operands[k].id];
      theirs.code_after = std::max(theirs.code_after, need.code_after + code_size(node));
      theirs.merges = std::max(theirs.merges, need.merges + (merges_axes(graph, node) ? 1 : 0));
      const uint64_t step = hash_combine(value.id, k);
      const double part = node.is_partial_view()
                              ? static_cast<double>(example.elements(value)) /
                                    static_cast<double>(example.elements(node.operands[k]))
                              : 1;
      for (const auto& [route, fraction] : need.routes) {
        theirs.routes[node.is_pointwise() ? route : hash_combine(route, step)] = fraction * part;
      }
      for (const auto& [window, fraction] : need.windows)
        theirs.windows[node.is<graph::Slice>() ? hash_combine(window, step) : window] =
            fraction * part;
      if (node.is<graph::Gather>() && k == 0) theirs.gathered += example.elements(value);
      if (node.is_view()) theirs.gathered += need.gathered;
      theirs.is_unfolded |= node.is<graph::Unfold>() ||
                            (need.is_unfolded && (node.is_view() || node.is<graph::Cat>()));
    }
  }
  return cuts;
}

std::vector<int> runs_of_nodes(const Example& example) {
  const Graph& graph = example.graph;
  // Summed up to a node, these give the bytes that earlier nodes hand to it and to later ones.
  std::vector<int64_t> live(graph.size() + 1);
  std::vector<bool> is_used(graph.size());
  for (const Value value : graph.values() | std::views::reverse) {
    for (const Value operand : graph[value].operands) {
      if (is_used[operand.id] || graph[operand].operands.empty()) continue;
      is_used[operand.id] = true;
      live[operand.id + 1] += example.bytes(operand);
      live[value.id + 1] -= example.bytes(operand);
    }
  }
  for (int id = 1; id < graph.size(); ++id) live[id] += live[id - 1];

  std::vector<int> sizes;
  for (const Node& node : graph.nodes()) sizes.push_back(code_size(node));
  for (const graph::Output& output : graph.outputs()) sizes[output.value.id] += kSizeOfNest;

  const graph::Chains chains(graph);
  std::vector<int> runs(graph.size());
  for (int first = 0, run = 0; first < graph.size(); ++run) {
    int end = first;
    int narrowest = -1;
    for (int64_t size = 0; end < graph.size() && size <= kLargestKernel;) {
      size += sizes[end++];
      if (size >= kLargestKernel / 2 && (narrowest < 0 || live[end] <= live[narrowest]))
        narrowest = end;
    }
    if (end < graph.size()) end = narrowest;
    while (end < graph.size() && chains.contains({end - 1}) && chains.contains({end})) ++end;
    std::fill(runs.begin() + first, runs.begin() + end, run);
    first = end;
  }
  return runs;
}

}  // namespace frit::segment
