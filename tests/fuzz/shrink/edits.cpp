#include "shrink/edits.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "frit/error.h"
#include "graph/effects.h"
#include "graph/passes/rebuild.h"
#include "support/hash.h"
#include "support/match.h"
#include "symbolic/rewrite.h"

namespace frit::fuzz {
namespace {

using graph::Value;
using schedule::Command;

/// What reads `node` reads `stand_in` instead.
struct Replacement {
  Value node;
  Value stand_in;
};

std::vector<int64_t> declared_extents(const graph::Shape& shape) {
  std::vector<int64_t> extents;
  for (const sym::Expr& extent : shape) extents.push_back(extent.as_constant().value_or(-1));
  return extents;
}

/// Drops the commands whose tensors are gone.
void rename_tensors(schedule::Commands& commands, const std::vector<Value>& images) {
  schedule::Commands kept;
  for (Command& command : commands) {
    Value* tensor = tensor_of(command);
    if (tensor != nullptr) *tensor = images[tensor->id];
    if (tensor == nullptr || tensor->id >= 0) kept.push_back(std::move(command));
  }
  commands = std::move(kept);
}

/// For each node, whether some output is computed from it.
std::vector<bool> behind_outputs(const graph::Graph& graph) {
  return graph::needed_nodes(graph, std::vector<bool>(graph.size(), true));
}

/// The nodes that are in the graph only because they can fail.
std::vector<Value> lone_errors(const graph::Graph& graph) {
  const std::vector<bool> is_used = behind_outputs(graph);
  const std::vector<int> uses = graph::count_uses(graph);
  std::vector<Value> errors;
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    if (!is_used[value.id] && uses[value.id] == 1 && can_fail(graph, graph[value]))
      errors.push_back(value);
  }
  return errors;
}

/// A replacement with no stand-in drops one of the `lone_errors`.
Case rebuilt(const Case& test, std::vector<graph::Output> outputs, Replacement replacement = {}) {
  const graph::Graph& source = test.graph;
  const auto read = [&](Value x) { return x == replacement.node ? replacement.stand_in : x; };
  std::vector<bool> is_needed(source.size());
  for (const graph::Output& output : outputs) is_needed[read(output.value).id] = true;
  for (const Value error : lone_errors(source))
    is_needed[error.id] = is_needed[error.id] || error != replacement.node;
  for (Value value{source.size() - 1}; value.id >= 0; --value.id) {
    if (!is_needed[value.id]) continue;
    for (const Value operand : source[value].operands) is_needed[read(operand).id] = true;
  }

  Case result = test;
  result.graph = {};
  result.accuracies.clear();
  std::vector<Value> images(source.size());
  const auto record = [&](Value value, Value image) {
    images[value.id] = image;
    result.accuracies.push_back(test.accuracies[value.id]);
  };
  // In their order, so that the symbols keep their numbers.
  for (const Value input : source.inputs()) {
    const graph::Node& node = source[input];
    record(input, node.is<graph::ScalarInput>()
                      ? result.graph.add_scalar_input(node.dtype)
                      : result.graph.add_tensor_input(node.dtype, declared_extents(node.shape)));
  }
  for (Value value{0}; value.id < source.size(); ++value.id) {
    if (!is_needed[value.id] || images[value.id].id >= 0) continue;
    std::vector<Value> operands = source[value].operands;
    for (Value& operand : operands) operand = images[read(operand).id];
    record(value, result.graph.add(source[value].operation, std::move(operands)));
  }
  for (graph::Output& output : outputs) {
    output.value = images[read(output.value).id];
    result.graph.add_output(std::move(output));
  }
  if (result.schedule) rename_tensors(*result.schedule, images);
  return result;
}

/// The values of the graph's symbols in one call.
sym::Substitution bindings_of(const graph::Graph& graph, const Call& call) {
  sym::Substitution bindings;
  for (size_t position = 0; position < call.size(); ++position) {
    const graph::Node& input = graph[graph.inputs()[position]];
    if (const auto* recipe = std::get_if<TensorRecipe>(&call[position])) {
      for (int axis = 0; axis < input.rank(); ++axis) {
        if (const auto symbol = input.shape[axis].as_symbol()) {
          bindings.set(*symbol, recipe->sizes[axis]);
        }
      }
    } else if (const auto* integer = std::get_if<int64_t>(std::get_if<Number>(&call[position]))) {
      bindings.set(input.as<graph::ScalarInput>()->symbol, *integer);
    }
  }
  return bindings;
}

Case with_input_for(Case test, Value value) {
  const graph::Node node = test.graph[value];
  for (Call& call : test.calls) {
    sym::Substitution bind = bindings_of(test.graph, call);
    TensorRecipe recipe{.dtype = node.dtype, .value_seed = hash_combine(test.seed, call.size())};
    for (const sym::Expr& extent : node.shape) {
      recipe.sizes.push_back(bind(extent).as_constant().value());
    }
    call.emplace_back(std::move(recipe));
  }
  const Value input = test.graph.add_tensor_input(node.dtype, declared_extents(node.shape));
  test.accuracies.emplace_back();
  return rebuilt(test, test.graph.outputs(), {value, input});
}

/// A sum of floats is held to be exact because of how its terms were made, so those must stay.
std::vector<bool> terms_of_float_sums(const graph::Graph& graph) {
  std::vector<bool> is_term(graph.size());
  for (Value value{graph.size() - 1}; value.id >= 0; --value.id) {
    const graph::Node& node = graph[value];
    if (!is_term[value.id] && !(combines(node) && is_floating(node.dtype))) continue;
    for (const Value operand : node.operands) is_term[operand.id] = true;
  }
  return is_term;
}

template <typename T>
std::vector<T> all_but(std::vector<T> items, size_t position) {
  items.erase(items.begin() + static_cast<ptrdiff_t>(position));
  return items;
}

void add_simpler_settings(const Case& test, std::vector<Case>& cases) {
  const auto add = [&]() -> Case& { return cases.emplace_back(test); };
  for (size_t call = 0; call < test.calls.size() && test.calls.size() > 1; ++call) {
    add().calls = all_but(test.calls, call);
  }
  if (!test.cpu.empty()) add().cpu.clear();
  if (!test.disabled.empty()) add().disabled.clear();
  if (!test.top_k_bytes.empty()) add().top_k_bytes.clear();
  if (!test.schedule) return;
  add().schedule.reset();
  for (size_t command = 0; command < test.schedule->size(); ++command) {
    add().schedule = all_but(*test.schedule, command);
  }
}

void add_fewer_outputs(const Case& test, std::vector<Case>& cases) {
  const std::vector<graph::Output>& outputs = test.graph.outputs();
  for (size_t output = 0; output < outputs.size() && outputs.size() > 1; ++output) {
    cases.push_back(with_outputs(test, all_but(outputs, output)));
  }
  for (const Value error : lone_errors(test.graph))
    cases.push_back(rebuilt(test, outputs, {error}));
  const std::vector<bool> is_used = behind_outputs(test.graph);
  for (Value value{0}; value.id < test.graph.size(); ++value.id) {
    const graph::Node& node = test.graph[value];
    const bool is_returned = std::ranges::count(outputs, value, &graph::Output::value) != 0;
    if (is_used[value.id] && !is_returned && !node.operands.empty() && !node.is<graph::Loop>()) {
      cases.push_back(with_outputs(test, {{value}}));
    }
  }
}

void add_fewer_nodes(const Case& test, std::vector<Case>& cases) {
  const graph::Graph& graph = test.graph;
  const std::vector<bool> is_needed = graph::needed_nodes(graph);
  const std::vector<bool> is_term = terms_of_float_sums(graph);
  for (Value value{graph.size() - 1}; value.id >= 0; --value.id) {
    const graph::Node& node = graph[value];
    if (!is_needed[value.id] || is_term[value.id]) continue;
    if (node.operands.empty() || node.is<graph::Loop, graph::Check>()) continue;
    try {
      for (const Value operand : node.operands) {
        const graph::Node& other = graph[operand];
        if (other.dtype != node.dtype || other.shape != node.shape) continue;
        if (!other.is<graph::Loop>()) {
          cases.push_back(rebuilt(test, graph.outputs(), {value, operand}));
        }
      }
      cases.push_back(with_input_for(test, value));
    } catch (const Error&) {
      // A reader of the node needs to know more of its shape than an input can say.
      continue;
    }
  }
}

}  // namespace

Value* tensor_of(Command& command) {
  return match(
      command.action, [](Command::ComputeAt& x) { return &x.tensor; },
      [](Command::CancelReshapes& x) { return &x.from; }, [](auto&) -> Value* { return nullptr; });
}

Case with_outputs(const Case& test, const std::vector<graph::Output>& outputs) {
  return rebuilt(test, outputs);
}

std::vector<Case> simpler_cases(const Case& test) {
  std::vector<Case> cases;
  add_fewer_outputs(test, cases);
  add_simpler_settings(test, cases);
  add_fewer_nodes(test, cases);
  return cases;
}

}  // namespace frit::fuzz
