#include "check/check.h"

#include <deque>
#include <string_view>

#include "check/compare.h"
#include "check/inputs.h"
#include "check/outputs.h"
#include "check/trace.h"
#include "compiler/program.h"
#include "frit/error.h"
#include "reference/interpreter.h"
#include "support/hash.h"
#include "support/text.h"

namespace frit::fuzz {
namespace {

using Finding = std::optional<std::string>;

/// The arguments of one call, and the memory behind them.
class Arguments {
 public:
  explicit Arguments(const Call& call) {
    for (const auto& argument : call) {
      std::string text;
      if (const auto* recipe = std::get_if<TensorRecipe>(&argument)) {
        values_.emplace_back(tensors_.emplace_back(*recipe).view());
        text = to_string(tensors_.back());
      } else {
        const auto& number = std::get<Number>(argument);
        values_.emplace_back(number);
        text = std::visit([](auto value) { return strformat("{}", value); }, number);
      }
      description_ += strformat("  input {}: {}\n", values_.size() - 1, text);
    }
  }

  std::span<const Argument> values() const { return values_; }
  const std::string& description() const { return description_; }

 private:
  std::deque<InputTensor> tensors_;
  std::vector<Argument> values_;
  std::string description_;
};

/// Runs `work`, and tells whether it raised the one error that `test` may. Others pass through.
template <typename Work>
bool divides_by_zero(const Case& test, Work work) {
  try {
    work();
    return false;
  } catch (const Error& error) {
    const bool is_division = std::string_view(error.what()).find("by zero") != std::string::npos;
    if (!test.may_divide_by_zero || !is_division) throw;
    return true;
  }
}

Finding check_output(const OutputTensor& actual, const Array& expected, const graph::Output& output,
                     const Accuracy& accuracy) {
  const Layout& layout = actual.layout;
  if (layout.dtype != expected.layout().dtype || layout.sizes != expected.layout().sizes) {
    return strformat("it should be {}{}", expected.layout().dtype,
                     bracketed(expected.layout().sizes));
  }
  if (!is_dense(layout, output.axis_order)) return "those strides are not dense in its axis order";
  if (!actual.buffer.margins_are_intact()) return "memory beside it was written";
  return first_difference(
      {actual.buffer.bytes().data(), layout.dtype, layout.sizes, layout.strides}, expected,
      accuracy);
}

Finding check_call(const Case& test, const compiler::Program& program, size_t call) {
  const Arguments arguments(test.calls[call]);
  trace::append(strformat("call {}\n{}", call, arguments.description()));

  std::vector<Array> expected;
  const bool should_raise = divides_by_zero(
      test, [&] { expected = reference::interpret(test.graph, arguments.values()); });
  GuardedOutputs outputs(hash_combine(test.seed, call));
  const bool raised = divides_by_zero(test, [&] { program.run(arguments.values(), outputs); });
  if (raised != should_raise) {
    return strformat("only the {} found a division by zero", raised ? "compiler" : "reference");
  }
  if (raised) return std::nullopt;

  if (outputs.tensors().size() != expected.size()) {
    return strformat("there are {} outputs, not {}", outputs.tensors().size(), expected.size());
  }
  for (size_t position = 0; position < expected.size(); ++position) {
    const OutputTensor& actual = outputs.tensors()[position];
    if (const Finding finding =
            check_output(actual, expected[position], test.graph.outputs()[position],
                         test.accuracies[position])) {
      return strformat("output {} is {}{} with strides {}: {}", position, actual.layout.dtype,
                       bracketed(actual.layout.sizes), bracketed(actual.layout.strides), *finding);
    }
  }
  return std::nullopt;
}

void trace_graph(const graph::Graph& graph) {
  trace::append(to_string(graph));
  for (size_t position = 0; position < graph.outputs().size(); ++position) {
    if (const auto& order = graph.outputs()[position].axis_order) {
      trace::append(strformat("output {} has the axis order {}\n", position, bracketed(*order)));
    }
  }
}

}  // namespace

Finding find_disagreement(const Case& test) {
  trace_graph(test.graph);
  const compiler::Program program(test.graph);
  for (size_t call = 0; call < test.calls.size(); ++call) {
    if (Finding finding = check_call(test, program, call)) return finding;
  }
  return std::nullopt;
}

}  // namespace frit::fuzz
