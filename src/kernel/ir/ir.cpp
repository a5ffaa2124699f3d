#include "kernel/ir/ir.h"

#include <initializer_list>

#include "support/match.h"

namespace frit::kernel {
namespace {

std::vector<Id> present(std::initializer_list<std::optional<Id>> ids) {
  std::vector<Id> result;
  for (const std::optional<Id>& id : ids) {
    if (id) result.push_back(*id);
  }
  return result;
}

}  // namespace

std::vector<Id> operands_of(const Operation& operation) {
  return match(
      operation, [](const Scratch& op) { return present({op.offset}); },
      [](const Apply& op) { return op.operands; },
      [](const MultiplyAdd& op) { return present({op.a, op.b, op.sum}); },
      [](const Quotient& op) { return present({op.dividend, op.divisor}); },
      [](const Splat& op) { return present({op.scalar}); },
      [](const Shuffle& op) { return op.sources; },
      [](const CombineLanes& op) { return present({op.vector}); },
      [](const Exchange& op) { return present({op.value}); },
      [](const Combine& op) {
        return present(
            {op.address.buffer, op.address.offset, op.address.lane_offsets, op.value, op.mask});
      },
      [](const Copy& op) {
        return present({op.from.buffer, op.from.offset, op.to.buffer, op.to.offset, op.mask});
      },
      [](const LoadMatrices& op) { return present({op.address.buffer, op.address.offset}); },
      [](const MultiplyMatrices& op) { return present({op.a, op.b, op.sums}); },
      [](const Load& op) {
        return present({op.address.buffer, op.address.offset, op.address.lane_offsets, op.mask});
      },
      [](const Store& op) {
        return present({op.address.buffer, op.address.offset, op.address.lane_offsets, op.value,
                        op.mask, op.streams_if});
      },
      [](const Prefetch& op) { return present({op.address.buffer, op.address.offset}); },
      [](const FailIf& op) { return present({op.condition, op.index, op.extent}); },
      [](const Variable& op) { return present({op.initial}); },
      [](const Read& op) { return present({op.variable}); },
      [](const Assign& op) { return present({op.variable, op.value}); },
      [](const For& op) { return present({op.begin, op.end}); },
      [](const If& op) { return present({op.condition}); },
      [](const auto& /*leaf*/) { return present({}); });
}

}  // namespace frit::kernel
