#include "api/builder/complex/complex.h"

#include <algorithm>
#include <functional>

#include "api/builder/broadcasting.h"
#include "api/builder/primitives.h"
#include "support/match.h"

namespace frit::api {
namespace {

using complex::operator*;
using complex::operator/;
using MaybeWire = std::optional<Wire>;

/// What `z` was joined from, or else slices of it.
Complex own_parts_of(Wire z) {
  Builder& builder = *z.builder;
  const auto& known = builder.definition().parts;
  if (const auto found = known.find(z.value); found != known.end())
    return {{&builder, found->second.first}, {&builder, found->second.second}};
  const Wire pairs = builder.add(graph::AsReal{}, {z});
  const auto part = [&](int64_t which) {
    return with_shape(builder.add(graph::Slice{z.rank(), which, 1}, {pairs}), z.shape());
  };
  return {part(0), part(1)};
}

/// For an operation that is linear in its complex operands.
Wire on_each_part(const graph::Operation& operation, const std::vector<Wire>& operands) {
  std::vector<Wire> reals;
  std::vector<Wire> imaginaries;
  for (const Wire operand : operands) {
    const Complex z = is_complex(operand.dtype()) ? parts_of(operand) : Complex{operand, operand};
    reals.push_back(z.re);
    imaginaries.push_back(z.im);
  }
  Builder& builder = *operands[0].builder;
  return joined({builder.add(operation, reals), builder.add(operation, imaginaries)});
}

/// The exponent multiplies the error of the base's logarithm.
Wire power_in_float64(Wire base, Wire exponent) {
  const auto wide = [](Wire z) { return parts_of(cast(z, DType::Complex128)); };
  return cast(joined(complex::pow(wide(base), wide(exponent))), base.dtype());
}

MaybeWire compose_elementwise(const graph::Elementwise& elementwise, const std::vector<Wire>& x) {
  const Op op = elementwise.op;
  if (op == Op::Where || op == Op::Neg || op == Op::Add || op == Op::Sub)
    return on_each_part(elementwise, x);
  const Complex a = parts_of(x.front());
  const Complex b = x.size() > 1 ? parts_of(x.back()) : a;
  switch (op) {
    case Op::Abs: return complex::abs(a);
    case Op::Mul: return joined(a * b);
    case Op::Div: return joined(a / b);
    case Op::Pow: return power_in_float64(x.front(), x.back());
    case Op::Eq: return equal(a.re, b.re) & equal(a.im, b.im);
    case Op::Ne: return unequal(a.re, b.re) | unequal(a.im, b.im);
    default: {
      const std::optional<Complex> result = complex::apply_function(op, a);
      return result ? MaybeWire(joined(*result)) : std::nullopt;
    }
  }
}

/// Reductions have one real value, so a product multiplies the moduli and adds the angles, in
/// float64. Whole quarter turns are counted apart, which keeps a product of real or of imaginary
/// numbers exactly on its axis. `combine` takes the combiner and a real tensor for each operand.
Wire product_in_polar_form(const std::vector<Wire>& factors,
                           const std::function<Wire(Op, const std::vector<Wire>&)>& combine) {
  std::vector<Wire> moduli;
  std::vector<Wire> quarters;
  std::vector<Wire> angles;
  for (const Wire factor : factors) {
    const auto [x, y] = parts_of(cast(factor, DType::Complex128));
    const Wire is_steep = unary(Op::Abs, y) > unary(Op::Abs, x);
    const Wire along = where(is_steep, y, x);
    const Wire across = where(is_steep, -x, y);
    moduli.push_back(complex::abs({x, y}));
    quarters.push_back(cast(is_steep, DType::Int32) + 2 * cast(along < 0, DType::Int32));
    angles.push_back(where(equal(across, 0), across, unary(Op::Atan, across / along)));
  }
  const Wire modulus = combine(Op::Mul, moduli);
  const Wire turns = combine(Op::Add, quarters);
  const Wire angle = combine(Op::Add, angles);
  const Wire along = modulus * unary(Op::Cos, angle);
  const Wire across = where(equal(angle, 0), angle, modulus * unary(Op::Sin, angle));
  const Wire is_steep = unequal(turns & 1, 0);
  const Wire sign = cast(1 - (turns & 2), DType::Float64);
  // Adding zero leaves no -0.0.
  const Wire result = joined(
      {sign * where(is_steep, -across, along) + 0, sign * where(is_steep, along, across) + 0});
  return cast(result, factors[0].dtype());
}

/// For a reduction or a scan.
template <typename Operation>
MaybeWire compose_total(Operation operation, Wire z) {
  if (operation.combiner == Op::Add) return on_each_part(operation, {z});
  if (operation.combiner != Op::Mul) return std::nullopt;
  return product_in_polar_form({z}, [&](Op combiner, const std::vector<Wire>& reals) {
    operation.combiner = combiner;
    return z.builder->add(operation, reals);
  });
}

MaybeWire compose_scatter(const graph::Scatter& scatter, const std::vector<Wire>& x) {
  if (scatter.combiner == Op::Add) return on_each_part(scatter, x);
  if (scatter.combiner != Op::Mul) return std::nullopt;
  const auto scattered = [&](Op combiner, const std::vector<Wire>& values) {
    return x[0].builder->add(graph::Scatter{combiner, scatter.axis}, {values[0], x[1], values[1]});
  };
  const auto flags = [](Wire like, bool flag) {
    return broadcast_to(like.builder->constant(flag, DType::Bool), like.shape());
  };
  // The polar form would round the elements that no index names.
  const Wire is_named = scattered(Op::Or, {flags(x[0], false), flags(x[2], true)});
  return where(is_named, product_in_polar_form({x[0], x[2]}, scattered), x[0]);
}

Wire compose_matmul(const graph::Matmul& matmul, Complex a, Complex b) {
  const auto product = [&](Wire left, Wire right) {
    return left.builder->add(matmul, {left, right});
  };
  const Wire re = product(a.re, b.re);
  const Wire im = product(a.re, b.im);
  return joined({re - product(a.im, b.im), im + product(a.im, b.re)});
}

}  // namespace

Complex parts_of(Wire z) {
  if (!is_complex(z.dtype())) return {z, constant_like(z, 0)};
  if (!z.node().is<graph::Broadcast>()) return own_parts_of(z);
  // Arithmetic on the parts can then go before the broadcast.
  const graph::Operation broadcast = z.node().operation;
  const Complex narrow = own_parts_of({z.builder, z.node().operands[0]});
  return {z.builder->add(broadcast, {narrow.re}), z.builder->add(broadcast, {narrow.im})};
}

Wire joined(Complex z) {
  Builder& builder = *z.re.builder;
  if (z.re.rank() < z.im.rank()) z.re = broadcast_to(z.re, z.im.shape());
  if (z.im.rank() < z.re.rank()) z.im = broadcast_to(z.im, z.re.shape());
  const auto as_column = [](Wire part) {
    graph::Shape shape = part.shape();
    shape.emplace_back(1);
    return with_shape(part, shape);
  };
  const Wire pairs = builder.add(graph::Cat{z.re.rank()}, {as_column(z.re), as_column(z.im)});
  const Wire result = builder.add(graph::AsComplex{}, {pairs});
  builder.definition().parts[result.value] = {z.re.value, z.im.value};
  return result;
}

std::optional<Wire> compose_complex(const graph::Operation& operation,
                                    const std::vector<Wire>& operands) {
  const auto found = std::ranges::find_if(operands, is_complex, &Wire::dtype);
  if (found == operands.end()) return std::nullopt;
  const auto is_alike = [&](Wire x) { return x.dtype() == found->dtype(); };
  return match(
      operation,
      [&](const graph::Elementwise& elementwise) {
        const bool has_complex_condition = elementwise.op == Op::Where && found == operands.begin();
        return has_complex_condition ? std::nullopt : compose_elementwise(elementwise, operands);
      },
      [&](const graph::Pad& pad) { return MaybeWire(on_each_part(pad, operands)); },
      [&](const graph::Reduce& reduce) { return compose_total(reduce, operands[0]); },
      [&](const graph::Scan& scan) { return compose_total(scan, operands[0]); },
      [&](const graph::Scatter& scatter) { return compose_scatter(scatter, operands); },
      [&](const graph::Matmul& matmul) -> MaybeWire {
        if (!std::ranges::all_of(operands, is_alike)) return std::nullopt;
        return compose_matmul(matmul, parts_of(operands[0]), parts_of(operands[1]));
      },
      [](const auto& /*moves*/) { return MaybeWire(); });
}

}  // namespace frit::api
