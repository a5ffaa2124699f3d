#include "runtime/step.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "runtime/plan.h"
#include "support/match.h"
#include "support/starts.h"
#include "symbolic/rewrite.h"

namespace frit::runtime {
namespace {

std::atomic<int64_t> launches = 0;

Launch bind_launch(const SymbolicLaunch& symbolic, std::span<const int64_t> parameters) {
  const auto value = [&](const sym::Expr& expr) { return sym::evaluate(expr, parameters); };
  Launch launch{.integers = sym::evaluate(symbolic.integers, parameters),
                .scratch_bytes = value(symbolic.scratch_bytes),
                .bytes_moved = value(symbolic.bytes_moved)};
  launch.outgrows_cache = launch.bytes_moved >= symbolic.cache_bytes;
  for (const SymbolicLaunch::Grid& grid : symbolic.grids) {
    launch.grids.push_back(
        {sym::evaluate(grid.extents, parameters), value(grid.work), value(grid.shared_bytes)});
    if (!grid.extents.empty()) launch.divisible_work += launch.grids.back().work;
  }
  return launch;
}

template <typename Integer>
int64_t read_start(uint64_t address, const Queue& queue) {
  Integer start = 0;
  queue.device.copy_to_host(&start, std::bit_cast<const void*>(address), sizeof(start),
                            queue.stream);
  return start;
}

}  // namespace

InFlight::~InFlight() {
  while (ended_ < waits_.size()) {
    try {
      await_all();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the call already has an error to raise.
    }
  }
}

void InFlight::await(size_t count) {
  while (ended_ < count) std::exchange(waits_[ended_++], nullptr)();
}

BoundStep::BoundStep(const Step& step, std::span<const int64_t> parameters, Device& device)
    : step_(&step),
      reads_starts_on_host_(!step.held_starts.empty() &&
                            (device.id().is_cpu() || step.as<KernelStep>() == nullptr)) {
  const auto value = [&](const sym::Expr& expr) { return sym::evaluate(expr, parameters); };
  const auto bind = [&](const Shift& shift) {
    return BoundShift{shift.start, value(shift.last), value(shift.stride)};
  };
  operands_.reserve(step.operands.size());
  for (const Operand& operand : step.operands) {
    operands_.push_back({operand.tensor.value_or(-1), value(operand.offset)});
    for (const Shift& shift : operand.shifts) operands_.back().shifts.push_back(bind(shift));
  }
  for (const HeldStart& held : step.held_starts) held_starts_.push_back(bind(held.shift));
  match(
      step.action,
      [&](const KernelStep& kernel) { launch_ = bind_launch(kernel.launch, parameters); },
      [&](const CollectiveStep& collective) { count_ = value(collective.count); },
      [&](const LoopStep& loop) {
        count_ = value(loop.count);
        body_ = std::make_shared<const BoundPlan>(loop.body, parameters, device);
      });
}

int64_t BoundStep::BoundShift::bytes(int64_t value) const {
  return std::clamp<int64_t>(value, 0, last) * stride;
}

uint64_t BoundStep::address(int operand, std::span<const uint64_t> slots,
                            std::span<const int64_t> integers) const {
  const BoundOperand& bound = operands_[operand];
  if (bound.tensor < 0) return 0;
  uint64_t result = slots[bound.tensor] + bound.offset;
  for (const BoundShift& shift : bound.shifts) result += shift.bytes(integers[shift.start]);
  return result;
}

void BoundStep::follow_held_starts(std::span<uint64_t> addresses, const Queue& queue) const {
  for (size_t k = 0; k < held_starts_.size(); ++k) {
    const HeldStart& held = step_->held_starts[k];
    const uint64_t place = addresses[held.shift.start];
    const int64_t start = held.dtype == DType::Int32 ? read_start<int32_t>(place, queue)
                                                     : read_start<int64_t>(place, queue);
    if (!held.clamps) require_start(kAnyDynamicSlice, start, held_starts_[k].last);
    addresses[held.operand] += held_starts_[k].bytes(start);
  }
}

void BoundStep::run(std::span<uint64_t> addresses, const Queue& queue,
                    Communicator* communicator) const {
  const auto* kernel = step_->as<KernelStep>();
  if (reads_starts_on_host_) {
    // Callers take an error in a collective on the CPU to be one that every rank has.
    const bool others_wait = kernel == nullptr && queue.device.id().is_cpu();
    before_meeting(others_wait ? communicator : nullptr,
                   [&] { follow_held_starts(addresses, queue); });
  }
  if (kernel != nullptr) {
    count_launches(1);
    queue.caller.begin_kernel(kernel->number, kernel->label);
    kernel->kernel->run(addresses.first(step_->input_count), addresses.subspan(step_->input_count),
                        launch_, queue);
    queue.caller.end_kernel();
    return;
  }
  communicator->run(transfer(addresses), step_->as<CollectiveStep>()->groups, queue);
}

ForeignCollective::Wait BoundStep::start(std::span<uint64_t> addresses, const Queue& queue) const {
  follow_held_starts(addresses, queue);
  return step_->as<CollectiveStep>()->foreign->start(transfer(addresses), queue.device.id());
}

Transfer BoundStep::transfer(std::span<const uint64_t> addresses) const {
  const auto& collective = std::get<CollectiveStep>(step_->action);
  return {.kind = collective.kind,
          .reduction = collective.reduction,
          .dtype = collective.dtype,
          .count = count_,
          .source = std::bit_cast<const std::byte*>(addresses.front()),
          .target = std::bit_cast<std::byte*>(addresses.back())};
}

void count_launches(int64_t count) { launches.fetch_add(count, std::memory_order_relaxed); }

int64_t launch_count() { return launches.load(std::memory_order_relaxed); }

}  // namespace frit::runtime
