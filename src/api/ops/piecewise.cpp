// The operators whose result comes from one source in some places, and from another elsewhere.

#include "api/ops/vocabulary.h"

namespace frit::ops {
namespace {

Wire without_padding(Wire x, int axis) {
  const auto* padding = x.node().as<graph::Pad>();
  return padding != nullptr && padding->axis == axis ? Wire{x.builder, x.node().operands[0]} : x;
}

/// Keeps the elements of `x` for which `keeps(column - row, diagonal)` holds.
Tensor triangle(std::string_view name, const Tensor& x, const Operand& diagonal,
                Wire (*keeps)(Wire, Wire)) {
  Builder builder(x, name);
  const Wire input = builder.take(x);
  const Shape shape = input.shape();
  if (shape.size() < 2) fail("{}: the shape {} has fewer than two axes", name, bracketed(shape));
  const Wire limit = builder.take_integer(diagonal, "diagonal");
  const Expr& height = shape[shape.size() - 2];
  const Wire rows = builder.add(graph::Reshape{{height, 1}}, {builder.add(graph::Iota{height})});
  const Wire columns = builder.add(graph::Iota{shape.back()});
  const Wire offset = broadcast_to(columns, shape) - broadcast_to(rows, shape);
  const Wire is_kept = keeps(offset, api::cast(limit, DType::Int64));
  return builder.tensor(api::where(is_kept, input, constant_like(input, 0)));
}

}  // namespace

Tensor pad(const Tensor& x, const Sizes& widths, const Operand& value) {
  Builder builder(x, "pad");
  Wire result = builder.take(x);
  const Shape sizes = builder.take_sizes(widths, "width");
  if (sizes.size() % 2 != 0 || std::ssize(sizes) / 2 > x.rank()) {
    fail("pad: the widths {} must be pairs, and at most one for each axis of {}", bracketed(sizes),
         bracketed(result.shape()));
  }
  const Wire fill = api::checked_cast(builder.take_scalar(value, "value"), x.dtype(), "the value");
  int axis = x.rank() - 1;
  for (size_t pair = 0; pair < sizes.size(); pair += 2, --axis) {
    if (sizes[pair] == 0 && sizes[pair + 1] == 0) continue;
    result = builder.add(graph::Pad{axis, sizes[pair], sizes[pair + 1]}, {result, fill});
  }
  return builder.tensor(result);
}

Tensor cat(const std::vector<Tensor>& tensors, int64_t axis, bool already_padded) {
  if (tensors.empty()) fail("cat: there are no tensors to join");
  Builder builder(tensors.front(), "cat");
  const int along = builder.take_axis(axis, tensors.front().rank());
  std::vector<Wire> pieces;
  for (const Tensor& tensor : tensors) {
    const Wire piece = builder.take(tensor);
    pieces.push_back(already_padded ? without_padding(piece, along) : piece);
  }
  return builder.tensor(pieces.size() == 1 ? pieces[0] : builder.add(graph::Cat{along}, pieces));
}

Tensor triu(const Tensor& x, const Operand& diagonal) {
  return triangle("triu", x, diagonal, [](Wire offset, Wire limit) { return offset >= limit; });
}

Tensor tril(const Tensor& x, const Operand& diagonal) {
  return triangle("tril", x, diagonal, [](Wire offset, Wire limit) { return offset <= limit; });
}

}  // namespace frit::ops
