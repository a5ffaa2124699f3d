#include "segment/chains/masked_values.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "graph/passes/rebuild.h"

namespace frit::segment {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// No GEMM whose operands fit in memory has a longer K.
constexpr double kLongestK = 1e12;

std::optional<double> constant_in(const Node& node) {
  const auto* constant = node.as<graph::Constant>();
  if (constant == nullptr || !is_floating(node.dtype)) return std::nullopt;
  return as_double(constant->value.number());
}

double surely_finite(DType dtype) {
  constexpr double kLargestFloat16 = 65504;
  constexpr double kBelowLargestBFloat16 = 1e38;
  return dtype == DType::Float16 ? kLargestFloat16 : kBelowLargestBFloat16;
}

}  // namespace

Mask Mask::of(const Frame& frame, Value condition, bool hides_if) {
  condition = frame.narrowest(condition);
  while (frame.graph[condition].applies(Op::Not)) {
    condition = frame.narrowest(frame.graph[condition].operands[0]);
    hides_if = !hides_if;
  }
  return {condition, hides_if};
}

std::optional<double> limit_of(const Node& node) {
  const std::optional<double> value = constant_in(node);
  return value == 0 || value == -kInfinity ? value : std::nullopt;
}

MaskedValues::MaskedValues(const Frame& frame, Mask mask) : frame_(frame), mask_(mask) {
  const graph::Chains members(graph_);
  const std::vector<bool> is_needed = graph::needed_nodes(graph_);
  for (const Value value : graph_.values()) {
    const Node& node = graph_[value];
    const double bound = largest(node);
    largest_.push_back(bound <= surely_finite(node.dtype) ? bound : kInfinity);
    values_.push_back(is_needed[value.id] ? evaluate(node) : std::nullopt);
    if (members.is_consumer(node)) {
      consumers_take_nothing_ = consumers_take_nothing_ && takes_nothing(node);
    }
  }
}

std::optional<Masked> MaskedValues::evaluate(const Node& node) {
  if (const std::optional<double> limit = limit_of(node)) return Masked{*limit};
  if (node.operands.empty() || !is_floating(node.dtype)) return std::nullopt;
  const std::optional<Masked>& first = (*this)[node.operands[0]];
  const auto becomes = [&](double from, double to) {
    return first && first->limit == from ? std::optional(Masked{to, first->may_be_nan})
                                         : std::nullopt;
  };
  if (node.is<graph::Broadcast>() && first) return Masked{first->limit, first->may_be_nan, 0};
  if (!node.is<graph::Elementwise>()) return std::nullopt;

  const auto either = [&](double limit) {
    const std::optional<Masked> result = absorb(node, 0, limit);
    return result ? result : absorb(node, 1, limit);
  };
  const auto scales_infinity = [&](int k) {
    const double factor = constant_in(graph_[node.operands[1 - k]]).value_or(0);
    return factor > 0 && factor < kInfinity ? absorb(node, k, -kInfinity) : std::nullopt;
  };
  const auto both_zero = [&]() -> std::optional<Masked> {
    const std::optional<Masked>& second = (*this)[node.operands[1]];
    if (!first || !second || first->limit != 0 || second->limit != 0) return std::nullopt;
    return Masked{0, first->may_be_nan || second->may_be_nan};
  };
  const auto first_of = [](const std::optional<Masked>& a, const std::optional<Masked>& b) {
    return a ? a : b;
  };
  switch (node.as<graph::Elementwise>()->op) {
    case Op::Where: return evaluate_where(node);
    case Op::Cast: return first ? becomes(first->limit, first->limit) : std::nullopt;
    case Op::Neg: return becomes(0, 0);
    case Op::Exp:
    case Op::Exp2: return becomes(-kInfinity, 0);
    case Op::Add: return first_of(both_zero(), either(-kInfinity));
    case Op::Sub: return first_of(both_zero(), absorb(node, 0, -kInfinity));
    case Op::Mul: return first_of(either(0), first_of(scales_infinity(0), scales_infinity(1)));
    case Op::Div:
      return first_of(scales_infinity(0),
                      is_same_along_rows(node.operands[1]) ? absorb(node, 0, 0) : std::nullopt);
    default: return std::nullopt;
  }
}

