"""Diagonals, sliding windows and `as_strided`, with their scatters and gradients.

Where these are not views of Frit's, they are gathers at computed positions.
"""

import math
import operator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.indexing.gathers import select
from frit.pytorch.lowerings.indexing.scatters import (
    accumulated,
    must_add_in_order,
    overwritten,
    scatter_slices,
)
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import example
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import Shape, Size, constant, hint, last_offset
from frit.pytorch.standalone import has_pytorch

# Like a view, their result has the storage offset of their first operand.
_OFFSET_KEEPERS = (
    operator.getitem,
    aten.copy.default,
    aten.as_strided_scatter.default,
    aten.diagonal_scatter.default,
    aten.select_scatter.default,
    aten.slice_scatter.default,
)

# A gather takes about 1 ns more for an element than a strided load. Past this many, it is cheaper
# to end the region, and have the next one read PyTorch's view.
_MOST_GATHERED = 8 << 10


def _is_too_large(shape: Shape) -> str | None:
    if math.prod(map(hint, shape)) <= _MOST_GATHERED or not has_pytorch():
        return None
    return "PyTorch's strides reach its elements faster than a list of positions"


def _lattice(b: Builder, shape: Shape, strides: Shape, start: int = 0) -> Value:
    """The position of each element of a strided view."""
    positions = b.full(shape, start, torch.int64)
    total = positions.tensor
    for axis, stride in enumerate(strides):
        steps = b.ops.iota(total.size(axis)) * b.size(stride)
        total = total + b.along(steps, axis, len(shape))
    return replace(positions, tensor=total)


def _with_last(rank: int, *dims: int) -> list[int]:
    """The permutation that moves `dims` to the end."""
    last = [dim % rank for dim in dims]
    return [axis for axis in range(rank) if axis not in last] + last


# Diagonals


