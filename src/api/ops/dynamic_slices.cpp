// The slices whose starts may be known only when a step runs.

#include <string_view>
#include <utility>
#include <vector>

#include "api/builder/builder.h"
#include "api/builder/primitives.h"
#include "frit/ops.h"
#include "support/fail.h"

namespace frit::ops {
namespace {

using api::Builder;
using api::Wire;

void require_for_each_axis(Wire x, size_t count, std::string_view what) {
  if (std::cmp_equal(count, x.rank())) return;
  fail("{}: the shape {} needs {} {}, one for each axis, but was given {}", x.builder->name(),
       bracketed(x.shape()), x.rank(), what, count);
}

Wire take_start(Builder& builder, const Operand& operand) {
  const Wire start = builder.take(operand);
  if (start.rank() != 0 || !is_integer(start.dtype())) {
    fail<Error::Kind::Type>("{}: a start must be an integer scalar or 0-d tensor, not {}{}",
                            builder.name(), start.dtype(), bracketed(start.shape()));
  }
  const std::optional<sym::Expr> expr = builder.definition().integers.expression(start.value);
  if (expr && expr->is_constant()) return builder.size(*expr);
  return start.dtype() == DType::Int32 ? start : api::cast(start, DType::Int64);
}

}  // namespace

Tensor dynamic_slice(const Tensor& x, const std::vector<Operand>& starts, const Sizes& sizes,
                     bool clamp) {
  Builder builder(x, "dynamic_slice");
  Wire result = builder.take(x);
  require_for_each_axis(result, starts.size(), "starts");
  require_for_each_axis(result, sizes.size(), "sizes");
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Wire start = take_start(builder, starts[axis]);
    const sym::Expr extent = builder.take_size(sizes[axis], "size");
    const bool is_whole = extent == result.shape()[axis] && (clamp || start.as_real() == 0);
    if (!is_whole) result = builder.add(graph::DynamicSlice{axis, extent, clamp}, {result, start});
  }
  return builder.tensor(result);
}

Tensor dynamic_update_slice(const Tensor& x, const Tensor& update,
                            const std::vector<Operand>& starts, bool clamp) {
  Builder builder(x, "dynamic_update_slice");
  std::vector<Wire> operands = {builder.take(x), builder.take(update)};
  require_for_each_axis(operands[0], starts.size(), "starts");
  for (const Operand& start : starts) operands.push_back(take_start(builder, start));
  return builder.tensor(builder.add(graph::UpdateSlice{clamp}, operands));
}

}  // namespace frit::ops
