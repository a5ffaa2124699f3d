#include "frit/elementwise.h"

#include <algorithm>
#include <array>
#include <variant>

#include "api/builder/broadcasting.h"
#include "api/builder/builder.h"
#include "api/builder/formulas.h"
#include "api/builder/numbers.h"
#include "api/builder/primitives.h"
#include "api/builder/promotion.h"
#include "api/ops/inverse_erf.h"
#include "support/fail.h"
#include "support/match.h"
#include "support/transformed.h"

namespace frit::api {
namespace {

using enum Promotion;

struct Comparison {
  Op op;
  bool swaps_operands = false;
};

/// One primitive, a formula of one to four operands, or a comparison.
using Lowering = std::variant<Op, Wire (*)(Wire), Wire (*)(Wire, Wire), Wire (*)(Wire, Wire, Wire),
                              Wire (*)(Wire, Wire, Wire, Wire), Comparison>;

struct Operator {
  std::string_view name;
  Promotion promotion;
  Lowering lowering;

  bool compares() const { return std::holds_alternative<Comparison>(lowering); }

  size_t arity() const {
    if (compares()) return 2;
    const Op* op = std::get_if<Op>(&lowering);
    return op != nullptr ? graph::info(*op).arity : lowering.index();
  }
};

/// A tensor needs a node of its own, since it may be an output too, and then a view.
Wire copy(Wire x) {
  Definition& definition = x.builder->definition();
  if (x.as_constant() || definition.integers.expression(x.value)) return x;
  const Wire own = x.builder->add(graph::Reshape{.shape = x.shape(), .infers = false}, {x});
  definition.copies.insert(own.value);
  if (const auto parts = definition.parts.find(x.value); parts != definition.parts.end())
    definition.parts[own.value] = parts->second;
  return own;
}

template <Op kRounding>
Wire rounded(Wire x) {
  return is_inexact(x.dtype()) ? unary(kRounding, x) : x;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"neg", Arithmetic, Op::Neg},
    {"add", Arithmetic, Op::Add},
    {"sub", Arithmetic, Op::Sub},
    {"mul", Arithmetic, Op::Mul},
    {"pow", Arithmetic, formulas::pow},
    {"nextafter", Arithmetic, Op::NextAfter},
    {"minimum", Arithmetic, Op::Min},
    {"maximum", Arithmetic, Op::Max},
    {"div", Arithmetic, Op::Div},
    {"mod", Arithmetic, Op::Rem},
    {"fmod", Arithmetic, Op::Rem},
    {"floor_divide", Arithmetic, formulas::floor_divide},
    {"remainder", Arithmetic, formulas::remainder},
    {"add_alpha", Arithmetic, [](Wire a, Wire b, Wire alpha) { return a + alpha * b; }},
    {"sub_alpha", Arithmetic, [](Wire a, Wire b, Wire alpha) { return a - alpha * b; }},
    {"addcmul", Arithmetic, [](Wire a, Wire b, Wire c, Wire value) { return a + value * b * c; }},

    {"exp", Real, Op::Exp},
    {"exp2", Real, Op::Exp2},
    {"expm1", Real, Op::Expm1},
    {"log", Real, Op::Log},
    {"log2", Real, Op::Log2},
    {"log10", Real, Op::Log10},
    {"log1p", Real, Op::Log1p},
    {"sin", Real, Op::Sin},
    {"cos", Real, Op::Cos},
    {"tan", Real, Op::Tan},
    {"asin", Real, Op::Asin},
    {"acos", Real, Op::Acos},
    {"atan", Real, Op::Atan},
    {"sinh", Real, Op::Sinh},
    {"cosh", Real, Op::Cosh},
    {"tanh", Real, Op::Tanh},
    {"asinh", Real, Op::Asinh},
    {"acosh", Real, Op::Acosh},
    {"atanh", Real, Op::Atanh},
    {"erf", Real, Op::Erf},
    {"erfc", Real, Op::Erfc},
    {"erfinv", Real, formulas::erfinv},
    {"erfcinv", Real, formulas::erfcinv},
    {"lgamma", Real, Op::Lgamma},
    {"sigmoid", Real, formulas::sigmoid},
    {"sqrt", Real, Op::Sqrt},
    {"rsqrt", Real, formulas::rsqrt},
    {"reciprocal", Real, [](Wire x) { return 1 / x; }},
    {"truediv", Real, Op::Div},
    {"atan2", Real, Op::Atan2},
    {"lerp", Real, formulas::lerp},

