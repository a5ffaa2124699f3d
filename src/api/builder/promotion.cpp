#include "api/builder/promotion.h"

#include <algorithm>
#include <optional>

#include "support/fail.h"

namespace frit::api {
namespace {

int category(DType dtype) {
  return is_complex(dtype) ? 3 : is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0;
}

/// The narrowest dtype that holds both, if they are of one category; else the higher category's.
DType wider(std::string_view name, DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (is_complex(high) && low == DType::Float64) return DType::Complex128;
  if (is_narrow_float(low) && low != high && size_of(low) == size_of(high)) return DType::Float32;
  if (!is_integer(low) || !is_integer(high) || is_signed_integer(low) == is_signed_integer(high))
    return high;
  const int least_bytes = 2 * size_of(is_signed_integer(low) ? high : low);
  for (const DType dtype : {DType::Int16, DType::Int32, DType::Int64}) {
    if (size_of(dtype) >= least_bytes && dtype >= high) return dtype;
  }
  fail<Error::Kind::Type>("{}: no dtype holds both {} and {}; cast one of them", name, a, b);
}

DType common_dtype(std::string_view name, std::span<const OperandType> operands) {
  std::optional<DType> common;
  for (const Tier tier : {Tier::Tensor, Tier::TensorWithoutAxes, Tier::Scalar}) {
    std::optional<DType> of_tier;
    for (const auto& [dtype, own_tier] : operands) {
      if (own_tier == tier) of_tier = wider(name, of_tier.value_or(dtype), dtype);
    }
    if (!of_tier || (common && category(*of_tier) <= category(*common))) continue;
    // A float that becomes complex keeps its precision.
    common = common && is_floating(*common) ? complex_dtype(*common) : *of_tier;
  }
  return common.value();
}

Typing arithmetic_in(DType dtype) { return {dtype, arithmetic_dtype(dtype), dtype}; }

/// Scalars are Python's numbers, so `1 / size` must not cost a float64 tensor its precision.
DType floating(DType dtype, std::span<const OperandType> operands) {
  if (is_inexact(dtype)) return dtype;
  const Tier top = std::ranges::max(operands, {}, &OperandType::tier).tier;
  return top == Tier::Scalar ? DType::Float64 : DType::Float32;
}

}  // namespace

Typing promote(std::string_view name, Promotion rule, std::span<const OperandType> operands) {
  // Not every rule needs the operands to have a common dtype.
  const auto common = [&] { return common_dtype(name, operands); };
  const auto inexact = [&] { return widened(floating(common(), operands)); };
  const auto only = [](DType dtype) { return Typing{dtype, dtype, dtype}; };
  switch (rule) {
    case Promotion::Arithmetic: return arithmetic_in(widened(common()));
    case Promotion::Real: return arithmetic_in(inexact());
    case Promotion::Preserving: return arithmetic_in(common());
    case Promotion::Magnitude: return {common(), arithmetic_dtype(common()), part_dtype(common())};
    case Promotion::Angle: return {inexact(), inexact(), part_dtype(inexact())};
    case Promotion::Joining: return {inexact(), inexact(), complex_dtype(inexact())};
    case Promotion::Activation: return arithmetic_in(floating(common(), operands));
    case Promotion::Predicate: return {common(), widened(common()), DType::Bool};
    case Promotion::First: return arithmetic_in(operands.front().dtype);
    case Promotion::Logical: return only(DType::Bool);
    case Promotion::Part: return {common(), common(), part_dtype(common())};
    case Promotion::Bits: return only(common());
    case Promotion::Selection: return only(common_dtype(name, operands.subspan(1)));
  }
  unreachable();
}

}  // namespace frit::api
