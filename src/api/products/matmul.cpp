// GEMMs: matmul, linear and scaled_mm.

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "api/ops/vocabulary.h"
#include "graph/typing.h"

namespace frit::ops {
namespace {

/// The bias may broadcast to the product, but not the product to the bias.
void require_bias_within(Wire bias, Wire product) {
  Builder& builder = *bias.builder;
  if (bias.rank() > product.rank()) {
    fail("linear: the bias {} has more axes than the result {}; squeeze it, or add it afterwards",
         bracketed(bias.shape()), bracketed(product.shape()));
  }
  std::vector<Wire> extents;
  for (const Wire tensor : {bias, product}) {
    for (const Expr& extent : tensor.shape()) extents.push_back(builder.size(extent));
  }
  builder.require(extents, [rank = bias.rank()](std::span<const Number> values) {
    const auto sizes = transformed(values, [](const Number& x) { return std::get<int64_t>(x); });
    const std::span own = std::span(sizes).first(rank);
    const std::span whole = std::span(sizes).subspan(rank);
    const auto stretches = [](int64_t from, int64_t to) { return from == to || from == 1; };
    if (std::equal(own.rbegin(), own.rend(), whole.rbegin(), stretches)) return;
    fail(
        "linear: the bias {} does not fit the result {}; give it one element for each row of the "
        "weight",
        bracketed(own), bracketed(whole));
  });
}

/// Two 8-bit floats are widened, which a GEMM does as it packs them. Their formats may differ.
Wire sums_of_products(const graph::Matmul& matmul, Wire a, Wire b) {
  if (is_float8(a.dtype()) && is_float8(b.dtype())) {
    a = api::cast(a, DType::Float32);
    b = api::cast(b, DType::Float32);
  }
  return a.builder->add(matmul, {a, b});
}

/// One scale for all, or else one for each row of the result (`axis` 0) or each column.
Wire take_scale(Builder& builder, const Tensor& given, Wire sums, int axis) {
  const std::string role = strformat("scale{}", axis + 1);
  const Wire scale = api::cast(builder.take(given), sums.dtype());
  if (sym::product(scale.shape()) == 1) return with_shape(scale, {});
  if (scale.rank() > 2 ||
      (scale.rank() == 2 && !graph::may_be_equal({scale.shape()[1 - axis]}, {1}))) {
    throw Unsupported(
        strformat("scaled_mm: {} has the shape {}, but Frit takes one scale, or one for each {}",
                  role, bracketed(scale.shape()), axis == 0 ? "row" : "column"));
  }
  Shape line = {1, 1};
  line[axis] = sym::product(scale.shape());
  const Wire checked =
      scale.rank() == 2 ? requiring_shape(scale, line, role) : with_shape(scale, line);
  return broadcast_to(checked, sums.shape());
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, std::optional<DType> dtype) {
  Builder builder(a, "matmul");
  const Wire first = builder.take(a);
  const Wire sums = sums_of_products({}, first, builder.take(b));
  return builder.tensor(api::cast(sums, dtype.value_or(first.dtype())));
}

Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  Builder builder(x, "linear");
  const Wire rows = builder.take(x);
  const Wire matrix = builder.take(weight);
  if (matrix.rank() > 2) {
    fail("linear: cannot multiply {} by the weight {}, which has more than two axes",
         bracketed(rows.shape()), bracketed(matrix.shape()));
  }
  const Wire sums = sums_of_products({.transposes_second = true}, rows, matrix);
  if (!bias) return builder.tensor(api::cast(sums, rows.dtype()));

  const Wire offset = builder.take(*bias);
  if (offset.dtype() != rows.dtype()) {
    fail("linear: the input is {}{}, but the bias is {}{}; cast one of them", rows.dtype(),
         bracketed(rows.shape()), offset.dtype(), bracketed(offset.shape()));
  }
  std::array addends = {sums, api::cast(offset, sums.dtype())};
  api::broadcast_together(addends);
  if (addends[0].shape() != sums.shape() || offset.rank() > sums.rank()) {
    require_bias_within(offset, sums);
  }
  return builder.tensor(api::cast(addends[0] + addends[1], rows.dtype()));
}

Tensor scaled_mm(const Tensor& a, const Tensor& b, const Tensor& a_scale, const Tensor& b_scale,
                 const std::optional<Tensor>& bias, DType dtype) {
  Builder builder(a, "scaled_mm");
  const Wire rows = builder.take(a);
  const Wire columns = builder.take(b);
  if (a.rank() != 2 || b.rank() != 2) {
    fail("scaled_mm: the operands must be matrices, not {} and {}", bracketed(rows.shape()),
         bracketed(columns.shape()));
  }
  for (const DType each : {a.dtype(), b.dtype(), dtype}) {
    if (!is_floating(each))
      fail<Error::Kind::Type>("scaled_mm: the dtypes must be floating, not {}", each);
  }
  const Wire sums = sums_of_products({}, rows, columns);
  Wire result = sums * take_scale(builder, a_scale, sums, 0);
  result = result * take_scale(builder, b_scale, sums, 1);
  if (bias)
    result = result + broadcast_to(api::cast(builder.take(*bias), sums.dtype()), sums.shape());
  return builder.tensor(api::cast(result, dtype));
}

}  // namespace frit::ops
