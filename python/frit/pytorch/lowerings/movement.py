"""Operators that copy, join or select elements.

All are written as slices, cats, pads, broadcasts and reshapes, whose indices Frit can reason about.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from frit.pytorch.builder import Builder, Number, Value
from frit.pytorch.lowerings.collectives import writes_collective
from frit.pytorch.lowerings.elementwise import Operand
from frit.pytorch.lowerings.registry import Kind, lowers, needs_constant
from frit.pytorch.lowerings.views import from_front, slice_bounds, transpose
from frit.pytorch.metadata import widened
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import Shape, Size, constant


@lowers(Kind.MOVEMENT, aten.clone, aten.lift_fresh_copy, aten._to_copy)
def _to_copy(b: Builder, x: Value, **_options: Any) -> Value:
    return b.cast(x, b.result.dtype)


@lowers(Kind.ARITHMETIC, torch.ops.prims.convert_element_type)
def _inserted_cast(b: Builder, x: Value, dtype: torch.dtype) -> Value:
    """PyTorch's own passes write this cast. It is not the user's, so a chain goes on through it."""
    return Value.computed(b.held_as(x, widened(dtype)), x.shape, dtype)


@lowers(Kind.MOVEMENT, aten.copy.default, aten.fill.Tensor, unread=(0,))
def _copy(b: Builder, _target: None, source: Value, *_: Any) -> Value:
    return b.expand(b.cast(source, b.result.dtype), b.result.shape)


@lowers(Kind.UPDATE, aten.copy_.default)
def _update(b: Builder, _target: Value, source: Value, *_: Any) -> Value:
    return b.rounded(_copy(b, None, source))


@lowers(Kind.MOVEMENT, aten.where.self)
def _where(b: Builder, condition: Value, chosen: Value, otherwise: Value) -> Value:
    return b.where(b.broadcastable(b.cast(condition, torch.bool)).tensor, chosen, otherwise)


@lowers(Kind.MOVEMENT, aten.masked_fill)
def _masked_fill(b: Builder, x: Value, mask: Value, fill: Value | Number) -> Value:
    return _where(b, mask, fill if isinstance(fill, Value) else b.full([], fill, x.dtype), x)


@lowers(Kind.EXACT, aten.nan_to_num)
def _nan_to_num(
    b: Builder, x: Value, nan: Operand = None, posinf: Operand = None, neginf: Operand = None
) -> Value:
    if not x.dtype.is_floating_point:
        return x
    # Rounding may be what makes an element infinite.
    result = x = b.rounded(x)
    largest = torch.finfo(x.dtype).max
    for test, given, default in (
        (b.ops.isnan, nan, 0.0),
        (b.ops.isposinf, posinf, largest),
        (b.ops.isneginf, neginf, -largest),
    ):
        replacement = b.full([], default if given is None else given, x.dtype)
        result = b.where(test(x.tensor), replacement, result)
    return result


@lowers(Kind.MOVEMENT, aten.tril, aten.triu)
def _triangle(b: Builder, x: Value, diagonal: Size = 0) -> Value:
    return replace(x, tensor=getattr(b.ops, b.name)(x.tensor, b.size(diagonal, of=x)))


@lowers(Kind.MOVEMENT, aten.cat.default)
def _cat(b: Builder, pieces: Sequence[Value], dim: int = 0) -> Value:
    # PyTorch skips a piece of shape [0], whatever the rank of the others.
    pieces = [x for x in pieces if x.ndim == b.result.ndim]
    return b.cat(pieces, pieces[0].axis(dim))


@lowers(Kind.MOVEMENT, aten.stack)
def _stack(b: Builder, pieces: Sequence[Value], dim: int = 0) -> Value:
    axis = dim % b.result.ndim
    return b.cat([b.unsqueeze(x, axis) for x in pieces], axis)


@lowers(Kind.MOVEMENT, aten.flip)
def _flip(b: Builder, x: Value, dims: Sequence[int]) -> Value:
    for dim in dims if x.ndim else ():
        x = b.flip(x, x.axis(dim))
    return x


@lowers(Kind.MOVEMENT, aten.rot90)
def _rot90(b: Builder, x: Value, k: int = 1, dims: Sequence[int] = (0, 1)) -> Value:
    first, second = dims
    x = _flip(b, x, ((), (second,), (first, second), (first,))[k % 4])
    return transpose(b, x, first, second) if k % 2 else x


@lowers(Kind.MOVEMENT, aten.roll)
def _roll(b: Builder, x: Value, shifts: Shape, dims: Sequence[int] = ()) -> Value:
    if math.prod(x.shape) == 0:
        return x
    if not dims:
        return b.reshape(_roll(b, b.reshape(x, [math.prod(x.shape)]), shifts, [0]), x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        axis, extent = x.axis(dim), x.shape[dim]
        # Where the bounds are known, a remainder would only hide the extents of the pieces.
        if statically_known_true(shift <= 0) and statically_known_true(-shift <= extent):
            cut = -shift
        elif statically_known_true(shift >= 0) and statically_known_true(shift <= extent):
            cut = extent - shift
        else:
            cut = extent - shift % extent
        x = b.cat([b.slice(x, axis, cut, extent), b.slice(x, axis, 0, cut)], axis)
    return x


@lowers(Kind.MOVEMENT, aten.repeat)
def _repeat(b: Builder, x: Value, repeats: Shape) -> Value:
    """[3, 4] repeated (2, 1) is [1, 3, 4], expanded to [2, 3, 4] and reshaped to [6, 4]."""
    for _ in range(len(repeats) - x.ndim):
        x = b.unsqueeze(x, 0)
    for axis, count in enumerate(repeats):
        if constant(count) != 1:
            extent = x.shape[axis]
            copies = b.expand(b.unsqueeze(x, axis), x.shape_with(axis, count, extent))
            x = b.reshape(copies, x.shape_with(axis, count * extent))
    return x


@lowers(Kind.MOVEMENT, aten.pixel_shuffle)
def _pixel_shuffle(b: Builder, x: Value, factor: int) -> Value:
    *batch, channels, height, width = x.shape
    blocks = b.reshape(x, [*batch, channels // factor**2, factor, factor, height, width])
    return b.reshape(_permute_last(b, blocks, [2, 0, 3, 1]), b.result.shape)


@lowers(Kind.MOVEMENT, aten.pixel_unshuffle)
def _pixel_unshuffle(b: Builder, x: Value, factor: int) -> Value:
    *leading, height, width = x.shape
    blocks = b.reshape(x, [*leading, height // factor, factor, width // factor, factor])
    return b.reshape(_permute_last(b, blocks, [1, 3, 0, 2]), b.result.shape)


def _permute_last(b: Builder, x: Value, order: Sequence[int]) -> Value:
    first = x.ndim - len(order)
    return b.permute(x, [*range(first), *(first + axis for axis in order)])


def _overwrite(b: Builder, base: Value, update: Value, axis: int, start: Size, step: int) -> Value:
    """`base`, with `update` at `start`, `start + step` and so on.

    A stepped update is one column of the window that it touches, seen as rows of `step`:

        base[1::3] = [x, y]        [a, b, c,       cat([a], [x], [c],
                                    d, e, f]   ->      [d], [y], [f])
    """
    count, extent = update.shape[axis], base.shape[axis]
    if count == 0:
        return base
    if writes_collective(b.node):
        base, starts = (
            b.rounded(base),
            [b.size(start) if k == axis else 0 for k in range(base.ndim)],
        )
        piece = b.rounded(b.cast(update, base.dtype)).tensor
        return replace(base, tensor=b.ops.dynamic_update_slice(base.tensor, piece, starts))
    if step == 1 and (first := constant(start)) is not None:
        return b.overwrite(base, update, axis, first)
    column = (constant(start) or 0) % step
    start = start - column
    span = count * step
    # The last row may hang over the end. It is then padded, and cropped again.
    overhang = (
        0 if step == 1 or statically_known_true(start + span <= extent) else step - 1 - column
    )
    end = start + span - overhang
    if step != 1:
        window = b.pad(b.slice(base, axis, start, end), axis, 0, overhang)
        rows = b.reshape(window, base.shape_with(axis, count, step))
        left, right = b.slice(rows, axis + 1, 0, column), b.slice(rows, axis + 1, column + 1, step)
        rows = b.cat([left, b.unsqueeze(update, axis + 1), right], axis + 1)
        update = b.pad(b.reshape(rows, base.shape_with(axis, span)), axis, 0, -overhang)
    return b.cat([b.slice(base, axis, 0, start), update, b.slice(base, axis, end, extent)], axis)


@lowers(Kind.MOVEMENT, aten.slice_scatter, declines=needs_constant("step"))
def _slice_scatter(
    b: Builder,
    base: Value,
    update: Value,
    dim: int = 0,
    start: Size | None = None,
    end: Size | None = None,
    step: int = 1,
) -> Value:
    start, _ = slice_bounds(base.shape[dim], start, end)
    return _overwrite(b, base, update, base.axis(dim), start, step)


@lowers(Kind.MOVEMENT, aten.select_scatter)
def _select_scatter(b: Builder, base: Value, update: Value, dim: int, index: Size) -> Value:
    axis = base.axis(dim)
    start = from_front(index, base.shape[axis])
    return _overwrite(b, base, b.unsqueeze(update, axis), axis, start, 1)


@lowers(Kind.MOVEMENT, aten.slice_backward, declines=needs_constant("step"))
def _slice_backward(
    b: Builder, grad: Value, shape: Shape, dim: int, start: Size, end: Size, step: int
) -> Value:
    return _slice_scatter(b, b.full(shape, 0, grad.dtype), grad, dim, start, end, step)


@lowers(Kind.MOVEMENT, aten.select_backward)
def _select_backward(b: Builder, grad: Value, shape: Shape, dim: int, index: Size) -> Value:
    return _select_scatter(b, b.full(shape, 0, grad.dtype), grad, dim, index)
