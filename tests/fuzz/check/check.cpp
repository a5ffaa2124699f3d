#include "check/check.h"

#include <algorithm>

#include "check/buffers/arguments.h"
#include "check/buffers/outputs.h"
#include "check/compare.h"
#include "check/errors.h"
#include "check/gpu_call.h"
#include "check/schedules.h"
#include "check/trace.h"
#include "compiler/call/paired_call.h"
#include "compiler/program.h"
#include "graph/passes/pairs.h"
#include "support/hash.h"
#include "support/text.h"

namespace frit::fuzz {
namespace {

using Finding = std::optional<std::string>;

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

/// After a call that raised an error.
Finding check_targets(const Arguments& arguments, const States& states) {
  for (const auto& [position, allowed] : states) {
    const InputTensor& target = arguments.tensor(position);
    const auto is_held = [&](const State& state) {
      return !first_difference(target.view(), state.elements, state.accuracy);
    };
    if (!target.changed_only_its_elements() || std::ranges::none_of(allowed, is_held)) {
      return strformat("the call raised, but wrote what comes after its error to input {}",
                       position);
    }
  }
  return std::nullopt;
}

void run_call(const Case& test, const compiler::Program& program,
              std::span<const Argument> arguments, OutputAllocator& outputs) {
  const auto run = [&](std::span<const Argument> reals, OutputAllocator& allocator) {
    test.device.is_cpu() ? program.run(reals, allocator)
                         : run_on_gpu(program, reals, allocator, test.device);
  };
  if (graph::has_complex_values(test.graph)) {
    compiler::PairedOutputs paired(test.graph, outputs);
    run(compiler::PairedArguments(test.graph, arguments).span(), paired);
  } else {
    run(arguments, outputs);
  }
}

Finding check_call(const Case& test, const compiler::Program& program, size_t call) {
  const Arguments arguments(test.calls[call]);
  trace::append(strformat("call {}\n{}", call, arguments.description()));
  if (test.schedule && !is_legal(*test.schedule, test, arguments.values())) {
    trace::append("  the schedule is refused\n");
    return std::nullopt;
  }

  // The reference goes first, since it leaves updated inputs as they are.
  const auto expected = expected_results(test, arguments.values());
  if (!expected && !test.device.is_cpu() && !gpu_recovers()) {
    trace::append("  its error would leave the GPU unusable\n");
    return std::nullopt;
  }
  const States states = expected ? States() : states_after_error(test, arguments.values());
  GuardedOutputs outputs(hash_combine(test.seed, call));
  const auto raised =
      expected_error(test, [&] { run_call(test, program, arguments.values(), outputs); });
  if (raised && !expected) return check_targets(arguments, states);
  if (raised) return "only the compiler raised: " + *raised;
  if (!expected) return "only the reference raised, for a bad index, a zero divisor or a check";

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

Finding find_disagreement(const Case& test) {
  trace_graph(test.graph);
  if (test.schedule) trace::append(describe(*test.schedule));
  Options options = Options::from_environment();
  // Later calls then run general plans.
  if (test.seed % 16 == 0 && !test.schedule) options.compile_ahead_from(1);
  const compiler::Program program(
      graph::has_complex_values(test.graph) ? graph::as_pairs(test.graph).graph : test.graph,
      test.schedule, options);
  for (size_t call = 0; call < test.calls.size(); ++call) {
    if (Finding finding = check_call(test, program, call)) return finding;
  }
  return std::nullopt;
}

}  // namespace frit::fuzz
