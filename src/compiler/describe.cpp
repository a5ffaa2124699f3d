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

std::vector<int64_t> extents_of(const graph::Shape& shape, std::span<const int64_t> parameters) {
  std::vector<int64_t> extents;
  for (const sym::Expr& extent : shape) extents.push_back(sym::evaluate(extent, parameters));
  return extents;
}

std::vector<TensorReport> report_tensors(const runtime::Plan& plan,
                                         std::span<const int64_t> parameters) {
  std::vector<TensorReport> reports;
  for (int position = 0; const runtime::Tensor& tensor : plan.tensors) {
    const char* role = position < plan.input_count                       ? "input"
                       : position < plan.input_count + plan.output_count ? "output"
                                                                         : "intermediate";
    const Layout layout{tensor.dtype, extents_of(tensor.sizes, parameters)};
    reports.push_back({tensor.name, role, to_string(tensor.dtype), layout.sizes,
                       layout.byte_count(),
                       tensor.alias ? plan.tensors[tensor.alias->base].name : ""});
    ++position;
  }
  return reports;
}

StepReport report_kernel_step(std::string name, const runtime::Step& step, const Outline& outline,
                              const runtime::Plan& plan, std::span<const int64_t> parameters) {
  StepReport report{.kind = "kernel", .name = std::move(name), .results = outline.results};
  for (const int tensor : step.inputs) report.inputs.push_back(plan.tensors[tensor].name);
  for (const int tensor : step.outputs) report.outputs.push_back(plan.tensors[tensor].name);
  for (const Outline::Operator& op : outline.operators) {
    report.operators.push_back(op.report);
    report.operators.back().shape = extents_of(op.shape, parameters);
  }
  return report;
}

}  // namespace

void Description::add_kernel(std::string_view scheduler, const schedule::Schedule& schedule,
                             std::vector<AccessReport> accesses,
                             std::shared_ptr<const backend::Code> code, Outline outline) {
  Kernel kernel{std::string(scheduler), {},
                std::move(accesses),    outputs_only_moved(schedule.graph()),
                std::move(code),        std::move(outline)};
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
  Report report{.target = target,
                .compile_seconds = compile_seconds,
                .tensors = report_tensors(plan, parameters)};
  const auto remark = [&](int tensor, std::string reason) {
    return Remark{report.tensors[tensor].name, std::move(reason), report.tensors[tensor].bytes};
  };
  for (int step = 0; step < std::ssize(kernels); ++step) {
    const Kernel& kernel = kernels[step];
    KernelReport entry{strformat("kernel{}", step),    kernel.scheduler,     {}, kernel.accesses,
                       bound.launch(step).bytes_moved, kernel.code->source()};
    entry.label = kernel.outline.label;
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
    report.steps.push_back(
        report_kernel_step(entry.name, plan.steps[step], kernel.outline, plan, parameters));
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
