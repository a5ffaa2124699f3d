#include "compiler/report/describe.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "graph/effects.h"
#include "support/match.h"
#include "support/text.h"
#include "symbolic/rewrite.h"

namespace frit::compiler {
namespace {

/// For each node, whether it has elements of a tensor in memory, with no arithmetic on the way.
std::vector<bool> find_only_moved(const graph::Graph& graph) {
  std::vector<bool> is_computed(graph.size());
  std::vector<bool> is_moved(graph.size());
  for (const graph::Value value : graph.values()) {
    const graph::Node& node = graph[value];
    bool computes = node.is<graph::Elementwise, graph::Check, graph::Iota, graph::Reduce,
                            graph::Scan, graph::Gather, graph::Scatter, graph::Matmul>();
    bool reads = node.is<graph::TensorInput>();
    for (const graph::Value operand : node.operands) {
      computes |= is_computed[operand.id];
      reads |= is_moved[operand.id];
    }
    is_computed[value.id] = computes;
    is_moved[value.id] = reads && !computes;
  }
  return is_moved;
}

sym::Expr bytes_of(const graph::Node& node) {
  return sym::product(node.shape) * size_of(node.dtype);
}

/// Adds one plan to a report. Its steps run `repeats` times.
class ReportWriter {
 public:
  ReportWriter(Report& report, const runtime::BoundPlan& bound, std::span<const int64_t> parameters,
               int64_t repeats)
      : report_(report),
        bound_(bound),
        plan_(bound.plan()),
        parameters_(parameters),
        repeats_(repeats) {}

  void add_tensor(int position, const char* role) {
    const runtime::Tensor& tensor = plan_.tensors[position];
    report_.tensors.push_back({tensor.name, role, to_string(tensor.dtype),
                               sym::evaluate(tensor.sizes, parameters_), bytes_in(position),
                               tensor.alias ? plan_.tensors[tensor.alias->base].name : ""});
  }

  /// All but its inputs and outputs.
  void add(const Description& description) {
    for (int tensor = plan_.input_count + plan_.output_count; tensor < std::ssize(plan_.tensors);
         ++tensor) {
      add_tensor(tensor, "intermediate");
      report_.intermediate_bytes += bytes_in(tensor);
    }
    for (size_t step = 0; step < description.steps.size(); ++step) {
      std::visit([&](const auto& kind) { add_step(kind, bound_.steps()[step]); },
                 description.steps[step]);
    }
    for (const auto& [tensor, reason] : description.cuts) {
      report_.cuts.push_back({plan_.tensors[tensor].name, reason, bytes_in(tensor)});
    }
  }

 private:
  int64_t value(const sym::Expr& expr) const { return sym::evaluate(expr, parameters_); }

  int64_t bytes_in(int tensor) const {
    return value(sym::product(plan_.tensors[tensor].sizes)) * size_of(plan_.tensors[tensor].dtype);
  }

  StepReport& begin_step(std::string kind, std::string name, const runtime::Step& step) {
    StepReport& entry = report_.steps.emplace_back(StepReport{std::move(kind), std::move(name)});
    const auto first_start = step.input_count - std::ssize(step.held_starts);
    for (int k = 0; k < std::ssize(step.operands); ++k) {
      const std::optional<int> tensor = step.operands[k].tensor;
      if (!tensor || (k >= first_start && k < step.input_count)) continue;
      (k < first_start ? entry.inputs : entry.outputs).push_back(plan_.tensors[*tensor].name);
    }
    return entry;
  }

  void add_step(const Description::Kernel& kernel, const runtime::BoundStep& bound) {
    const runtime::Launch& launch = bound.launch();
    KernelReport entry{.name = strformat("kernel{}", report_.kernels.size()),
                       .scheduler = kernel.scheduler,
                       .accesses = kernel.accesses,
                       .bytes_moved = launch.bytes_moved,
                       .source = kernel.code->source()};
    entry.label = kernel.outline.label;
    kernel.code->describe(launch, entry);
    for (const Description::Loop& loop : kernel.loops) {
      entry.loops.push_back(loop.report);
      entry.loops.back().extent = value(loop.extent);
    }

    StepReport& step = begin_step("kernel", entry.name, bound.step());
    step.results = kernel.outline.results;
    step.result_nodes = kernel.outline.result_nodes;
    for (const Outline::Operator& op : kernel.outline.operators) {
      step.operators.push_back(op.report);
      step.operators.back().shape = sym::evaluate(op.shape, parameters_);
    }
    for (const auto& [position, bytes, reason] : kernel.copies) {
      report_.copies.push_back({step.outputs[position], std::string(reason), value(bytes)});
    }
    report_.bytes_moved += repeats_ * entry.bytes_moved;
    report_.kernels.push_back(std::move(entry));
  }

