#include "kernel/lower/indices.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "support/fail.h"
#include "symbolic/alignment.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::kernel {

using graph::Op;
using sym::Expr;

Expr Lanes::in_first(const Expr& expr) const {
  return variable && first != *variable ? sym::Substitution(*variable, first)(expr) : expr;
}

Mask Lanes::guarded(Builder& builder, Mask mask) const {
  for (const Guard& guard : guards) mask = builder.intersect(mask, guard.is_inside);
  return mask;
}

Mask Lanes::inside(Builder& builder) const {
  return builder.intersect(guarded(builder, {}), active);
}

Id Indices::per_lane(const Expr& expr, const Lanes& lanes, const sym::Scope& scope) {
  if (!lanes.change(expr)) return scalar(lanes.in_first(expr), scope);
  if (const auto line = sym::as_linear(expr, *lanes.variable)) {
    return builder_.index(Op::Add, scalar(lanes.in_first(expr), scope),
                          ramp(line->slope, lanes.count, scope));
  }
  return lower(expr, lanes, scope);
}

Id Indices::test(const Expr& expr, const Lanes& lanes, const sym::Scope& scope) {
  const Id value = lanes_agree(expr, lanes, scope) ? scalar(lanes.in_first(expr), scope)
                                                   : per_lane(expr, lanes, scope);
  return builder_.apply(Op::Le, DType::Bool, {builder_.integer(0), value});
}

// Where vectors start at multiples of their length, a boundary at such a multiple splits none.
bool Indices::lanes_agree(const Expr& test, const Lanes& lanes, const sym::Scope& scope) const {
  if (!target_.aligns_vectors || !lanes.change(test)) return false;
  const std::optional<sym::Linear> line = sym::as_linear(test, *lanes.variable);
  if (!line || (line->slope != 1 && line->slope != -1)) return false;
  const Expr distance = lanes.in_first(test) + (line->slope == 1 ? 0 : 1);
  return sym::alignment_of(distance, lanes.count, scope.assumptions()) == lanes.count;
}

Id Indices::ramp(const Expr& slope, int lanes, const sym::Scope& scope) {
  const Id numbers = builder_.add({builder_.index_dtype(), lanes}, LaneIndex{});
  return builder_.index(Op::Mul, numbers, scalar(slope, scope));
}

Id Indices::lower(const Expr& expr, const Lanes& lanes, const sym::Scope& scope) {
  // Summing from the outermost loop inwards lets each partial sum leave the loops inside it. The
  // constant comes last, so that neighbouring accesses share the rest.
  std::vector<sym::Summand> parts = sym::summands(expr - expr.constant_term());
  std::ranges::stable_sort(
      parts, {}, [&](const sym::Summand& part) { return scope.innermost_loop(part.varying); });
  if (expr.constant_term() != 0 || parts.empty()) parts.push_back({1, expr.constant_term()});

  std::optional<Id> sum;
  const auto combine = [&](Op op, std::optional<Id>& total, Id next) {
    total = total ? builder_.index(op, *total, next) : next;
  };
  for (const auto& [varying, coefficient] : parts) {
    std::optional<Id> product;
    if (coefficient != 1 || varying == 1) product = invariant(coefficient, builder_.index_dtype());
    for (const sym::Term& term : varying.terms()) {
      for (const sym::Atom& atom : term.factors)
        combine(Op::Mul, product, lower(atom, lanes, scope));
    }
    combine(Op::Add, sum, product.value());
  }
  return sum.value();
}

Id Indices::lower(const sym::Atom& atom, const Lanes& lanes, const sym::Scope& scope) {
  if (atom.is_symbol()) {
    return lanes.variable == atom.symbol() ? per_lane(atom, lanes, scope)
                                           : variables_.at(atom.symbol());
  }
  const Expr& a = atom.operands()[0];
  const Expr& b = atom.operands()[1];
  const auto value = [&](const Expr& operand) { return per_lane(operand, lanes, scope); };
  switch (atom.kind()) {
    case sym::Atom::Kind::Div: return quotient(a, b, lanes, scope);
    case sym::Atom::Kind::Mod: {
      const Id whole = builder_.index(Op::Mul, quotient(a, b, lanes, scope), value(b));
      return builder_.index(Op::Sub, value(a), whole);
    }
    case sym::Atom::Kind::Min:
    case sym::Atom::Kind::Max: {
      const Id first = value(a);
      return builder_.apply(atom.kind() == sym::Atom::Kind::Min ? Op::Min : Op::Max, first,
                            value(b));
    }
    case sym::Atom::Kind::Lookup: return lookups_.at(b.constant_term());
    case sym::Atom::Kind::Symbol:
    case sym::Atom::Kind::IfNegative:
    case sym::Atom::Kind::Stretch: break;
  }
  unreachable();
}

Id Indices::quotient(const Expr& dividend, const Expr& divisor, const Lanes& lanes,
                     const sym::Scope& scope) {
  const auto divide = [&](Id a, Id b) {
    return builder_.add(builder_.type(a), Quotient{a, builder_.splat(b, builder_.type(a).lanes)});
  };
  const Id a = per_lane(dividend, lanes, scope);
  const Id b = scalar(divisor, scope);
  if (!scope.proves(dividend)) {
    // Below zero, floor(a / b) is ~(~a / b).
    const Id sign = builder_.apply(Op::ShiftRight, a,
                                   builder_.integer(8 * size_of(builder_.index_dtype()) - 1));
    return builder_.apply(Op::Xor, divide(builder_.apply(Op::Xor, a, sign), b), sign);
  }
  // Vector units multiply 32-bit lanes by a constant's reciprocal, but not 64-bit ones.
  constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();
  if (builder_.index_dtype() == DType::Int64 && lanes.change(dividend) &&
      scope.proves(kLargest - sym::max(dividend, divisor))) {
    const Id narrow = builder_.cast(a, DType::Int32);
    return builder_.cast(divide(narrow, builder_.cast(b, DType::Int32)), DType::Int64);
  }
  return divide(a, b);
}

Id Indices::invariant(const Expr& expr, DType dtype) {
  if (expr.is_constant()) return builder_.constant({dtype}, expr.constant_term());
  Kernel& kernel = builder_.kernel();
  const auto [entry, is_new] =
      integers_.try_emplace({expr, dtype}, static_cast<int>(kernel.integers.size()));
  if (is_new) kernel.integers.push_back(expr);
  return builder_.add({dtype}, Parameter{kernel.integer_slot(entry->second)});
}

}  // namespace frit::kernel
