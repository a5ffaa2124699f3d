#include "compiler/program.h"

#include <utility>

#include "compiler/backends.h"
#include "compiler/call/host_scalars.h"
#include "compiler/collectives.h"
#include "compiler/compile.h"
#include "graph/effects.h"
#include "runtime/placement.h"
#include "support/fail.h"
#include "support/os/fork_delay.h"
#include "support/os/interrupt.h"

namespace frit::compiler {
namespace {

/// Far more than the layouts and special sizes that one graph meets in practice.
constexpr size_t kMostPlans = 64;

}  // namespace

/// A plan whose guards admit a call, and the call's parameters with those that the guards derive.
struct Program::Match {
  std::shared_ptr<const Compiled> compiled;
  std::vector<int64_t> parameters;
  /// What the ranks must agree on; empty if there is no collective.
  std::string collectives;

  std::shared_ptr<const runtime::BoundPlan> bind(runtime::Device& device) const {
    std::optional<runtime::Agreement> agreement;
    if (!collectives.empty()) agreement.emplace(communicator_for(device), collectives);
    return std::make_shared<const runtime::BoundPlan>(
        std::shared_ptr<const runtime::Plan>(compiled, &compiled->plan), parameters, device,
        std::move(agreement));
  }
};

Program::Program(graph::Graph graph, std::optional<schedule::Commands> commands, Options options)
    : graph_(std::move(graph)),
      commands_(std::move(commands)),
      options_(std::move(options)),
      communicates_(graph::communicates(graph_)),
      overlaps_(graph_),
      signatures_(graph_),
      has_varied_(graph_.symbol_count()) {}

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
    program = std::make_unique<Program>(with_kinds_swapped(graph_, positions), commands_, options_);
  }
  return *program;
}

runtime::Communicator* Program::others() const {
  return communicates_ ? &communicator_for(runtime::host()) : nullptr;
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
  std::optional<ForkDelay> delay(std::in_place);
  std::unique_lock lock(mutex_);
  for (const auto& [plan_variant, compiled] : plans_) {
    Match found{compiled, parameters, collectives};
    if (plan_variant == variant && compiled->plan.guards.admit(found.parameters)) return found;
  }

  std::vector<bool> has_varied = has_varied_;
  for (size_t symbol = 0; symbol < has_varied.size() && !first_seen_.empty(); ++symbol) {
    if (parameters[symbol] != first_seen_[symbol]) has_varied[symbol] = true;
  }
  // Another thread may compile the same plan meanwhile, which only costs time.
  const auto poll = [&] {
    if (!is_interrupt_check_due()) return;
    lock.unlock();
    delay.reset();
    check_interrupt();
    delay.emplace();
    lock.lock();
  };
  const Example example{.arguments = arguments,
                        .parameters = parameters,
                        .has_varied = has_varied,
                        .variant = variant,
                        .commands = commands_ ? &*commands_ : nullptr,
                        .purpose = purpose,
                        .poll = poll};
  Match found{std::make_shared<const Compiled>(compile(graph_, example, options_)), parameters,
              collectives};
  ensure(found.compiled->plan.guards.admit(found.parameters), "a plan admits its own example");

  // Only a valid call counts as having been seen.
  has_varied_ = std::move(has_varied);
  if (first_seen_.empty()) first_seen_ = parameters;
  if (plans_.size() == kMostPlans) plans_.pop_front();
  plans_.emplace_back(variant, found.compiled);
  return found;
}

}  // namespace frit::compiler
