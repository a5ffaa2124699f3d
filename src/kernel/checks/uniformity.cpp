#include "kernel/checks/uniformity.h"

#include <algorithm>
#include <bit>

#include "kernel/ir/queries.h"
#include "support/match.h"

namespace frit::kernel {
namespace {

using graph::Op;

constexpr int kAllBits = 64;

int zeros_of(int64_t value) { return std::countr_zero(static_cast<uint64_t>(value)); }

bool is_power_of_two(int64_t value) {
  return value > 0 && std::has_single_bit(static_cast<uint64_t>(value));
}

}  // namespace

Uniformity::Uniformity(const Kernel& kernel, const Nest& nest, int team)
    : kernel_(kernel), team_(team), bits_(kernel.instructions.size()) {
  walk(kernel, nest.body, [&](Id id) { bits_[id] = follow(id); });
}

bool Uniformity::stays_together(Id branch_or_loop) const {
  const Operation& operation = kernel_.instructions[branch_or_loop].operation;
  if (const auto* branch = std::get_if<If>(&operation)) return is_uniform(branch->condition);
  return cannot_tell_apart(bits_[std::get<For>(operation).end], bits_[branch_or_loop]);
}

/// Whether `bound` is the same in every thread, and zero wherever `value` differs.
bool Uniformity::cannot_tell_apart(Bits bound, Bits value) {
  return bound.differing == 0 && bound.zero >= value.differing;
}

Uniformity::Bits Uniformity::add(Bits a, Bits b) {
  const bool carries = !cannot_tell_apart(a, b) && !cannot_tell_apart(b, a);
  return {carries ? kAllBits : std::max(a.differing, b.differing), std::min(a.zero, b.zero)};
}

Uniformity::Bits Uniformity::divide(Bits dividend, int64_t divisor) {
  const int shift = zeros_of(divisor);
  if (dividend.differing <= shift) return {};
  const bool is_shifted = is_power_of_two(divisor) && dividend.differing < kAllBits;
  return {is_shifted ? dividend.differing - shift : kAllBits};
}

Uniformity::Bits Uniformity::mix_operands(Id id) const {
  const std::vector<Id> operands = operands_of(kernel_.instructions[id].operation);
  return {std::ranges::all_of(operands, [&](Id x) { return is_uniform(x); }) ? 0 : kAllBits};
}

Uniformity::Bits Uniformity::follow(Id id) const {
  if (const auto known = integer_of(kernel_, id)) return {0, zeros_of(*known)};
  return match(
      kernel_.instructions[id].operation,
      [&](const ThreadIndex&) {
        return Bits{static_cast<int>(std::bit_width(static_cast<unsigned>(team_ - 1)))};
      },
      [&](const For& op) { return add(bits_[op.begin], {0, zeros_of(op.step)}); },
      [&](const Quotient& op) {
        const auto divisor = integer_of(kernel_, op.divisor);
        return divisor ? divide(bits_[op.dividend], *divisor) : mix_operands(id);
      },
      [&](const Exchange& op) {
        if (op.partner == Exchange::Partner::Fixed && op.team >= team_) return Bits{};
        return op.team <= team_ ? mix_operands(id) : Bits{kAllBits};
      },
      [](const Read&) { return Bits{kAllBits}; }, [&](const Apply& op) { return follow(id, op); },
      [&](const auto&) { return mix_operands(id); });
}

Uniformity::Bits Uniformity::follow(Id id, const Apply& apply) const {
  const Id first = apply.operands.front();
  const Id last = apply.operands.back();
  if (!is_integer(kernel_.instructions[last].type.dtype)) return mix_operands(id);
  const Bits a = bits_[first];
  const Bits b = bits_[last];
  const std::optional<int64_t> constant_b = integer_of(kernel_, last);
  // For the operators that commute.
  const std::optional<int64_t> constant = constant_b ? constant_b : integer_of(kernel_, first);
  const int differing = std::max(a.differing, b.differing);

  switch (apply.op) {
    case Op::Cast: return is_integer(kernel_.instructions[id].type.dtype) ? a : mix_operands(id);
    case Op::Add: return add(a, b);
    case Op::Sub: return b.differing == 0 ? add(a, b) : mix_operands(id);
    case Op::Mul: {
      const bool is_shift = differing > 0 && constant && is_power_of_two(*constant);
      return {is_shift ? std::min(differing + zeros_of(*constant), kAllBits)
                       : mix_operands(id).differing,
              std::min(a.zero + b.zero, kAllBits)};
    }
    case Op::ShiftRight:
      if (!constant_b || *constant_b < 0 || *constant_b >= kAllBits - 1) break;
      return divide(a, int64_t{1} << *constant_b);
    case Op::And: {
      const uint64_t low = differing == kAllBits ? ~uint64_t{0} : (uint64_t{1} << differing) - 1;
      return {static_cast<int>(std::bit_width(low & static_cast<uint64_t>(constant.value_or(-1)))),
              std::max(a.zero, b.zero)};
    }
    case Op::Lt: return cannot_tell_apart(b, a) ? Bits{} : mix_operands(id);
    case Op::Le: return cannot_tell_apart(a, b) ? Bits{} : mix_operands(id);
    default: break;
  }
  return mix_operands(id);
}

}  // namespace frit::kernel