    {"angle", Angle, formulas::angle},
    {"complex", Joining, formulas::from_parts},

    {"abs", Magnitude, Op::Abs},
    {"sign", Preserving, formulas::sign},
    {"ceil", Preserving, rounded<Op::Ceil>},
    {"floor", Preserving, rounded<Op::Floor>},
    {"trunc", Preserving, rounded<Op::Trunc>},
    {"round", Preserving, rounded<Op::Round>},
    {"frac", Preserving, formulas::frac},
    {"relu", Preserving, [](Wire x) { return binary(Op::Max, x, 0); }},
    {"silu", Activation, formulas::silu},
    {"gelu", Activation, formulas::gelu},
    {"gelu_tanh", Activation, formulas::gelu_tanh},

    {"clamp_min", First, formulas::clamp_min},
    {"clamp_max", First, formulas::clamp_max},
    {"clamp", First, formulas::clamp},
    {"threshold", First, formulas::threshold},

    {"eq", Predicate, Comparison{Op::Eq}},
    {"ne", Predicate, Comparison{Op::Ne}},
    {"lt", Predicate, Comparison{Op::Lt}},
    {"le", Predicate, Comparison{Op::Le}},
    {"gt", Predicate, Comparison{.op = Op::Lt, .swaps_operands = true}},
    {"ge", Predicate, Comparison{.op = Op::Le, .swaps_operands = true}},
    {"isnan", Predicate, [](Wire x) { return unequal(x, x); }},
    {"isinf", Predicate, formulas::isinf},
    {"isposinf", Predicate, formulas::isposinf},
    {"isneginf", Predicate, formulas::isneginf},
    {"isfinite", Predicate, formulas::isfinite},
    {"isreal", Predicate, formulas::isreal},
    {"signbit", Predicate, formulas::signbit},
    {"logical_not", Logical, Op::Not},
    {"logical_and", Logical, Op::And},
    {"logical_or", Logical, Op::Or},
    {"logical_xor", Logical, Op::Xor},

    {"bitwise_not", Bits, Op::Not},
    {"bitwise_and", Bits, Op::And},
    {"bitwise_or", Bits, Op::Or},
    {"bitwise_xor", Bits, Op::Xor},
    {"bitwise_left_shift", Bits, Op::ShiftLeft},
    {"bitwise_right_shift", Bits, Op::ShiftRight},
    {"logical_right_shift", Bits, formulas::logical_right_shift},
    {"gcd", Bits, Op::Gcd},
    {"real", Part, formulas::real},
    {"imag", Part, formulas::imag},
    {"conj", Bits, formulas::conj},
    {"set", Bits, copy},
    {"where", Selection, Op::Where},
});

const Operator& find_operator(std::string_view name, size_t operand_count) {
  const auto* found = std::ranges::find(kOperators, name, &Operator::name);
  if (found == kOperators.end()) fail("apply: there is no elementwise operator \"{}\"", name);
  if (found->arity() != operand_count) {
    fail<Error::Kind::Type>("{}: takes {} operand{}, but was given {}", name, found->arity(),
                            found->arity() == 1 ? "" : "s", operand_count);
  }
  return *found;
}

