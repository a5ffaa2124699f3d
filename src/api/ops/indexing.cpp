#include "frit/indexing.h"

#include <array>

#include "api/ops/vocabulary.h"

namespace frit::ops {
namespace {

Wire take_indices(Builder& builder, const Tensor& indices) {
  if (!is_integer(indices.dtype())) {
    fail<Error::Kind::Type>("{}: the indices must be integers, not {}", builder.name(),
                            indices.dtype());
  }
  return api::cast(builder.take(indices), DType::Int64);
}

/// Lets negative indices count from the end. One that is too low stays, for the error to quote.
Wire wrapped(Wire indices, const Expr& extent) {
  const Wire from_end = indices + indices.builder->size(extent);
  const Wire is_negative = indices < 0;
  return api::where(is_negative & (from_end >= 0), from_end, indices);
}

/// One index for each element of the slices of `x` along `axis` that the vector `indices` names.
Wire for_whole_slices(Wire indices, Wire x, int axis) {
  if (indices.rank() > 1) {
    fail("{}: the indices have the shape {}, but must have rank 0 or 1", x.builder->name(),
         bracketed(indices.shape()));
  }
  Shape own(x.rank(), 1);
  Shape whole = x.shape();
  own[axis] = whole[axis] = sym::product(indices.shape());
  return broadcast_to(with_shape(indices, own), whole);
}

void require_rank_of(Wire indices, Wire x, std::string_view role) {
  if (x.rank() == indices.rank()) return;
  fail("{}: the indices {} and the {} {} differ in rank", x.builder->name(),
       bracketed(indices.shape()), role, bracketed(x.shape()));
}

/// The start of `x` along `axis`, as far as `indices` reach.
Wire cropped(Wire x, int axis, Wire indices, std::string_view role) {
  const Expr extent = indices.shape()[axis];
  const Expr spare = x.shape()[axis] - extent;
  if (spare == 0) return x;
  if (spare.is_constant() && spare.constant_term() < 0) {
    fail("{}: the indices {} are longer than the {} {} along axis {}", x.builder->name(),
         bracketed(indices.shape()), role, bracketed(x.shape()), axis);
  }
  return x.builder->add(graph::Slice{axis, 0, extent}, {x});
}

Wire selected(Wire x, Wire indices, int axis) {
  return x.builder->add(graph::Gather{axis}, {x, for_whole_slices(indices, x, axis)});
}

void require_dtype_of(Wire x, Wire updates) {
  if (updates.dtype() == x.dtype()) return;
  fail<Error::Kind::Type>("{}: the updates are {}, but the tensor is {}; cast one of them",
                          x.builder->name(), updates.dtype(), x.dtype());
}

template <Op kCombiner>
Wire combined_at(Wire x, Wire indices, Wire updates, int axis) {
  require_dtype_of(x, updates);
  const DType computed = api::widened(x.dtype());
  const graph::Scatter scatter{graph::combiner_for(kCombiner, computed), axis};
  const Wire total =
      x.builder->add(scatter, {api::cast(x, computed), indices, api::cast(updates, computed)});
  return api::cast(total, x.dtype());
}

Wire written_at(Wire x, Wire indices, Wire updates, int axis) {
  require_dtype_of(x, updates);
  return x.builder->add(graph::Scatter{std::nullopt, axis}, {x, indices, updates});
}

/// Applies `write` to the corner of `x` that the indices reach, and puts the rest back around it.
Tensor scatter_with(std::string_view name, Wire (*write)(Wire, Wire, Wire, int), const Tensor& x,
                    const Tensor& indices, const Operand& updates, int64_t axis) {
  Builder builder(x, name);
  Wire result = builder.take(x);
  const Wire places = take_indices(builder, indices);
  const int along = builder.take_axis(axis, result.rank());
  require_rank_of(places, result, "tensor");

  Wire values = builder.take(updates);
  if (updates.is_scalar()) {
    values = broadcast_to(api::checked_cast(values, x.dtype(), "the update"), places.shape());
  }
  require_rank_of(places, values, "updates");

  std::vector<std::pair<int, Wire>> rests;
  for (int other = 0; other < x.rank(); ++other) {
    values = cropped(values, other, places, "updates");
    const Expr reached = places.shape()[other];
    const Expr spare = result.shape()[other] - reached;
    if (other == along || spare == 0) continue;
    const Wire corner = cropped(result, other, places, "tensor");
    rests.emplace_back(other, builder.add(graph::Slice{other, reached, spare}, {result}));
    result = corner;
  }
  result = write(result, places, values, along);
  for (; !rests.empty(); rests.pop_back()) {
    result = builder.add(graph::Cat{rests.back().first}, {result, rests.back().second});
  }
  return builder.tensor(result);
}

}  // namespace

Tensor index_select(const Tensor& x, const Tensor& indices, int64_t axis) {
  Builder builder(x, "index_select");
  const int along = builder.take_axis(axis, x.rank());
  return builder.tensor(selected(builder.take(x), take_indices(builder, indices), along));
}

Tensor embedding(const Tensor& indices, const Tensor& weight) {
  Builder builder(weight, "embedding");
  const Wire table = builder.take(weight);
  if (table.rank() != 2) {
    fail("embedding: the weight has the shape {}, but must be a matrix", bracketed(table.shape()));
  }
  const Wire places = take_indices(builder, indices);
  Shape shape = places.shape();
  const Wire rows = selected(table, with_shape(places, {sym::product(shape)}), 0);
  shape.push_back(table.shape()[1]);
  return builder.tensor(with_shape(rows, shape));
}

Tensor gather(const Tensor& x, const Tensor& indices, int64_t axis) {
  Builder builder(x, "gather");
  Wire source = builder.take(x);
  const Wire places = take_indices(builder, indices);
  const int along = builder.take_axis(axis, x.rank());
  require_rank_of(places, source, "tensor");
  for (int other = 0; other < x.rank(); ++other) {
    if (other != along) source = cropped(source, other, places, "tensor");
  }
  return builder.tensor(builder.add(graph::Gather{along}, {source, places}));
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int64_t axis) {
  Builder builder(x, "take_along_axis");
  const Wire source = builder.take(x);
  const Wire places = take_indices(builder, indices);
  const int along = builder.take_axis(axis, x.rank());
  require_rank_of(places, source, "tensor");
  std::array operands = {source, wrapped(places, source.shape()[along])};
  api::broadcast_together(operands, along);
  return builder.tensor(builder.add(graph::Gather{along}, {operands[0], operands[1]}));
}

Tensor scatter(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis) {
  return scatter_with("scatter", written_at, x, indices, updates, axis);
}

Tensor scatter_add(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis) {
  return scatter_with("scatter_add", combined_at<Op::Add>, x, indices, updates, axis);
}

Tensor scatter_mul(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis) {
  return scatter_with("scatter_mul", combined_at<Op::Mul>, x, indices, updates, axis);
}

Tensor scatter_min(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis) {
  return scatter_with("scatter_min", combined_at<Op::Min>, x, indices, updates, axis);
}

Tensor scatter_max(const Tensor& x, const Tensor& indices, const Operand& updates, int64_t axis) {
  return scatter_with("scatter_max", combined_at<Op::Max>, x, indices, updates, axis);
}

Tensor index_add(const Tensor& x, const Tensor& indices, const Tensor& updates, int64_t axis) {
  Builder builder(x, "index_add");
  const Wire base = builder.take(x);
  const int along = builder.take_axis(axis, x.rank());
  const Wire places = for_whole_slices(take_indices(builder, indices), base, along);
  return builder.tensor(combined_at<Op::Add>(base, places, builder.take(updates), along));
}

Tensor index_put_accumulate(const Tensor& x, const Tensor& indices, const Tensor& updates) {
  Builder builder(x, "index_put_accumulate");
  const Wire base = builder.take(x);
  const int along = builder.take_axis(0, x.rank());
  const Wire rows = wrapped(take_indices(builder, indices), base.shape()[along]);
  const Wire places = for_whole_slices(rows, base, along);
  const Wire values = broadcast_to(builder.take(updates), places.shape());
  return builder.tensor(combined_at<Op::Add>(base, places, values, along));
}

}  // namespace frit::ops
