// Sorts: the graph orders positions along the last axis, and a gather fetches the values.

#include "api/ops/reduction.h"
#include "api/ops/vocabulary.h"
#include "frit/reductions.h"

namespace frit::ops {
namespace {

/// Whether a sort orders it as the signed dtype of its width, with the top bit flipped.
bool sorts_flipped(DType dtype) { return dtype == DType::UInt32 || dtype == DType::UInt64; }

Wire with_top_bit_flipped(Wire x, DType dtype) {
  const DType bits = size_of(dtype) == 4 ? DType::Int32 : DType::Int64;
  return api::cast(binary(Op::Xor, api::cast(x, bits), -api::largest(bits) - 1), dtype);
}

/// `x` in a dtype that the graph sorts, with its order kept.
Wire as_key(Wire x) {
  const DType dtype = x.dtype();
  if (sorts_flipped(dtype))
    return with_top_bit_flipped(x, dtype == DType::UInt32 ? DType::Int32 : DType::Int64);
  if (size_of(dtype) >= 4) return x;
  return api::cast(x, is_floating(dtype) ? DType::Float32 : DType::Int32);
}

/// The first `count` elements, or else all.
Sorted first_in_order(std::string_view name, const Tensor& x, int64_t axis, bool descending,
                      const std::optional<Operand>& count) {
  Builder builder(x, name);
  const api::Reduction along(builder.take(x), {axis});
  const int own = along.axes()[0];
  const int last = along.input().rank() - 1;
  const Wire keys = with_axis_moved(as_key(along.input()), own, last);
  const Expr length = count ? builder.take_size(*count, "k") : keys.shape().back();
  const Wire order = builder.add(graph::Sort{length, descending}, {keys});
  Wire values = builder.add(graph::Gather{last}, {keys, order});
  if (sorts_flipped(x.dtype())) values = with_top_bit_flipped(values, x.dtype());
  const auto give = [&](Wire rows, DType dtype) {
    const Wire result = api::cast(with_axis_moved(rows, last, own), dtype);
    return builder.tensor(x.rank() > 0 ? result : builder.add(graph::Reshape{}, {result}));
  };
  return {give(values, x.dtype()), give(order, DType::Int64)};
}

}  // namespace

Sorted sort(const Tensor& x, int64_t axis, bool descending) {
  return first_in_order("sort", x, axis, descending, std::nullopt);
}

Tensor argsort(const Tensor& x, int64_t axis, bool descending) {
  return first_in_order("argsort", x, axis, descending, std::nullopt).indices;
}

Sorted topk(const Tensor& x, const Operand& k, int64_t axis, bool largest) {
  return first_in_order("topk", x, axis, largest, k);
}

}  // namespace frit::ops