std::optional<Masked> MaskedValues::evaluate_where(const Node& node) const {
  const Mask chosen = Mask::of(frame_, node.operands[0], true);
  if (chosen.condition == mask_.condition) {
    const int side = chosen.hides_if == mask_.hides_if ? 1 : 2;
    std::optional<Masked> result = (*this)[node.operands[side]];
    if (result) result->same_as = side;
    return result;
  }
  const std::optional<Masked>& a = (*this)[node.operands[1]];
  const std::optional<Masked>& b = (*this)[node.operands[2]];
  if (!a || !b || a->limit != b->limit) return std::nullopt;
  const bool may_be_nan = a->may_be_nan || b->may_be_nan;
  if (may_be_nan && !is_same_along_rows(node.operands[0])) return std::nullopt;
  return Masked{a->limit, may_be_nan};
}

/// Operand `k` is `limit`, and no finite number on the other side changes that.
std::optional<Masked> MaskedValues::absorb(const Node& node, int k, double limit) {
  const std::optional<Masked>& own = (*this)[node.operands[k]];
  if (!own || own->limit != limit) return std::nullopt;
  const Value other = node.operands[1 - k];
  const double constant = constant_in(graph_[other]).value_or(0);
  const bool is_harmless = constant != 0 && std::isfinite(constant);
  // A sum over the rows cannot take a NaN, so there the value of a row is tested to be finite.
  const bool is_tested = sums_rows_ && !node.applies(Op::Div) && largest_[other.id] < kInfinity;
  if (!is_harmless && !is_tested && is_same_along_rows(other)) return Masked{limit, true};
  if (!is_harmless && !require_finite(other)) return std::nullopt;
  return Masked{limit, own->may_be_nan, k};
}

bool MaskedValues::takes_nothing(const Node& consumer) {
  const std::optional<Masked>& element = (*this)[consumer.operands[0]];
  if (!element || (element->may_be_nan && graph::sums_rows(consumer))) return false;
  if (const auto* reduce = consumer.as<Reduce>()) {
    return reduce->combiner == (element->limit == 0 ? Op::Add : Op::Max);
  }
  return element->limit == 0 &&
         (consumer.as<graph::Matmul>()->skips_zeros || require_finite(consumer.operands[1]));
}

bool MaskedValues::require_finite(Value value) {
  if (largest_[value.id] == kInfinity) return false;
  std::set<Value, std::greater<>> behind = {value};
  for (const Value next : behind) {  // Operands come later in this order, so it reaches them.
    const Node& node = graph_[next];
    if (!is_floating(node.dtype)) continue;
    if (node.is_input()) must_be_moderate_.insert(next);
    behind.insert(node.operands.begin(), node.operands.end());
  }
  return true;
}

double MaskedValues::largest(const Node& node) const {
  if (node.dtype == DType::Bool) return 1;
  if (!is_floating(node.dtype)) return std::ldexp(1, 8 * size_of(node.dtype));
  if (const std::optional<double> constant = constant_in(node)) return std::abs(*constant);
  // The test of a float16 shows only that it is finite.
  if (node.is_input()) return std::min(kLargestModerate, surely_finite(node.dtype));
  const auto of = [&](int k) { return largest_[node.operands[k].id]; };
  if (node.is<graph::Broadcast>()) return of(0);
  if (node.is<graph::Matmul>()) return kLongestK * of(0) * of(1);
  if (!node.is<graph::Elementwise>()) return kInfinity;
  switch (node.as<graph::Elementwise>()->op) {
    case Op::Cast:
    case Op::Neg:
    case Op::Abs: return of(0);
    case Op::Tanh:
    case Op::Erf:
    case Op::Sin:
    case Op::Cos: return of(0) == kInfinity ? kInfinity : 1;
    case Op::Add:
    case Op::Sub:
    case Op::Min:
    case Op::Max: return of(0) + of(1);
    case Op::Where: return of(1) + of(2);
    case Op::Mul: return of(0) * of(1);
    case Op::Div: return of(0) / std::abs(constant_in(graph_[node.operands[1]]).value_or(0));
    default: return kInfinity;
  }
}

bool MaskedValues::is_same_along_rows(Value value) const {
  const Shape& shape = graph_[frame_.narrowest(value)].shape;
  return shape.empty() || shape.back() == 1;
}

}  // namespace frit::segment
