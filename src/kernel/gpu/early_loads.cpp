#include "kernel/gpu/early_loads.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>

#include "kernel/ir/queries.h"
#include "target/target.h"

namespace frit::kernel {
namespace {

/// More would take registers that the arithmetic needs.
constexpr int kMostEarlyBytes = 128;

bool loads_unwritten_input(const Kernel& kernel, Id id) {
  const auto* load = kernel.as<Load>(id);
  if (load == nullptr) return false;
  const auto* buffer = kernel.as<BufferParameter>(load->address.buffer);
  return buffer != nullptr && buffer->slot < kernel.input_slots &&
         std::ranges::count(kernel.overwritten_slots, buffer->slot) == 0;
}

/// `run` has no control flow, and no instruction at which threads wait for one another.
void put_loads_first(const Kernel& kernel, std::span<Id> run) {
  // What needs a loaded value, a variable or an effect of this run stays behind.
  std::set<Id> late;
  std::set<Id> early;
  int bytes = 0;
  for (const Id id : run) {
    const auto& [type, operation] = kernel.instructions[id];
    const bool waits = std::ranges::any_of(operands_of(operation),
                                           [&](Id operand) { return late.contains(operand); });
    if (waits || !is_one_of<Constant, Parameter, BufferParameter, ThreadIndex, BlockIndex, Apply,
                            Quotient, LaneIndex, Splat, Shuffle, CombineLanes>(operation)) {
      late.insert(id);
    }
    if (waits || !loads_unwritten_input(kernel, id)) continue;
    bytes +=
        type.lanes * std::max(size_of(type.dtype), 4 / std::get<Load>(operation).address.width);
    if (bytes <= kMostEarlyBytes) early.insert(id);
  }
  for (const Id id : run | std::views::reverse) {
    if (!early.contains(id)) continue;
    for (const Id operand : operands_of(kernel.instructions[id].operation)) early.insert(operand);
  }
  std::ranges::stable_partition(run, [&](Id id) { return early.contains(id); });
}

void reorder(Kernel& kernel, Block& block) {
  auto first = block.begin();
  for (auto next = first; next != block.end(); ++next) {
    Operation& operation = kernel.instructions[*next].operation;
    if (auto* loop = std::get_if<For>(&operation)) reorder(kernel, loop->body);
    if (auto* branch = std::get_if<If>(&operation)) reorder(kernel, branch->body);
    if (!is_one_of<For, If, Barrier, Exchange>(operation)) continue;
    put_loads_first(kernel, {first, next});
    first = next + 1;
  }
  put_loads_first(kernel, {first, block.end()});
}

}  // namespace

void issue_loads_early(Kernel& kernel) {
  for (Nest& nest : kernel.nests) reorder(kernel, nest.body);
}

}  // namespace frit::kernel
