#include "reference/perturb.h"

#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "graph/effects.h"
#include "graph/passes/arguments.h"
#include "graph/passes/rebuild.h"
#include "reference/interpreter.h"

namespace frit::reference {
namespace {

using graph::Elementwise;
using graph::Op;
using graph::Value;

constexpr int kVariants = 4;

/// A sum's error in epsilons of the sum of its terms' magnitudes. Each addition costs at most half
/// of one, and roundings mostly cancel, so this covers chains of some thousands of additions.
constexpr double kSumError = 32;
/// A product's error in epsilons of itself, for each square root of the number of its factors.
constexpr double kProductError = 4;

bool depends_on_order(const graph::Node& node) {
  if (node.is<graph::Matmul>()) return true;
  const auto* reduce = node.as<graph::Reduce>();
  return reduce != nullptr && is_floating(node.dtype) &&
         (reduce->combiner == Op::Add || reduce->combiner == Op::Mul);
}

Value perturbed(graph::Graph& graph, Value total, double sign) {
  const graph::Node node = graph[total];
  const auto* reduce = node.as<graph::Reduce>();
  const auto apply = [&](Op op, std::vector<Value> operands) {
    return graph.add(Elementwise{op, node.dtype}, std::move(operands));
  };
  const auto constant = [&](double x) {
    return graph.add(graph::Constant{Literal::of(x, node.dtype)});
  };
  const double epsilon = node.dtype == DType::Float32 ? std::numeric_limits<float>::epsilon()
                                                      : std::numeric_limits<double>::epsilon();
  Value error;
  if (reduce == nullptr || reduce->combiner == Op::Add) {
    std::vector<Value> magnitudes = node.operands;
    for (Value& operand : magnitudes) operand = apply(Op::Abs, {apply(Op::Cast, {operand})});
    const Value magnitude = graph.add(node.operation, std::move(magnitudes));
    error = apply(Op::Mul, {magnitude, constant(sign * kSumError * epsilon)});
  } else {
    graph::Shape extents;
    for (const int axis : reduce->axes) extents.push_back(graph[node.operands[0]].shape[axis]);
    const Value count = apply(Op::Cast, {graph.add(graph::SizeValue{sym::product(extents)})});
    const Value unit = apply(Op::Mul, {total, constant(sign * kProductError * epsilon)});
    error = apply(Op::Mul, {unit, apply(Op::Sqrt, {count})});
  }
  return apply(Op::Add, {total, error});
}

/// `ordinal` counts the reductions.
graph::Graph with_perturbed_reductions(const graph::Graph& graph, int variant, int& ordinal) {
  graph::Graph result;
  std::vector<Value> copies(graph.size());
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    const graph::Node& node = graph[value];
    std::vector<Value> operands = node.operands;
    for (Value& operand : operands) operand = copies[operand.id];
    graph::Operation operation = node.operation;
    if (auto* loop = std::get_if<graph::Loop>(&operation)) {
      loop->body = std::make_shared<const graph::Graph>(
          with_perturbed_reductions(*loop->body, variant, ordinal));
    }
    copies[value.id] = result.add(std::move(operation), std::move(operands), node.label);
    if (!depends_on_order(node)) continue;
    // Two reductions agree in sign in variant 0, and differ in another if they are near each other.
    const bool is_lowered = ((2 * ordinal++ >> variant) & 1) != 0;
    copies[value.id] = perturbed(result, copies[value.id], is_lowered ? -1 : 1);
  }
  for (graph::Output output : graph.outputs()) {
    output.value = copies[output.value.id];
    result.add_output(std::move(output));
  }
  return result;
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
