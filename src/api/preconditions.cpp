#include "api/preconditions.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "api/builder/numbers.h"
#include "graph/passes/arguments.h"
#include "reference/elementwise.h"
#include "support/fail.h"
#include "support/inline_buffer.h"
#include "support/match.h"
#include "support/os/interrupt.h"
#include "symbolic/rewrite.h"

namespace frit::api {
namespace {

/// Numbers the required scalars, and all that they come from, in the graph's order.
std::map<graph::Value, graph::Value> number_sources(const graph::Graph& graph,
                                                    const std::vector<Requirement>& requirements) {
  std::vector<graph::Value> pending;
  for (const Requirement& requirement : requirements) {
    pending.insert(pending.end(), requirement.scalars.begin(), requirement.scalars.end());
  }
  std::map<graph::Value, graph::Value> positions;
  while (!pending.empty()) {
    const graph::Value value = pending.back();
    pending.pop_back();
    if (!positions.try_emplace(value).second) continue;
    pending.insert(pending.end(), graph[value].operands.begin(), graph[value].operands.end());
  }
  for (int next = 0; auto& [value, position] : positions) position.id = next++;
  return positions;
}

/// `values` has those of its operands, and that of a loop's counter is `current` already.
Literal evaluate_scalar(const graph::Node& node, Literal current, std::span<const Literal> values,
                        std::span<const Argument> arguments, std::span<const int64_t> symbols) {
  return match(
      node.operation, [](const graph::Constant& constant) { return constant.value; },
      [&](const graph::ScalarInput& input) {
        return Literal::of(std::get<Number>(arguments[input.position]), input.dtype);
      },
      [&](const graph::SizeValue& size) {
        return Literal::of(sym::evaluate(size.value, symbols), DType::Int64);
      },
      [&](const graph::Elementwise& elementwise) {
        std::array<Literal, 3> operands;
        std::ranges::transform(node.operands, operands.begin(),
                               [&](graph::Value operand) { return values[operand.id]; });
        return reference::compute_scalar(elementwise.op,
                                         std::span(operands).first(node.operands.size()),
                                         node.dtype, node.label);
      },
      [&](const graph::Reshape&) { return values[node.operands[0].id]; },
      [&](const graph::Boundary&) { return current; },
      [](const auto&) -> Literal { unreachable(); });
}

}  // namespace

Preconditions::Preconditions(const Definition& definition) {
  for (const graph::Value value : definition.graph.inputs()) {
    const auto* input = definition.graph[value].as<graph::ScalarInput>();
    if (input != nullptr && input->dtype != DType::Int64 &&
        part_dtype(input->dtype) != DType::Float64) {
      narrow_inputs_.push_back(*input);
    }
  }
  if (definition.annotations)
    symbol_scales_ = graph::symbol_scales(definition.graph, *definition.annotations);
  std::map<std::vector<OpenLoop>, std::vector<Requirement>> by_loops;
  for (const Requirement& each : definition.requirements) by_loops[each.loops].push_back(each);
  for (auto& [loops, requirements] : by_loops) {
    nests_.emplace_back(definition.graph, std::move(requirements));
  }
}

void Preconditions::check(const graph::Graph& graph, std::span<const Argument> arguments) const {
  // This also checks that each scalar input is a number.
  std::vector<int64_t> symbols = graph::bind_symbols(graph, arguments);
  for (size_t k = 0; k < symbol_scales_.size(); ++k) symbols[k] *= symbol_scales_[k];
  for (const graph::ScalarInput& input : narrow_inputs_) {
    const auto check_part = [&](const Number& number) {
      if (fits(number, input.dtype)) return;
      require_fit("execute", strformat("input {}", input.position), number, input.dtype);
    };
    if (const auto* z = std::get_if<ComplexNumber>(&arguments[input.position])) {
      check_part(z->real);
      check_part(z->imag);
    } else {
      check_part(std::get<Number>(arguments[input.position]));
    }
  }
  for (const Nest& nest : nests_) {
    const InlineBuffer<Literal, 16> values(nest.nodes.size());
    nest.check(0, arguments, symbols, values.span());
  }
}

Preconditions::Nest::Nest(const graph::Graph& graph, std::vector<Requirement> all)
    : requirements(std::move(all)) {
  const std::map<graph::Value, graph::Value> positions = number_sources(graph, requirements);
  for (const auto& [value, position] : positions) {
    for (graph::Value& operand : nodes.emplace_back(graph[value]).operands) {
      operand = positions.at(operand);
    }
  }
  for (Requirement& requirement : requirements) {
    for (graph::Value& scalar : requirement.scalars) scalar = positions.at(scalar);
  }
  for (const auto& [counter, count] : requirements.front().loops) {
    Loop& loop = loops.emplace_back(Loop{count});
    if (positions.contains(counter)) loop.counter = positions.at(counter);
  }
}

void Preconditions::Nest::check(size_t depth, std::span<const Argument> arguments,
                                std::span<const int64_t> symbols, std::span<Literal> values) const {
  if (depth < loops.size()) {
    const auto& [count, counter] = loops[depth];
    const int64_t iterations = sym::evaluate(count, symbols);
    for (int64_t i = 0; i < (counter ? iterations : std::min<int64_t>(iterations, 1)); ++i) {
      poll_interrupt();
      if (counter) values[counter->id] = Literal::of(i, DType::Int64);
      check(depth + 1, arguments, symbols, values);
    }
    return;
  }
  for (size_t k = 0; k < nodes.size(); ++k) {
    values[k] = evaluate_scalar(nodes[k], values[k], values, arguments, symbols);
  }
  for (const Requirement& requirement : requirements) {
    const InlineBuffer<Number, 4> numbers(requirement.scalars.size());
    std::ranges::transform(requirement.scalars, numbers.span().begin(), [&](graph::Value scalar) {
      const Literal value = values[scalar.id];
      return (value.is_beyond_int64() ? value.cast(DType::Float64) : value).number();
    });
    requirement.check(numbers.span());
  }
}

}  // namespace frit::api