  void add_step(const Description::Collective& collective, const runtime::BoundStep& bound) {
    const auto number = std::ranges::count(report_.steps, "collective", &StepReport::kind);
    StepReport& step = begin_step("collective", strformat("collective{}", number), bound.step());
    step.detail =
        describe_collective(collective.operation, collective.dtype,
                            sym::evaluate(collective.shape, parameters_)) +
        (bound.step().held_starts.empty() ? "" : ", at a start that the host reads from a tensor");
    if (collective.waits_for_starts && !bound.step().held_starts.empty()) {
      report_.cuts.push_back(
          {step.name,
           "NCCL takes addresses from the host, which waits to read a start from a "
           "tensor; in a command buffer it runs between CUDA graphs"});
    }
    report_.bytes_moved += repeats_ * value(collective.bytes);
  }

  void add_step(const Description::Body& body, const runtime::BoundStep& bound) {
    // A loop has the name of its counter.
    const size_t entry = report_.steps.size();
    begin_step("loop", bound.body().plan().tensors[0].name, bound.step());
    ReportWriter writer(report_, bound.body(), parameters_, repeats_ * bound.count());
    writer.add_tensor(0, "counter");
    writer.add(*body.description);
    const size_t steps = report_.steps.size() - entry - 1;
    report_.steps[entry].detail =
        strformat("{} iteration{} of the next {} step{}", bound.count(),
                  bound.count() == 1 ? "" : "s", steps, steps == 1 ? "" : "s");
  }

  Report& report_;
  const runtime::BoundPlan& bound_;
  const runtime::Plan& plan_;
  std::span<const int64_t> parameters_;
  int64_t repeats_;
};

}  // namespace

Description::Collective Description::Collective::of(const graph::Graph& graph, graph::Value value,
                                                    const Target& target) {
  const graph::Node& node = graph[value];
  const graph::Node& operand = graph[node.operands[0]];
  return {*node.as<graph::Collective>(), node.dtype, operand.shape,
          bytes_of(operand) + bytes_of(node), !target.shares_host_memory};
}

std::vector<Description::Loop> loops_of(const schedule::Schedule& schedule) {
  std::vector<Description::Loop> loops;
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    for (const schedule::Axis& axis : schedule[stage].axes) {
      loops.push_back(
          {{to_string(axis.variable), 0, to_string(axis.extent), binding_name(axis), stage},
           axis.full_extent()});
    }
  }
  return loops;
}

std::vector<Description::Copy> copies_in(const segment::Piece& piece,
                                         const segment::Storage& storage) {
  const std::vector<bool> is_only_moved = find_only_moved(piece.graph);
  std::vector<Description::Copy> copies;
  for (int position = 0; position < std::ssize(piece.results); ++position) {
    const graph::Value value = piece.results[position].value;
    const auto* boundary = storage.graph[value].as<graph::Boundary>();
    std::string_view reason = boundary != nullptr ? boundary->reason : "";
    if (reason.empty() && storage.landings.contains(value)) continue;
    if (reason.empty()) reason = "it needs memory of its own, but no arithmetic";
    if (is_only_moved[piece.images.at(value).id]) {
      copies.push_back({position, bytes_of(storage.graph[value]), reason});
    }
  }
  return copies;
}

Report Description::report(const runtime::BoundPlan& bound,
                           std::span<const int64_t> parameters) const {
  const runtime::Plan& plan = bound.plan();
  Report report{.target = target, .compile_seconds = compile_seconds};
  ReportWriter writer(report, bound, parameters, 1);
  for (int tensor = 0; tensor < plan.input_count + plan.output_count; ++tensor) {
    writer.add_tensor(tensor, tensor < plan.input_count ? "input" : "output");
  }
  writer.add(*this);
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
        },
        [](const ComplexNumber& z) { return strformat("{}{:+}j", z.real, z.imag); });
    text += strformat("in{}: {}\n", position++, value);
  }
  return text;
}

std::string describe_launches(const runtime::BoundPlan& bound) {
  const runtime::Plan& plan = bound.plan();
  const auto name = [&](const runtime::Operand& operand) {
    return operand.tensor ? plan.tensors[*operand.tensor].name : "nothing";
  };
  const auto grid = [](const runtime::Grid& nest) { return bracketed(nest.extents); };
  std::string text;
  for (const runtime::BoundStep& each : bound.steps()) {
    const runtime::Step& step = each.step();
    const std::span<const runtime::Operand> operands = step.operands;
    const std::string tensors =
        strformat("reads [{}], writes [{}]", join(operands.first(step.input_count), ", ", name),
                  join(operands.subspan(step.input_count), ", ", name));
    text += match(
        step.action,
        [&](const runtime::KernelStep& kernel) {
          const runtime::Launch& launch = each.launch();
          return strformat("kernel{}: {}, integers {}, grids {}, scratch {} bytes\n", kernel.number,
                           tensors, bracketed(launch.integers), join(launch.grids, " ", grid),
                           launch.scratch_bytes);
        },
        [&](const runtime::CollectiveStep& collective) {
          return strformat("{}: {}, count {}\n", name_of(collective.kind), tensors, each.count());
        },
        [&](const runtime::LoopStep&) {
          return strformat("loop: {}, {} iterations of {{\n{}}}\n", tensors, each.count(),
                           describe_launches(each.body()));
        });
  }
  return text;
}

}  // namespace frit::compiler
