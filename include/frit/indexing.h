#pragma once

#include <cstdint>

#include "frit/value.h"

/// The operators that read or write at indices held in a tensor, of any integer dtype. An index out
/// of range is an error when the fusion runs. A negative one is out of range, unless said
/// otherwise.
namespace frit::ops {

/// The slices of `x` along `axis` that `indices`, of rank 0 or 1, name.
Tensor index_select(const Tensor& x, const Tensor& indices, int64_t axis);

/// A row of the matrix `weight` for each index.
Tensor embedding(const Tensor& indices, const Tensor& weight);

/// With axis 1, `result[i, j] = x[i, indices[i, j]]`. The ranks are equal, and along other axes
/// `indices` may be shorter than `x`.
Tensor gather(const Tensor& x, const Tensor& indices, int64_t axis);

/// The same, but the other axes broadcast, and a negative index counts from the end.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, int64_t axis);

/// With axis 1, a copy of `x` in which `[i, indices[i, j]]` is `updates[i, j]`; the last write
/// wins. `indices` may be shorter than `updates`, and along other axes than `x`. `updates` is a
/// scalar, or has the dtype of `x`.
Tensor scatter(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis);

/// The same, but each update is added, in order.
Tensor scatter_add(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis);

/// The same, with the product, the least or the greatest in the place of the sum. A NaN wins.
Tensor scatter_mul(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis);
Tensor scatter_min(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis);
Tensor scatter_max(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis);

/// A copy of `x`, with slice `j` of `updates` along `axis` added to slice `indices[j]`.
Tensor index_add(const Tensor& x, const Tensor& indices, const Tensor& updates, int64_t axis);

/// `index_add` along axis 0, but `updates` broadcasts, and a negative index counts from the end.
Tensor index_put_accumulate(const Tensor& x, const Tensor& indices, const Tensor& updates);

}  // namespace frit::ops
