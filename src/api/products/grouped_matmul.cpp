// `grouped_mm`, as one batch of GEMMs. Each group's rows are padded to whole tiles, and each tile
// multiplies its group's matrix, which the GEMM reads where it lies. With tiles of 2 rows:
//
//   ends    [3, 3, 4]                      tiles   [0 1] [2 .] [3 .]
//   groups  [0 1 2] [] [3]                 group     0     0     2

#include "api/ops/reduction.h"
#include "api/ops/vocabulary.h"

namespace frit::ops {
namespace {

using api::with_shape;

/// A GEMM reads a matrix once for so many rows.
constexpr int64_t kMostRowsInTile = 128;

Wire positions(Builder& builder, const Expr& count) { return builder.add(graph::Iota{count}); }

/// Of the vector `ends`, how many are at or below each element of the vector `x`.
Wire count_ended(Wire ends, Wire x) {
  const Shape pairs = {x.shape()[0], ends.shape()[0]};
  const Wire has_ended =
      api::broadcast_to(ends, pairs) <= api::broadcast_to(with_shape(x, {pairs[0], 1}), pairs);
  return with_shape(api::Reduction(has_ended, {1}).sum(api::cast(has_ended, DType::Int64)),
                    x.shape());
}

/// `x[indices]`, along the first axis. An index beyond it stands for the last.
Wire pick(Wire x, Wire indices) {
  Builder& builder = *x.builder;
  Shape shape = x.shape();
  Shape along(shape.size(), 1);
  along[0] = shape[0] = indices.shape()[0];
  const Wire inside = binary(Op::Max, binary(Op::Min, indices, builder.size(x.shape()[0] - 1)), 0);
  return builder.add(graph::Gather{0}, {x, api::broadcast_to(with_shape(inside, along), shape)});
}

}  // namespace

Tensor grouped_mm(const Tensor& rows, const Tensor& matrices, const Tensor& ends) {
  Builder builder(rows, "grouped_mm");
  const Wire a = builder.take(rows);
  Wire b = builder.take(matrices);
  if (a.rank() != 2 || b.rank() != 3) {
    throw Unsupported(
        strformat("grouped_mm: only [rows, K] times [groups, K, N] is supported, not {} times {}",
                  bracketed(a.shape()), bracketed(b.shape())));
  }
  if (!is_integer(ends.dtype()))
    fail<Error::Kind::Type>("grouped_mm: the offsets are {}, not integers", ends.dtype());
  if (a.dtype() != b.dtype()) {
    fail<Error::Kind::Type>(
        "grouped_mm: the rows are {}, but the matrices are {}; cast one of them", a.dtype(),
        b.dtype());
  }
  const Expr row_count = a.shape()[0];
  const Expr groups = b.shape()[0];
  const Expr columns = b.shape()[2];
  b = api::requiring_shape(b, {groups, a.shape()[1], columns}, "matrices");
  builder.require({builder.size(groups)}, [](std::span<const Number> count) {
    if (std::get<int64_t>(count[0]) == 0) fail("grouped_mm: there must be at least one matrix");
  });
  const Wire last =
      api::cast(api::requiring_shape(builder.take(ends), {groups}, "offsets"), DType::Int64);
  const Wire group_numbers = positions(builder, groups);
  const Wire first =
      api::where(equal(group_numbers, 0), constant_like(last, 0), pick(last, group_numbers - 1));
  builder.add(graph::Check{"grouped_mm: the offsets must not fall, nor pass the number of rows"},
              {(first <= last) & (last <= builder.size(row_count))});

  // Padding then adds at most half as many rows again.
  const Expr tile = sym::max(sym::min(sym::floor_div(row_count, 2 * groups), kMostRowsInTile), 1);
  const Expr tile_count = sym::floor_div(row_count + groups * (tile - 1), tile);
  const Wire height = builder.size(tile);
  const Wire tiles_in_group = (last - first + height - 1) / height;
  const Wire last_tile = builder.add(graph::Scan{Op::Add, 0}, {tiles_in_group});
  // How far padding has moved each group's rows.
  const Wire moved = (last_tile - tiles_in_group) * height - first;

  // Spare tiles repeat the last one that is used, so they read no other matrix.
  const Wire used = with_shape(builder.add(graph::Slice{0, groups - 1, 1}, {last_tile}), {});
  const Wire group_of_tile =
      count_ended(last_tile, binary(Op::Min, positions(builder, tile_count), used - 1));
  const Wire shifts = api::broadcast_to(with_shape(pick(moved, group_of_tile), {tile_count, 1}),
                                        {tile_count, tile});
  const Wire padded =
      pick(a, positions(builder, tile_count * tile) - with_shape(shifts, {tile_count * tile}));
  const Wire products =
      builder.add(graph::Matmul{},
                  {with_shape(padded, {tile_count, tile, a.shape()[1]}), pick(b, group_of_tile)});

  const Wire row_numbers = positions(builder, row_count);
  const Wire group_of_row = count_ended(last, row_numbers);
  const Wire result = pick(with_shape(api::cast(products, a.dtype()), {tile_count * tile, columns}),
                           row_numbers + pick(moved, group_of_row));
  const Wire has_group = api::broadcast_to(
      with_shape(group_of_row < builder.size(groups), {row_count, 1}), result.shape());
  return builder.tensor(api::where(has_group, result, constant_like(result, 0)));
}

}  // namespace frit::ops
