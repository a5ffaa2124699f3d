// Views of a tensor's bits as another dtype. The graph has only those of the same width.

#include <algorithm>
#include <string>

#include "api/builder/broadcasting.h"
#include "api/builder/primitives.h"
#include "support/fail.h"

namespace frit::api {
namespace {

DType unsigned_dtype(int bytes) {
  return *std::ranges::find_if(kAllDTypes, [&](DType dtype) {
    return is_unsigned_integer(dtype) && size_of(dtype) == bytes;
  });
}

/// Each unsigned element becomes a run of narrower ones, the low bits first.
Wire split_words(Wire words, DType narrow) {
  const int64_t ratio = size_of(words.dtype()) / size_of(narrow);
  graph::Shape shape = words.shape();
  shape.emplace_back(1);
  const Wire column = with_shape(words, shape);
  shape.back() = ratio;
  const Wire shifts =
      cast(words.builder->add(graph::Iota{ratio}), words.dtype()) * (8 * size_of(narrow));
  const Wire pieces = cast(broadcast_to(column, shape) >> broadcast_to(shifts, shape), narrow);
  shape.pop_back();
  shape.back() = shape.back() * ratio;
  return with_shape(pieces, shape);
}

/// The last axis in runs of `length`, along a new last axis.
Wire in_runs(Wire x, int64_t length) {
  Builder& builder = *x.builder;
  graph::Shape shape = x.shape();
  builder.require({builder.size(shape.back())},
                  [length, name = std::string(builder.name())](std::span<const Number> extent) {
                    if (std::get<int64_t>(extent[0]) % length == 0) return;
                    fail("{}: the last extent, {}, must be a multiple of {} for the wider dtype",
                         name, std::get<int64_t>(extent[0]), length);
                  });
  shape.back() = sym::floor_div(shape.back(), length);
  shape.emplace_back(length);
  return with_shape(x, shape);
}

Wire join_words(Wire pieces, DType wide) {
  const int bytes = size_of(pieces.dtype());
  const Wire runs = in_runs(pieces, size_of(wide) / bytes);
  graph::Shape shape = runs.shape();
  shape.pop_back();
  const auto piece = [&](int k) {
    const Wire column = runs.builder->add(graph::Slice{pieces.rank(), k, 1}, {runs});
    return cast(with_shape(column, shape), wide);
  };
  Wire words = piece(0);
  for (int k = 1; k * bytes < size_of(wide); ++k)
    words = words | binary(Op::ShiftLeft, piece(k), int64_t{8} * bytes * k);
  return words;
}

/// The parts of each element follow one another along the last axis.
Wire flattened_pairs(Wire z) {
  graph::Shape shape = z.shape();
  shape.back() = shape.back() * 2;
  return with_shape(z.builder->add(graph::AsReal{}, {z}), shape);
}

}  // namespace

Wire bitcast(Wire x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  const bool has_same_width = size_of(from) == size_of(dtype);
  if (from == DType::Bool || dtype == DType::Bool ||
      (has_same_width && !is_complex(from) && !is_complex(dtype)))
    return x.builder->add(graph::Elementwise{Op::Bitcast, dtype}, {x});
  if (x.rank() == 0) {
    if (has_same_width) return with_shape(bitcast(with_shape(x, {1}), dtype), {});
    fail("{}: cannot view the bits of {} as {} with no axis to rescale", x.builder->name(), from,
         dtype);
  }
  if (is_complex(from)) return bitcast(flattened_pairs(x), dtype);
  if (is_complex(dtype))
    return x.builder->add(graph::AsComplex{}, {in_runs(bitcast(x, part_dtype(dtype)), 2)});
  const Wire bits = bitcast(x, unsigned_dtype(size_of(from)));
  const DType resized = unsigned_dtype(size_of(dtype));
  return bitcast(
      size_of(dtype) < size_of(from) ? split_words(bits, resized) : join_words(bits, resized),
      dtype);
}

}  // namespace frit::api
