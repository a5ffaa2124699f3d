// Matrix products.

#include <array>

#include "api/broadcasting.h"
#include "api/builder.h"
#include "api/primitives.h"
#include "frit/ops.h"
#include "support/fail.h"

namespace frit::ops {

using api::Builder;
using api::Wire;

Tensor matmul(const Tensor& a, const Tensor& b) {
  Builder builder(a, "matmul");
  const Wire first = builder.take(a);
  return builder.tensor(
      api::cast(builder.add(graph::Matmul{}, {first, builder.take(b)}), first.dtype()));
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
  std::array terms = {sums, api::cast(offset, sums.dtype())};
  api::broadcast_together(terms);
  return builder.tensor(api::cast(terms[0] + terms[1], rows.dtype()));
}

}  // namespace frit::ops