void convert_operands(const Operator& op, const Typing& typing, std::vector<Wire>& operands) {
  // These need to see what a conversion would drop.
  if (op.compares() || op.promotion == First) return;
  for (size_t k = op.promotion == Selection ? 1 : 0; k < operands.size(); ++k) {
    Wire& x = operands[k];
    if (x.dtype() != typing.operand && op.promotion != Logical) {
      require_fit(x, typing.operand, strformat("operand {}", k));
    }
    x = cast(cast(x, typing.operand), typing.computed);
  }
}

Wire lower(const Lowering& lowering, const Typing& typing, const std::vector<Wire>& x) {
  return match(
      lowering, [&](Op op) { return x[0].builder->add(graph::Elementwise{op}, x); },
      [&](Wire (*formula)(Wire)) { return formula(x[0]); },
      [&](Wire (*formula)(Wire, Wire)) { return formula(x[0], x[1]); },
      [&](Wire (*formula)(Wire, Wire, Wire)) { return formula(x[0], x[1], x[2]); },
      [&](Wire (*formula)(Wire, Wire, Wire, Wire)) { return formula(x[0], x[1], x[2], x[3]); },
      [&](Comparison comparison) {
        return comparison.swaps_operands ? compare(comparison.op, x[1], x[0], typing.operand)
                                         : compare(comparison.op, x[0], x[1], typing.operand);
      });
}

Value apply(const Operator& op, std::span<const Operand> operands) {
  const auto member = std::ranges::find_if(operands, &Operand::value);
  if (member == operands.end()) {
    fail<Error::Kind::Type>("{}: every operand is a plain number; use Fusion::constant", op.name);
  }
  Builder builder(*member->value(), op.name);

  const int first_new = builder.definition().graph.size();
  std::vector<Wire> wires;
  std::vector<OperandType> types;
  for (const Operand& operand : operands) {
    const Wire wire = wires.emplace_back(builder.take(operand));
    const Tier tensor_tier = wire.rank() == 0 ? Tier::TensorWithoutAxes : Tier::Tensor;
    types.push_back({wire.dtype(), operand.is_scalar() ? Tier::Scalar : tensor_tier});
  }
  const Typing typing = promote(op.name, op.promotion, types);
  convert_operands(op, typing, wires);
  broadcast_together(wires);
  Wire result = cast(lower(op.lowering, typing, wires), typing.result);
  // A formula may give its operand, as `pow(x, 1)` does, or spread a constant. Neither is a view.
  if (result.value.id < first_new || result.node().is<graph::Broadcast>()) result = copy(result);
  return builder.give(result, std::ranges::all_of(operands, &Operand::is_scalar));
}

}  // namespace
}  // namespace frit::api

namespace frit::ops {

std::vector<Signature> elementwise_operators() {
  return transformed(api::kOperators,
                     [](const auto& op) { return Signature{op.name, op.arity()}; });
}

Value apply(std::string_view name, std::span<const Operand> operands) {
  return api::apply(api::find_operator(name, operands.size()), operands);
}

Value cast(const Value& x, DType dtype) {
  api::Builder builder(x, "cast");
  const api::Wire whole = builder.take(x);
  const bool keeps_both_parts = is_complex(dtype) || dtype == DType::Bool;
  const api::Wire kept = keeps_both_parts ? whole : api::formulas::real(whole);
  return builder.give(api::cast(kept, dtype), x.is_scalar());
}

Value bitcast(const Value& x, DType dtype) {
  api::Builder builder(x, "bitcast");
  return builder.give(api::bitcast(builder.take(x), dtype), x.is_scalar());
}

Tensor view_as_real(const Tensor& z) {
  api::Builder builder(z, "view_as_real");
  return builder.tensor(builder.add(graph::AsReal{}, {builder.take(z)}));
}

Tensor view_as_complex(const Tensor& pairs) {
  api::Builder builder(pairs, "view_as_complex");
  return builder.tensor(builder.add(graph::AsComplex{}, {builder.take(pairs)}));
}

}  // namespace frit::ops
