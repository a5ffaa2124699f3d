// GEMMs: matmul and linear.

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "api/ops/vocabulary.h"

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

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, std::optional<DType> dtype) {
  Builder builder(a, "matmul");
  const Wire first = builder.take(a);
  const Wire sums = builder.add(graph::Matmul{}, {first, builder.take(b)});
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
  const Wire sums = builder.add(graph::Matmul{.transposes_second = true}, {rows, matrix});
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

}  // namespace frit::ops
