#include "api/builder/promotion.h"

#include <algorithm>
#include <optional>

#include "support/fail.h"

namespace frit::api {
namespace {

int category(DType dtype) { return is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

/// The narrowest dtype that holds both, if they are of one category; else the higher category's.
DType wider(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::UInt8 && high == DType::Int8) return DType::Int16;
  if (low == DType::Float16 && high == DType::BFloat16) return DType::Float32;
  return high;
}

DType common_dtype(std::span<const OperandType> operands) {
  std::optional<DType> common;
  for (const Tier tier : {Tier::Tensor, Tier::TensorWithoutAxes, Tier::Scalar}) {
    std::optional<DType> of_tier;
    for (const auto& [dtype, own_tier] : operands) {
      if (own_tier == tier) of_tier = wider(of_tier.value_or(dtype), dtype);
    }
    if (of_tier && (!common || category(*of_tier) > category(*common))) common = of_tier;
  }
  return common.value();
}

Typing arithmetic_in(DType dtype) { return {dtype, arithmetic_dtype(dtype), dtype}; }

/// Scalars are Python's numbers, so `1 / size` must not cost a float64 tensor its precision.
DType floating(DType dtype, std::span<const OperandType> operands) {
  if (is_floating(dtype)) return dtype;
  const Tier top = std::ranges::max(operands, {}, &OperandType::tier).tier;
  return top == Tier::Scalar ? DType::Float64 : DType::Float32;
}

}  // namespace

Typing promote(Promotion rule, std::span<const OperandType> operands) {
  const DType common = common_dtype(operands.subspan(rule == Promotion::Selection ? 1 : 0));
  switch (rule) {
    case Promotion::Arithmetic: return arithmetic_in(widened(common));
    case Promotion::Real: return arithmetic_in(widened(floating(common, operands)));
    case Promotion::Preserving: return arithmetic_in(common);
    case Promotion::Activation: return arithmetic_in(floating(common, operands));
    case Promotion::First: return arithmetic_in(operands.front().dtype);
    case Promotion::Predicate: return {common, widened(common), DType::Bool};
    case Promotion::Logical: return {DType::Bool, DType::Bool, DType::Bool};
    case Promotion::Bits:
    case Promotion::Selection: return {common, common, common};
  }
  unreachable();
}

}  // namespace frit::api
