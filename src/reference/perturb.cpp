#include "reference/perturb.h"

#include <limits>
#include <memory>
#include <utility>

#include "graph/effects.h"
#include "graph/passes/arguments.h"
#include "graph/passes/rebuild.h"

namespace frit::reference {
namespace {

using graph::Op;
using graph::Value;

constexpr int kVariants = 4;

/// A sum's error in epsilons of the sum of its elements' magnitudes. Each addition costs at most
/// half of one, and roundings mostly cancel, so this covers chains of some thousands of additions.
constexpr double kSumError = 32;
/// A product's error in epsilons of itself, for each square root of the number of its factors.
constexpr double kProductError = 4;

bool depends_on_order(const graph::Node& node) {
  if (node.is<graph::Matmul>()) return is_floating(node.dtype);
  const auto* reduce = node.as<graph::Reduce>();
  return reduce != nullptr && is_floating(node.dtype) &&
         (reduce->combiner == Op::Add || reduce->combiner == Op::Mul);
}

Value perturbed(graph::Graph& graph, Value total, double sign) {
  const graph::Node node = graph[total];
  const auto* reduce = node.as<graph::Reduce>();
  const double epsilon = node.dtype == DType::Float32 ? std::numeric_limits<float>::epsilon()
                                                      : std::numeric_limits<double>::epsilon();
  Value error;
  if (reduce == nullptr || reduce->combiner == Op::Add) {
    std::vector<Value> magnitudes = node.operands;
    for (Value& operand : magnitudes)
      operand = graph.apply(Op::Abs, {graph.cast(operand, node.dtype)});
    const Value magnitude = graph.add(node.operation, std::move(magnitudes));
    error =
        graph.apply(Op::Mul, {magnitude, graph.constant(sign * kSumError * epsilon, node.dtype)});
  } else {
    graph::Shape extents;
    for (const int axis : reduce->axes) extents.push_back(graph[node.operands[0]].shape[axis]);
    const Value count = graph.cast(graph.add(graph::SizeValue{sym::product(extents)}), node.dtype);
    const Value unit =
        graph.apply(Op::Mul, {total, graph.constant(sign * kProductError * epsilon, node.dtype)});
    error = graph.apply(Op::Mul, {unit, graph.apply(Op::Sqrt, {count})});
  }
  return graph.apply(Op::Add, {total, error});
}

/// `ordinal` counts the reductions.
graph::Graph with_perturbed_reductions(const graph::Graph& graph, int variant, int& ordinal) {
  graph::Rewritten result{.images = std::vector<Value>(graph.size())};
  for (const Value value : graph.values()) {
    const graph::Node& node = graph[value];
    graph::Operation operation = node.operation;
    if (auto* loop = std::get_if<graph::Loop>(&operation)) {
      loop->body = std::make_shared<const graph::Graph>(
          with_perturbed_reductions(*loop->body, variant, ordinal));
    }
    Value& copy = result.images[value.id];
    copy = result.graph.add(std::move(operation), result.images_of(node.operands), node.label);
    if (!depends_on_order(node)) continue;
    // Two reductions agree in sign in variant 0, and differ in another if they are near each other.
    const bool is_lowered = ((2 * ordinal++ >> variant) & 1) != 0;
    copy = perturbed(result.graph, copy, is_lowered ? -1 : 1);
  }
  result.add_outputs(graph);
  return std::move(result.graph);
}

}  // namespace

std::vector<std::vector<Array>> interpret_perturbed(const graph::Graph& graph,
                                                    std::span<const Argument> arguments,
                                                    const Peers& peers) {
  const graph::Graph sized =
      graph::with_constant_shapes(graph, graph::bind_symbols(graph, arguments));
  std::vector<std::vector<Array>> results;
  for (int variant = 0; variant < kVariants; ++variant) {
    int reductions = 0;
    const graph::Graph changed = with_perturbed_reductions(sized, variant, reductions);
    // Another rank may have some, and will then wait for this one.
    if (reductions == 0 && !graph::communicates(sized)) break;
    results.push_back(evaluate(changed, arguments, peers));
  }
  return results;
}

}  // namespace frit::reference
