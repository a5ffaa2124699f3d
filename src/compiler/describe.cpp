#include "compiler/describe.h"

#include <utility>

#include "support/match.h"
#include "support/text.h"
#include "symbolic/rewrite.h"

namespace frit::compiler {
namespace {

std::vector<int> outputs_only_moved(const graph::Graph& graph) {
  std::vector<bool> is_computed(graph.size());
  for (graph::Value value{0}; value.id < graph.size(); ++value.id) {
    const graph::Node& node = graph[value];
    bool computes = node.is<graph::Elementwise, graph::Iota, graph::Reduce, graph::Scan,
                            graph::Gather, graph::Scatter, graph::Matmul>();
    for (const graph::Value operand : node.operands) computes |= is_computed[operand.id];
    is_computed[value.id] = computes;
  }
  std::vector<int> positions;
  for (int position = 0; position < std::ssize(graph.outputs()); ++position) {
    if (!is_computed[graph.outputs()[position].value.id]) positions.push_back(position);
  }
  return positions;
}

}  // namespace

void Description::add_kernel(std::string_view scheduler, const schedule::Schedule& schedule,
                             std::vector<AccessReport> accesses,
                             std::shared_ptr<const backend::Code> code) {
  Kernel kernel{std::string(scheduler),
                {},
                std::move(accesses),
                outputs_only_moved(schedule.graph()),
                std::move(code)};
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    for (const schedule::Axis& axis : schedule[stage].axes) {
      kernel.loops.push_back(
          {{to_string(axis.variable), 0, to_string(axis.extent), binding_name(axis), stage},
           axis.full_extent()});
    }
  }
  kernels.push_back(std::move(kernel));
}

Report Description::report(const runtime::BoundPlan& bound,
                           std::span<const int64_t> parameters) const {
  const runtime::Plan& plan = bound.plan();
  const auto remark = [&](int tensor, std::string reason) {
    const runtime::Tensor& found = plan.tensors[tensor];
    return Remark{found.name, std::move(reason),
                  sym::evaluate(sym::product(found.sizes), parameters) * size_of(found.dtype)};
  };
  Report report{.target = target, .compile_seconds = compile_seconds};
  for (int step = 0; step < std::ssize(kernels); ++step) {
    const Kernel& kernel = kernels[step];
    KernelReport entry{strformat("kernel{}", step),    kernel.scheduler,     {}, kernel.accesses,
                       bound.launch(step).bytes_moved, kernel.code->source()};
    kernel.code->describe(bound.launch(step), entry);
    for (const Loop& loop : kernel.loops) {
      entry.loops.push_back(loop.report);
      entry.loops.back().extent = sym::evaluate(loop.extent, parameters);
    }
    for (const int output : kernel.copies) {
      report.copies.push_back(remark(plan.steps[step].outputs[output],
                                     "it needs memory of its own, but no arithmetic"));
    }
    report.bytes_moved += entry.bytes_moved;
    report.kernels.push_back(std::move(entry));
  }
  for (const Cut& cut : cuts) report.cuts.push_back(remark(cut.tensor, cut.reason));
  for (int tensor = plan.input_count + plan.output_count; tensor < std::ssize(plan.tensors);
       ++tensor) {
    report.intermediate_bytes += bound.layout(tensor).byte_count();
  }
  return report;
}

std::string describe_arguments(std::span<const Argument> arguments) {
  std::string text;
  for (int position = 0; const Argument& argument : arguments) {
    const std::string value = match(
        argument,
        [](const ArrayView& array) {
          return strformat("{}{}, strides {}, at {}{}", array.dtype, bracketed(array.sizes),
                           bracketed(array.strides), array.data,
                           array.device.is_cpu() ? "" : " on " + to_string(array.device));
        },
        [](const Number& number) {
          return std::visit([](auto known) { return strformat("{}", known); }, number);
        });
    text += strformat("in{}: {}\n", position++, value);
  }
  return text;
}

std::string describe_launches(const runtime::BoundPlan& bound) {
  const runtime::Plan& plan = bound.plan();
  const auto name = [&](int tensor) { return plan.tensors[tensor].name; };
  const auto grid = [](const runtime::Grid& nest) { return bracketed(nest.extents); };
  std::string text;
  for (int number = 0; number < std::ssize(plan.steps); ++number) {
    const runtime::Step& step = plan.steps[number];
    const runtime::Launch& launch = bound.launch(number);
    text +=
        strformat("kernel{}: reads [{}], writes [{}], integers {}, grids {}, scratch {} bytes\n",
                  number, join(step.inputs, ", ", name), join(step.outputs, ", ", name),
                  bracketed(launch.integers), join(launch.grids, " ", grid), launch.scratch_bytes);
  }
  return text;
}

}  // namespace frit::compiler
