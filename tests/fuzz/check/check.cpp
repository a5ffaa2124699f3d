#include "check/check.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "check/arguments.h"
#include "check/compare.h"
#include "check/gpu_call.h"
#include "check/outputs.h"
#include "check/schedules.h"
#include "check/trace.h"
#include "compiler/program.h"
#include "frit/error.h"
#include "reference/interpreter.h"
#include "support/hash.h"
#include "support/text.h"

namespace frit::fuzz {
namespace {

void gather_alone(const ArrayView& own, const Array& all) {
  std::memcpy(all.data(), own.data, all.layout().byte_count());
}

using Finding = std::optional<std::string>;

/// Runs `work`, and gives the error that it raised, if `test` may raise it. Others pass through.
template <typename Work>
std::optional<std::string> expected_error(const Case& test, Work work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    std::string message = error.what();
    const auto says = [&](std::string_view words) {
      return message.find(words) != std::string::npos;
    };
    const bool is_bad_index =
        error.kind() == Error::Kind::Index && says("is out of range for an axis of extent");
    if (test.may_index_out_of_range && is_bad_index) return message;
    if (test.may_divide_by_zero && says("by zero")) return message;
    throw;
  }
}

/// Checks what one call wrote, output by output, against what the reference gave.
class Results {
 public:
  Results(const Arguments& arguments, const GuardedOutputs& outputs)
      : arguments_(arguments), returned_(outputs.returned()) {}

  Finding check_next(const graph::Output& output, const Array& expected, const Accuracy& accuracy) {
    if (output.updates) {
      const InputTensor& target = arguments_.tensor(*output.updates);
      if (!target.changed_only_its_elements()) return "memory beside its target was written";
      return first_difference(target.view(), expected, accuracy);
    }
    const Returned& next = returned_[addresses_.size()];
    const Layout& layout =
        std::visit([](const auto& x) -> const Layout& { return x.layout; }, next);
    Finding finding = std::visit([&](const auto& x) { return locate(x, output); }, next);
    if (layout.dtype != expected.layout().dtype || layout.sizes != expected.layout().sizes) {
      finding = strformat("it should be {}{}", expected.layout().dtype,
                          bracketed(expected.layout().sizes));
    }
    if (!finding) {
      finding = first_difference({addresses_.back(), layout.dtype, layout.sizes, layout.strides},
                                 expected, accuracy);
    }
    if (!finding) return std::nullopt;
    return strformat("it is {} {}{} with strides {}: {}",
                     std::holds_alternative<OutputView>(next) ? "the view" : "the tensor",
                     layout.dtype, bracketed(layout.sizes), bracketed(layout.strides), *finding);
  }

 private:
  // These two note the output's address, unless something is wrong with its place in memory.

  Finding locate(const OutputTensor& tensor, const graph::Output& output) {
    if (!is_dense(tensor.layout, output.axis_order)) return "those are not dense in its axis order";
    if (!tensor.buffer.margins_are_intact()) return "memory beside it was written";
    addresses_.push_back(tensor.buffer.bytes().data());
    return std::nullopt;
  }

  Finding locate(const OutputView& view, const graph::Output& output) {
    if (!output.may_be_view) return "it may not be a view";
    if (view.offset < 0 ||
        std::ranges::any_of(view.layout.strides, [](int64_t s) { return s < 0; })) {
      return "a view may not run backwards";
    }
    void* base = view.is_of_input ? std::get<ArrayView>(arguments_.values()[view.position]).data
                                  : addresses_.at(view.position);
    addresses_.push_back(static_cast<std::byte*>(base) + view.offset * size_of(view.layout.dtype));
    return std::nullopt;
  }

  const Arguments& arguments_;
  const std::vector<Returned>& returned_;
  /// Of the returned outputs that have been checked.
  std::vector<void*> addresses_;
};

Finding check_call(const Case& test, const compiler::Program& program, size_t call) {
  const Arguments arguments(test.calls[call]);
  trace::append(strformat("call {}\n{}", call, arguments.description()));
  if (test.schedule && !is_legal(*test.schedule, test, arguments.values())) {
    trace::append("  the schedule is refused\n");
    return std::nullopt;
  }

  // The reference goes first, since it leaves updated inputs as they are.
  const auto expected = expected_results(test, arguments.values());
  GuardedOutputs outputs(hash_combine(test.seed, call));
  const auto raised = expected_error(test, [&] {
    test.device.is_cpu() ? program.run(arguments.values(), outputs)
                         : run_on_gpu(program, arguments.values(), outputs, test.device);
  });
  if (raised && !expected) return std::nullopt;
  if (raised) return "only the compiler raised: " + *raised;
  if (!expected) return "only the reference raised, for a bad index or a division by zero";

  const std::vector<graph::Output>& wanted = test.graph.outputs();
  const auto count = std::ranges::count_if(wanted, [](const auto& x) { return !x.updates; });
  if (std::ssize(outputs.returned()) != count) {
    return strformat("{} outputs were returned, not {}", outputs.returned().size(), count);
  }
  Results results(arguments, outputs);
  for (size_t position = 0; position < wanted.size(); ++position) {
    const graph::Output& output = wanted[position];
    const Accuracy& accuracy = test.accuracies[output.value.id];
    if (const Finding finding = results.check_next(output, (*expected)[position], accuracy)) {
      return strformat("output {}: {}", position, *finding);
    }
  }
  return std::nullopt;
}

void trace_graph(const graph::Graph& graph) {
  trace::append(to_string(graph));
  for (size_t position = 0; position < graph.outputs().size(); ++position) {
    const graph::Output& output = graph.outputs()[position];
    const auto note = [&](const std::string& fact) {
      trace::append(strformat("output {} {}\n", position, fact));
    };
    if (output.axis_order) note("has the axis order " + bracketed(*output.axis_order));
    if (output.may_be_view) note("may be a view");
    if (output.updates) note(strformat("overwrites input {}", *output.updates));
  }
}

}  // namespace

std::optional<std::vector<Array>> expected_results(const Case& test,
                                                   std::span<const Argument> arguments) {
  std::optional<std::vector<Array>> results;
  expected_error(test,
                 [&] { results = reference::interpret(test.graph, arguments, {0, gather_alone}); });
  return results;
}

Finding find_disagreement(const Case& test) {
  trace_graph(test.graph);
  if (test.schedule) trace::append(describe(*test.schedule));
  const compiler::Program program(test.graph, test.schedule);
  for (size_t call = 0; call < test.calls.size(); ++call) {
    if (Finding finding = check_call(test, program, call)) return finding;
  }
  return std::nullopt;
}

}  // namespace frit::fuzz
