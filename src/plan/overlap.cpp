#include "plan/overlap.h"

#include <algorithm>
#include <vector>

namespace frit::plan {
namespace {

using runtime::CollectiveStep;
using runtime::Operand;
using runtime::Step;

/// More would gain little, and each keeps its source alive.
constexpr int kMostInFlight = 8;

/// The bytes of a collective's source or target.
sym::Expr length_of(const Step& step, int operand) {
  const CollectiveStep& collective = *step.as<CollectiveStep>();
  const CollectiveKind widening =
      operand == 0 ? CollectiveKind::ReduceScatter : CollectiveKind::AllGather;
  const bool has_blocks =
      collective.kind == widening || collective.kind == CollectiveKind::AllToAll;
  return collective.count * size_of(collective.dtype) *
         (has_blocks ? collective.foreign->size() : 1);
}

/// Whether that is certain: they are constants, or the distance is a multiple of the length.
bool is_at_least(const sym::Expr& distance, const sym::Expr& length) {
  if (length == 0) return true;
  const sym::Expr times = sym::floor_div(distance, length);
  return times.is_constant() && times.constant_term() >= 1;
}

/// For two operands in one tensor. Only a collective's extent in memory is known.
bool are_apart(const Step& first, int own, const Step& second, int other) {
  if (!second.is_foreign()) return false;
  const Operand& a = first.operands[own];
  const Operand& b = second.operands[other];
  if (!a.shifts.empty() || !b.shifts.empty()) return false;
  if (!first.held_starts.empty() || !second.held_starts.empty()) return false;
  return is_at_least(b.offset - a.offset, length_of(first, own)) ||
         is_at_least(a.offset - b.offset, length_of(second, other));
}

/// Whether one of them writes what the other uses. A loop may update its inputs.
bool conflicts(const Step& collective, const Step& later) {
  if (later.as<runtime::LoopStep>() != nullptr) return true;
  for (int own = 0; own < std::ssize(collective.operands); ++own) {
    for (int other = 0; other < std::ssize(later.operands); ++other) {
      const bool writes = own >= collective.input_count || other >= later.input_count;
      const std::optional<int>& tensor = collective.operands[own].tensor;
      if (writes && tensor && tensor == later.operands[other].tensor &&
          !are_apart(collective, own, later, other)) {
        return true;
      }
    }
  }
  return false;
}

/// Moves to the step at `end` any earlier release of the tensors of the step at `start`.
void keep_alive(std::vector<Step>& steps, size_t start, size_t end) {
  for (const Operand& operand : steps[start].operands) {
    for (size_t k = start; k < end && operand.tensor; ++k) {
      if (std::erase(steps[k].frees, *operand.tensor) != 0)
        steps[end].frees.push_back(*operand.tensor);
    }
  }
}

}  // namespace

void overlap_collectives(runtime::Plan& plan, bool inputs_overlap) {
  std::vector<Step>& steps = plan.steps;
  int started = 0;
  for (size_t start = 0; start < steps.size(); ++start) {
    if (!steps[start].is_foreign()) continue;
    ++started;
    size_t end = start + 1;
    for (int in_flight = 1; end < steps.size(); ++end) {
      in_flight += steps[end].is_foreign() ? 1 : 0;
      if (inputs_overlap || in_flight > kMostInFlight || conflicts(steps[start], steps[end])) break;
    }
    if (end < steps.size()) steps[end].awaited = started;
    // The end of the plan awaits the rest.
    keep_alive(steps, start, std::min(end, steps.size() - 1));
  }
}

}  // namespace frit::plan
