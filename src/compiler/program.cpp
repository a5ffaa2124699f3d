#include "compiler/program.h"

#include <utility>

#include "compiler/backends.h"
#include "compiler/call/host_scalars.h"
#include "compiler/collectives.h"
#include "graph/effects.h"
#include "runtime/placement.h"
#include "support/fail.h"
#include "support/os/fork_delay.h"

namespace frit::compiler {

/// A plan whose guards admit a call, and the call's parameters with those that the guards derive.
struct Program::Match {
  std::shared_ptr<const Compiled> compiled;
  std::vector<int64_t> parameters;
  /// What the ranks must agree on.
  std::string collectives;
  std::vector<Groups> partitions;

  std::shared_ptr<const runtime::BoundPlan> bind(runtime::Device& device) const {
    std::optional<runtime::Agreement> agreement;
    if (!partitions.empty()) agreement.emplace(communicator_for(device), collectives, partitions);
    return std::make_shared<const runtime::BoundPlan>(
        std::shared_ptr<const runtime::Plan>(compiled, &compiled->plan), parameters, device,
        std::move(agreement));
  }
};

Program::Program(graph::Graph graph, std::optional<schedule::Commands> commands, Options options,
                 std::string graph_key)
    : plans_(std::make_shared<Plans>(std::move(graph), std::move(commands), std::move(options),
                                     std::move(graph_key))),
      partitions_(graph::partitions_in(graph_)),
      overlaps_(graph_),
      signatures_(graph_) {}

void Program::run(std::span<const Argument> arguments, OutputAllocator& outputs,
                  std::optional<Device> requested, Stream stream) const {
  const Call call{arguments, requested, overlaps_.found_in(arguments)};
  options_.dump(Dump::FusionArgs, [&] { return describe_arguments(arguments); });
  std::shared_ptr<const runtime::BoundPlan> plan = signatures_.find(call);
  if (!plan) {
    Device device;
    std::vector<int> scalars;
    runtime::before_meeting(others(), [&] {
      device = runtime::device_of(arguments, requested);
      scalars = find_host_scalars(graph_, arguments, device);
      if (scalars.empty()) plan = bind_anew(call, device, outputs);
    });
    if (!plan) {
      with_swapped(scalars).run(with_numbers(arguments, scalars), outputs, device, stream);
      return;
    }
  }
  if (call.inputs_overlap) {
    // A signature has no addresses, so no plan can vouch for this.
    runtime::before_meeting(others(), [&] { overlaps_.check_targets_apart(arguments); });
  }
  options_.dump(Dump::KernelArgs, [&] { return describe_launches(*plan); });
  plan->run(arguments, outputs, stream);
}

Report Program::explain(std::span<const Argument> arguments, std::string_view target,
                        std::optional<Device> requested) const {
  const Device device = runtime::device_of(arguments, requested);
  if (const std::vector<int> scalars = find_host_scalars(graph_, arguments, device);
      !scalars.empty()) {
    return with_swapped(scalars).explain(with_numbers(arguments, scalars), target, device);
  }
  const Match found =
      match(arguments, backend_to_explain(target, device, options_), backend::Purpose::Report);
  return found.compiled->description.report(*found.bind(runtime::host()), found.parameters);
}

std::shared_ptr<const runtime::BoundPlan> Program::bind_for_capture(
    std::span<const Argument> arguments, OutputAllocator& caller, std::optional<Device> requested,
    std::optional<int> held) const {
  if (held)
    return with_swapped({*held}).bind_for_capture(arguments, caller, requested, std::nullopt);
  const Device device = runtime::device_of(arguments, requested);
  for (const int position : find_host_scalars(graph_, arguments, device)) {
    fail("capture: input {} is on cpu, so a graph would fix its value; move it to {}", position,
         device);
  }
  std::shared_ptr<const runtime::BoundPlan> plan =
      bind_anew({arguments, requested, overlaps_.found_in(arguments)}, device, caller);
  overlaps_.check_targets_apart(arguments);
  return plan;
}

const Program& Program::with_swapped(const std::vector<int>& positions) const {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Program>& program = swapped_[positions];
  if (!program) {
    program = std::make_unique<Program>(with_kinds_swapped(graph_, positions), plans_->commands,
                                        options_);
  }
  return *program;
}

runtime::Communicator* Program::others() const {
  return partitions_.empty() ? nullptr : &communicator_for(runtime::host());
}

std::shared_ptr<const runtime::BoundPlan> Program::bind_anew(const Call& call, Device device,
                                                             OutputAllocator& caller) const {
  const runtime::LongWork may_compile(caller);
  std::shared_ptr<const runtime::BoundPlan> plan =
      match(call.arguments, backend_to_run_on(device, options_), backend::Purpose::Run)
          .bind(find_device(device));
  // It may free plans, and their machine code, under the cache's lock.
  const ForkDelay delay;
  signatures_.insert(call, plan);
  return plan;
}

Program::Match Program::match(std::span<const Argument> arguments, const backend::Backend& backend,
                              backend::Purpose purpose) const {
  const std::vector<int64_t> parameters = parameters_of(graph_, arguments);
  overlaps_.check_targets(arguments);
  const std::string collectives = graph::describe_collectives(graph_, parameters);
  const Variant variant = Variant::of(backend, arguments, overlaps_.found_in(arguments));
  auto [compiled, derived] = plans_->match(arguments, parameters, variant, purpose);
  return {std::move(compiled), std::move(derived), collectives, partitions_};
}

}  // namespace frit::compiler