@lowers(Kind.VIEW, aten.diagonal.default)
def _diagonal(b: Builder, x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    length, first_row = b.result.shape[-1], max(-offset, 0)
    if constant(length) == 0:
        return b.full(b.result.shape, 0, x.dtype)
    matrices = b.permute(x, _with_last(x.ndim, dim1, dim2))
    rows = b.slice(matrices, x.ndim - 2, first_row, first_row + length).tensor
    columns = b.ops.iota(rows.size(-2), max(offset, 0))[:, None]
    chosen = b.ops.gather(rows, b.ops.expand(columns, [*rows.shape()[:-1], 1]), -1)
    return replace(x, tensor=b.ops.squeeze(chosen, [-1]))


@lowers(Kind.MOVEMENT, aten.diagonal_scatter)
def _diagonal_scatter(
    b: Builder, base: Value, update: Value, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Value:
    """Broadcasts each element of `update` along its row, and selects it on the diagonal."""
    length, first_row = update.shape[-1], max(-offset, 0)
    if constant(length) == 0:
        return base
    by_row = b.pad(update, update.ndim - 1, first_row, base.shape[dim1] - first_row - length)
    spread = b.unpermute(b.unsqueeze(by_row, by_row.ndim), _with_last(base.ndim, dim1, dim2))
    row, column = (
        b.along(b.ops.iota(base.tensor.size(dim)), base.axis(dim), base.ndim)
        for dim in (dim1, dim2)
    )
    return b.where(column - row == offset, spread, base)


@lowers(Kind.MOVEMENT, aten.diag_embed)
def _diag_embed(b: Builder, x: Value, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Value:
    return _diagonal_scatter(b, b.full(b.result.shape, 0, x.dtype), x, offset, dim1, dim2)


@lowers(Kind.MOVEMENT, aten.diagonal_backward)
def _diagonal_backward(b: Builder, grad: Value, _shape: Shape, *diagonal: int) -> Value:
    return _diag_embed(b, grad, *diagonal)


# Sliding windows


@lowers(Kind.VIEW, aten.unfold.default)
def _unfold(b: Builder, x: Value, dim: int, size: int, step: int) -> Value:
    if x.ndim == 0:
        return b.expand(x, [size])
    axis, count = x.axis(dim), b.result.shape[x.axis(dim)]
    if size != step:
        return replace(x, tensor=b.ops.unfold(x.tensor, axis, size, step))
    # Unlike windows, a reshape fuses with the product or the reduction before it.
    tiles = b.reshape(b.slice(x, axis, 0, count * size), x.shape_with(axis, count, size))
    return b.permute(tiles, _with_last(tiles.ndim, axis + 1))


@lowers(Kind.ARITHMETIC, aten.unfold_backward, declines=must_add_in_order)
def _unfold_backward(
    b: Builder, grad: Value, shape: Shape, dim: int, size: int, step: int
) -> Value:
    if not shape:
        return b.computed(b.ops.sum(b.widen(grad)))
    axis = dim % len(shape)
    count = grad.shape[axis]
    # Eager broadcasts the other axes, which `istft` relies on.
    grad = b.expand(grad, [*shape[:axis], count, *shape[axis + 1 :], size])
    windows = b.unpermute(grad, _with_last(grad.ndim, axis + 1))
    if size == step:
        return b.pad(b.flatten(windows, axis, axis + 2), axis, 0, shape[axis] - count * size)
    zeros, positions = b.full(shape, 0, grad.dtype), _lattice(b, [count, size], [step, 1])
    return scatter_slices(accumulated, b, zeros, axis, positions, windows)


# as_strided


def _memory_order(shape: Shape, strides: Shape) -> list[int] | None:
    """The axes from outermost to innermost, if the elements fill a range of memory."""
    order = sorted(range(len(shape)), key=lambda axis: -hint(strides[axis]))
    expected: Size = 1
    for axis in reversed(order):
        if constant(shape[axis]) != 1 and not statically_known_true(strides[axis] == expected):
            return None
        expected = expected * shape[axis]
    return order


@dataclass(frozen=True)
class _Strided:
    """The elements that `as_strided` names, as positions among those of its operand."""

    # The operand's axes, from outermost to innermost in memory.
    order: list[int]
    start: int
    shape: Shape
    strides: Shape


def _locate(node: fx.Node) -> _Strided | str:
    """The elements, or the reason why Frit, which sees values and not memory, cannot find them."""
    operand = node.all_input_nodes[0]
    x = example(operand)
    shape, strides, offset = (
        fx.map_arg(argument(node, name), example) for name in ("size", "stride", "storage_offset")
    )
    order = _memory_order(x.shape, x.stride())
    if order is None:
        return "its operand has gaps in memory, or repeats elements"
    start = 0 if offset is None else constant(offset - x.storage_offset())
    # No guard holds an input to the offset with which it was traced.
    if start is None or (offset is not None and _has_offset_of_input(operand)):
        return "its offset counts from a place in memory that may vary from call to call"
    last = start + last_offset(shape, strides)
    if start < 0 or not statically_known_true(last < math.prod(x.shape)):
        return "it may reach outside its operand"
    return _Strided(order, start, shape, strides)


def _has_offset_of_input(node: fx.Node) -> bool:
    while node.target in _OFFSET_KEEPERS or getattr(node.target, "is_view", False):
        node = node.all_input_nodes[0]
    return node.op != "call_function"


def _needs_memory(node: fx.Node) -> str | None:
    if isinstance(view := _locate(node), str):
        return view
    return _is_too_large(view.shape) if _memory_order(view.shape, view.strides) is None else None


def _located(b: Builder) -> _Strided:
    found = _locate(b.node)
    assert isinstance(found, _Strided)
    return found


@lowers(Kind.VIEW, aten.as_strided.default, declines=_needs_memory)
def _as_strided(b: Builder, x: Value, *_: Any) -> Value:
    view = _located(b)
    memory, count = b.ravel(b.permute(x, view.order)), math.prod(view.shape)
    order = _memory_order(view.shape, view.strides)
    if order is None:
        return select(b, memory, 0, _lattice(b, view.shape, view.strides, view.start))
    run = b.slice(memory, 0, view.start, view.start + count)
    return b.unpermute(b.reshape(run, [view.shape[axis] for axis in order]), order)


@lowers(Kind.EXACT, aten.as_strided_scatter.default, declines=_needs_memory)
def _as_strided_scatter(b: Builder, base: Value, update: Value, *_: Any) -> Value:
    view = _located(b)
    permuted = b.permute(base, view.order)
    memory, order = b.ravel(permuted), _memory_order(view.shape, view.strides)
    if order is None:
        positions = _lattice(b, view.shape, view.strides, view.start)
        memory = scatter_slices(overwritten, b, memory, 0, positions, update)
    else:
        run = b.ravel(b.permute(update, order))
        after = b.slice(memory, 0, view.start + run.shape[0], memory.shape[0])
        memory = b.cat([b.slice(memory, 0, 0, view.start), run, after], 0)
    return b.unpermute(b.reshaped_like(memory, permuted), view.order)
