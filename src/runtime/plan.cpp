#include "runtime/plan.h"

#include <atomic>
#include <optional>
#include <utility>

#include "runtime/memory.h"
#include "support/inline_buffer.h"
#include "support/literal.h"
#include "symbolic/rewrite.h"

namespace frit::runtime {
namespace {

/// About ten microseconds, beside which passing an interpreter's lock is cheap.
constexpr int64_t kLongWork = 500'000;

std::atomic<int64_t> launches = 0;

uint64_t slot_for(const void* address) { return reinterpret_cast<uintptr_t>(address); }

}  // namespace

BoundPlan::BoundPlan(std::shared_ptr<const Plan> plan, std::span<const int64_t> parameters,
                     Device& device)
    : plan_(std::move(plan)), device_(device) {
  const auto value = [&](const sym::Expr& expr) { return sym::evaluate(expr, parameters); };
  const auto values = [&](const std::vector<sym::Expr>& exprs) {
    std::vector<int64_t> result;
    result.reserve(exprs.size());
    for (const sym::Expr& expr : exprs) result.push_back(value(expr));
    return result;
  };
  for (const Tensor& tensor : std::span(plan_->tensors).subspan(plan_->input_count)) {
    layouts_.push_back({tensor.dtype, values(tensor.sizes), values(tensor.strides)});
  }
  views_.resize(plan_->output_count);
  for (int output = 0; output < plan_->output_count; ++output) {
    if (const auto& alias = plan_->tensors[plan_->input_count + output].alias) {
      const bool is_of_input = alias->base < plan_->input_count;
      views_[output] = {is_of_input, alias->base - (is_of_input ? 0 : plan_->input_count),
                        value(alias->offset), layouts_[output]};
    }
  }
  for (const Step& step : plan_->steps) {
    Launch launch{values(step.launch.integers),
                  {},
                  value(step.launch.scratch_bytes),
                  value(step.launch.bytes_moved)};
    launch.outgrows_cache = launch.bytes_moved >= step.launch.cache_bytes;
    for (const SymbolicLaunch::Grid& grid : step.launch.grids) {
      launch.grids.push_back({values(grid.extents), value(grid.work), value(grid.shared_bytes)});
      is_long_ |= device.id().is_cpu() && launch.grids.back().work >= kLongWork;
    }
    launches_.push_back(std::move(launch));
  }
}

void BoundPlan::run(std::span<const Argument> arguments, OutputAllocator& outputs,
                    Stream stream) const {
  device_.raise_failure();
  const Queue queue{device_, stream, outputs};
  const InlineBuffer<uint64_t> slots(plan_->tensors.size());
  for (int input = 0; input < plan_->input_count; ++input) {
    const auto* array = std::get_if<ArrayView>(&arguments[input]);
    slots[input] =
        array != nullptr
            ? slot_for(array->data)
            : Literal::of(std::get<Number>(arguments[input]), plan_->tensors[input].dtype).bits;
  }
  for (int output = 0; output < plan_->output_count; ++output) {
    if (const std::optional<OutputView>& view = views_[output]) {
      outputs.view(*view);
      continue;
    }
    void* data = queue.allocate_output(layouts_[output]);
    if (is_long_) prefer_huge_pages(data, layouts_[output].byte_count());
    slots[plan_->input_count + output] = slot_for(data);
  }
  std::optional<LongWork> long_work;
  if (is_long_) long_work.emplace(outputs);
  run_steps(slots.span(), queue);
}

void BoundPlan::run_steps(std::span<uint64_t> slots, const Queue& queue) const {
  const int first_intermediate = plan_->input_count + plan_->output_count;
  std::vector<Temporary> intermediates(plan_->tensors.size() - first_intermediate);
  for (size_t number = 0; number < plan_->steps.size(); ++number) {
    const Step& step = plan_->steps[number];
    const InlineBuffer<uint64_t> inputs(step.inputs.size());
    const InlineBuffer<uint64_t> outputs(step.outputs.size());
    for (size_t k = 0; k < step.inputs.size(); ++k) inputs[k] = slots[step.inputs[k]];
    for (size_t k = 0; k < step.outputs.size(); ++k) {
      const int tensor = step.outputs[k];
      if (tensor >= first_intermediate && !intermediates[tensor - first_intermediate]) {
        Temporary& memory = intermediates[tensor - first_intermediate];
        memory = queue.allocate_temporary(layout(tensor).byte_count());
        slots[tensor] = slot_for(memory.get());
      }
      outputs[k] = slots[tensor];
    }
    launches.fetch_add(1, std::memory_order_relaxed);
    queue.caller.begin_kernel(static_cast<int>(number), step.label);
    step.kernel->run(inputs.span(), outputs.span(), launches_[number], queue);
    queue.caller.end_kernel();
    for (const int tensor : step.frees) intermediates[tensor - first_intermediate].reset();
  }
}

int64_t launch_count() { return launches.load(std::memory_order_relaxed); }

}  // namespace frit::runtime
