#include "runtime/plan.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "runtime/memory.h"
#include "support/fail.h"
#include "support/hash.h"
#include "support/inline_buffer.h"
#include "support/literal.h"
#include "support/match.h"
#include "support/os/interrupt.h"
#include "support/starts.h"
#include "support/transformed.h"
#include "symbolic/rewrite.h"

namespace frit::runtime {
namespace {

/// About ten microseconds, beside which passing an interpreter's lock is cheap.
constexpr int64_t kLongWork = 500'000;
/// With so many iterations, a loop's launches alone take that long.
constexpr int64_t kLongLoop = 64;

constexpr int64_t kFewestLaunchesForTeam = 3;

uint64_t slot_for(const void* address) { return reinterpret_cast<uintptr_t>(address); }

}  // namespace

Agreement::Agreement(Communicator& ranks, std::string text, std::vector<Groups> partitions)
    : communicator(&ranks), collectives(std::move(text)), partitions(std::move(partitions)) {
  for (const char c : collectives) hash = hash_combine(hash, c);
}

void Agreement::reach(uint64_t variant, const std::function<std::string()>& describe) const {
  communicator->agree(hash_combine(hash, variant),
                      [&] { return describe ? describe() : collectives; });
  for (const Groups& groups : partitions) communicator->connect(groups);
}

BoundPlan::BoundPlan(std::shared_ptr<const Plan> plan, std::span<const int64_t> parameters,
                     Device& device, std::optional<Agreement> agreement)
    : plan_(std::move(plan)), device_(device), agreement_(std::move(agreement)) {
  for (const Tensor& tensor : std::span(plan_->tensors).subspan(plan_->input_count)) {
    layouts_.push_back({tensor.dtype, sym::evaluate(tensor.sizes, parameters),
                        sym::evaluate(tensor.strides, parameters)});
  }
  views_.resize(plan_->output_count);
  for (int output = 0; output < plan_->output_count; ++output) {
    if (const auto& alias = plan_->tensors[plan_->input_count + output].alias) {
      const bool is_of_input = alias->base < plan_->input_count;
      views_[output] = {is_of_input, alias->base - (is_of_input ? 0 : plan_->input_count),
                        sym::evaluate(alias->offset, parameters), layouts_[output]};
    }
  }
  for (const HostInteger& integer : plan_->integers) {
    const auto* size = std::get_if<HostInteger::Size>(&integer.source);
    sizes_.push_back(size != nullptr ? sym::evaluate(size->value, parameters) : 0);
  }
  int64_t threaded_launches = 0;
  steps_.reserve(plan_->steps.size());
  for (const Step& step : plan_->steps) {
    const BoundStep& bound = steps_.emplace_back(step, parameters, device);
    const auto* action = step.as<KernelStep>();
    if (action != nullptr && action->kernel && action->kernel->wakes_threads(bound.launch())) {
      ++threaded_launches;
      if (threaded_launches == kFewestLaunchesForTeam) threaded_ = action->kernel.get();
    }
    for (const Grid& grid : bound.launch().grids) is_long_ |= grid.work >= kLongWork;
    if (step.as<CollectiveStep>() != nullptr) ++collective_count_;
    if (step.as<LoopStep>() != nullptr) {
      is_long_ |= bound.body().is_long_ || bound.count() >= kLongLoop;
      collective_count_ += bound.count() * bound.body().collective_count_;
    }
  }
  // Idle threads would spin on the cores that a library needs for its collectives.
  if (collective_count_ > 0) threaded_ = nullptr;
  is_long_ &= device.id().is_cpu();
  place_intermediates();
}

void BoundPlan::place_intermediates() {
  const int first = plan_->input_count + plan_->output_count;
  const std::vector<int64_t> sizes =
      transformed(std::span(layouts_).subspan(plan_->output_count),
                  [](const Layout& each) -> int64_t { return each.byte_count(); });
  // A GPU's own allocations let its tools find a kernel that overruns one.
  if (device_.id().is_cpu()) arena_ = lay_out_arena(plan_->steps, sizes, first);
  arena_.offsets.resize(sizes.size());
  std::vector<bool> is_allocated(sizes.size());
  for (size_t step = 0; step < plan_->steps.size(); ++step) {
    for (const Operand& operand : plan_->steps[step].operands) {
      const int k = operand.tensor.value_or(-1) - first;
      if (k < 0 || arena_.offsets[k] || is_allocated[k]) continue;
      is_allocated[k] = true;
      allocations_.push_back({first + k, step});
    }
    for (const int tensor : plan_->steps[step].frees) {
      if (is_allocated[tensor - first]) releases_.push_back({tensor, step});
    }
  }
}

void BoundPlan::run(std::span<const Argument> arguments, OutputAllocator& outputs,
                    Stream stream) const {
  const Queue queue{device_, stream, outputs};
  const InlineBuffer<uint64_t> slots(plan_->tensors.size());
  if (agreement_) {
    run_with_others(*agreement_, arguments, slots.span(), queue);
    return;
  }
  fill_slots(arguments, slots.span(), queue);
  std::optional<LongWork> long_work;
  if (is_long_) long_work.emplace(outputs);
  const auto run_steps = [&] {
    walk(slots.span(), queue, [&](const BoundStep& step, std::span<uint64_t> addresses) {
      step.run(addresses, queue, nullptr);
    });
  };
  if (threaded_ != nullptr) {
    threaded_->keeping_threads(run_steps);
  } else {
    run_steps();
  }
}

void BoundPlan::run_with_others(const Agreement& agreement, std::span<const Argument> arguments,
                                std::span<uint64_t> slots, const Queue& queue) const {
  Communicator& ranks = *agreement.communicator;
  before_meeting(&ranks, [&] { fill_slots(arguments, slots, queue); });
  const LongWork waiting(queue.caller);
  agreement.reach();

  int64_t collectives_ahead = collective_count_;
  bool is_in_collective = false;
  try {
    walk(slots, queue, [&](const BoundStep& step, std::span<uint64_t> addresses) {
      is_in_collective = step.step().as<CollectiveStep>() != nullptr;
      step.run(addresses, queue, &ranks);
      if (std::exchange(is_in_collective, false)) --collectives_ahead;
    });
  } catch (const std::exception& error) {
    // An error within a collective on the CPU is one that every rank has.
    const bool is_shared = is_in_collective && device_.id().is_cpu();
    if (collectives_ahead > 0 && !is_shared) ranks.abandon(error.what());
    throw;
  }
}

void BoundPlan::fill_slots(std::span<const Argument> arguments, std::span<uint64_t> slots,
                           const Queue& queue) const {
  for (int input = 0; input < plan_->input_count; ++input) {
    const auto* array = std::get_if<ArrayView>(&arguments[input]);
    slots[input] =
        array != nullptr
            ? slot_for(array->data)
            : Literal::of(std::get<Number>(arguments[input]), plan_->tensors[input].dtype).bits;
  }
  for (int output = 0; output < plan_->output_count; ++output) {
    if (const std::optional<OutputView>& view = views_[output]) {
      queue.caller.view(*view);
      continue;
    }
    void* data = queue.allocate_output(layouts_[output]);
    if (is_long_) prefer_huge_pages(data, layouts_[output].byte_count());
    slots[plan_->input_count + output] = slot_for(data);
  }
}

void BoundPlan::work_out_integers(std::span<const uint64_t> slots,
                                  std::span<int64_t> integers) const {
  for (size_t k = 0; k < integers.size(); ++k) {
    const auto& [source, dtype] = plan_->integers[k];
    const int64_t wide = match(
        source,
        [&](const HostInteger::Input& input) {
          return static_cast<int64_t>(slots[input.position]);
        },
        [&](const HostInteger::Size&) { return sizes_[k]; },
        [&](const HostInteger::Formula& formula) {
          const auto [a, b, c] = formula.operands;
          return formula.apply(integers[a], integers[b], integers[c]);
        });
    integers[k] = dtype == DType::Bool    ? static_cast<int64_t>(wide != 0)
                  : dtype == DType::Int32 ? static_cast<int32_t>(wide)
                                          : wide;
  }
}

void BoundPlan::walk(std::span<uint64_t> slots, const Queue& queue, const Act& act) const {
  const InlineBuffer<int64_t> integers(plan_->integers.size());
  work_out_integers(slots, integers.span());
  for (const HostCheck& check : plan_->checks) {
    if (integers[check.condition] == 0) fail("{}", check.message);
  }
  for (const auto [start, last] : plan_->start_checks) {
    require_start(kAnyDynamicSlice, integers[start], integers[last]);
  }

  const int first = plan_->input_count + plan_->output_count;
  const Temporary arena = arena_.bytes > 0 ? queue.allocate_temporary(arena_.bytes) : nullptr;
  for (size_t k = 0; k < arena_.offsets.size(); ++k)
    slots[first + k] = slot_for(arena.get()) + arena_.offsets[k].value_or(0);
  std::vector<Temporary> memory(allocations_.empty() ? 0 : arena_.offsets.size());
  InFlight in_flight;
  auto allocation = allocations_.begin();
  auto release = releases_.begin();
  for (size_t step = 0; step < steps_.size(); ++step) {
    for (; allocation != allocations_.end() && allocation->step == step; ++allocation) {
      const int tensor = allocation->tensor;
      memory[tensor - first] = queue.allocate_temporary(layout(tensor).byte_count());
      slots[tensor] = slot_for(memory[tensor - first].get());
    }
    const BoundStep& bound = steps_[step];
    const InlineBuffer<uint64_t> addresses(bound.operand_count());
    for (int k = 0; k < bound.operand_count(); ++k)
      addresses[k] = bound.address(k, slots, integers.span());
    in_flight.await(bound.step().awaited);
    if (bound.is_loop()) {
      walk_loop(bound, addresses.span(), queue, act);
    } else if (bound.is_foreign()) {
      in_flight.add(bound.start(addresses.span(), queue));
    } else {
      act(bound, addresses.span());
    }
    if (step + 1 == steps_.size()) in_flight.await_all();
    for (; release != releases_.end() && release->step == step; ++release)
      memory[release->tensor - first].reset();
  }
}

void BoundPlan::walk_loop(const BoundStep& loop, std::span<const uint64_t> addresses,
                          const Queue& queue, const Act& act) {
  const Plan& body = loop.body().plan();
  const std::vector<int>& next_inputs = std::get<LoopStep>(loop.step().action).next_inputs;
  const std::span<const uint64_t> buffers = addresses.subspan(loop.step().input_count);
  const InlineBuffer<uint64_t> slots(body.tensors.size());
  std::ranges::copy(addresses.first(loop.step().input_count), slots.span().begin() + 1);
  const std::span<uint64_t> outputs = slots.span().subspan(body.input_count, body.output_count);
  for (int64_t iteration = 0; iteration < loop.count(); ++iteration) {
    poll_interrupt();
    slots[0] = iteration;
    // The last iteration writes the result, and the one before it the spare.
    const int64_t parity = (loop.count() - 1 - iteration) % 2;
    for (size_t k = 0; k < outputs.size(); ++k) outputs[k] = buffers[2 * k + parity];
    loop.body().walk(slots.span(), queue, act);
    for (size_t k = 0; k < outputs.size(); ++k) slots[next_inputs[k]] = outputs[k];
  }
}

}  // namespace frit::runtime
