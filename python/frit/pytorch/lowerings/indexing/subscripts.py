"""Subscripts that hold tensors: `x[i, :, j]`, `x[i] = y` and `x[mask] = y`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import torch
from torch import fx

from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.indexing.gathers import select, wrapped
from frit.pytorch.lowerings.indexing.scatters import (
    accumulated,
    must_accumulate_in_order,
    overwritten,
    require_shape,
    scatter_slices,
)
from frit.pytorch.lowerings.registry import Kind, lowers_checked
from frit.pytorch.lowerings.scans import why_gpu_idles
from frit.pytorch.metadata import example
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import constant

# None stands for `:`.
Subscript: TypeAlias = Sequence[Value | None]

_MASKS = (torch.bool, torch.uint8)


def _entries(subscript: Sequence[Any]) -> dict[int, Any]:
    return {axis: index for axis, index in enumerate(subscript) if index is not None}


class _OneAxis:
    """A subscript of integers, as one that indexes a single axis.

        x[:, i, j]    of [2, 3, 4]    is    [2, 12][:, 4 * i + j]
        x[i, :, j]    of [2, 3, 4]    is    [8, 3][4 * i + j]

    As in NumPy, the indexed axes move to the front unless they are neighbours.
    """

    def __init__(self, b: Builder, x: Value, subscript: Subscript) -> None:
        entries = _entries(subscript)
        axes = list(entries)
        self.axis = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        others = [axis for axis in range(x.ndim) if axis not in entries]
        self._order = [*others[: self.axis], *axes, *others[self.axis :]]
        self._permuted = b.permute(x, self._order)
        self.operand = b.flatten(self._permuted, self.axis, self.axis + len(axes))
        self.positions = _positions(b, x, entries)

    def restored(self, b: Builder, operand: Value) -> Value:
        return b.unpermute(b.reshaped_like(operand, self._permuted), self._order)


def _positions(b: Builder, x: Value, entries: dict[int, Value]) -> Value:
    """The row-major position of each selected element among the indexed axes."""
    indices = {axis: wrapped(b, index, x.tensor.size(axis)) for axis, index in entries.items()}
    if len(indices) == 1:
        return next(iter(indices.values()))
    shape = torch.broadcast_shapes(*(index.shape for index in indices.values()))
    # No index is then used, so none can be out of range.
    if math.prod(shape) == 0:
        return b.full(shape, 0, torch.int64)
    positions = b.full([], 0, torch.int64).tensor
    for axis, index in indices.items():
        # Looking an index up checks it against its own axis, which the sum would hide.
        valid = Value(b.ops.iota(x.tensor.size(axis)), [x.shape[axis]], torch.int64)
        checked = b.expand(select(b, valid, 0, index), shape)
        positions = positions * x.tensor.size(axis) + checked.tensor
    return Value(positions, shape, torch.int64)


def _has_mask(node: fx.Node) -> str | None:
    indices = _entries(argument(node, "indices")).values()
    if any(example(index).dtype in _MASKS for index in indices):
        return "the number of elements that its mask selects depends on data"
    return None


@lowers_checked(Kind.MOVEMENT, aten.index.Tensor, aten._unsafe_index.Tensor, declines=_has_mask)
def _index(b: Builder, x: Value, subscript: Subscript) -> Value:
    plain = _OneAxis(b, x, subscript)
    return select(b, plain.operand, plain.axis, plain.positions)


def _why_pytorch_puts(node: fx.Node) -> str | None:
    reason = _has_mask(node)
    if reason is None:
        return must_accumulate_in_order(node)
    (axis, mask), *others = _entries(argument(node, "indices")).items()
    # The axis of the values that goes with the selected elements, counted from the end.
    selected = axis + example(mask).ndim - example(node).ndim - 1
    extents = example(argument(node, "values")).shape
    is_uniform = len(extents) < -selected or constant(extents[selected]) == 1
    return None if is_uniform and not others else reason


def _without_extra_axes(b: Builder, values: Value, rank: int) -> Value:
    """The values may have more leading axes of extent 1 than the place that they fill."""
    return values if values.ndim <= rank else b.reshape(values, values.shape[values.ndim - rank :])


def _put_under_mask(
    b: Builder, base: Value, axis: int, mask: Value, values: Value, accumulate: bool
) -> Value:
    """All the selected elements get the same values, so their number does not matter."""
    require_shape(b, "mask", mask, base.shape[axis : axis + mask.ndim])
    after = base.ndim - axis - mask.ndim
    values = _without_extra_axes(b, values, axis + 1 + after)
    if values.ndim > after:
        values = b.reshape(values, values.shape_with(values.ndim - after - 1, *[1] * mask.ndim))
    if accumulate:
        values = b.computed(b.widen(base) + b.widen(b.broadcastable(values), like=base.dtype))
    flags = b.reshape(b.cast(mask, torch.bool), [*mask.shape, *[1] * after])
    return b.where(flags.tensor, values, base)


@lowers_checked(
    Kind.EXACT, aten.index_put.default, aten._unsafe_index_put.default, declines=_why_pytorch_puts
)
def _index_put(
    b: Builder, base: Value, subscript: Subscript, values: Value, accumulate: bool = False
) -> Value:
    axis, first = next(iter(_entries(subscript).items()))
    if first.dtype in _MASKS:
        return _put_under_mask(b, base, axis, first, values, accumulate)
    plain = _OneAxis(b, base, subscript)
    shape = plain.operand.shape_with(plain.axis, *plain.positions.shape)
    require_shape(b, "values", values, shape, broadcasts=True)
    updates = b.expand(_without_extra_axes(b, values, len(shape)), shape)
    write = accumulated if accumulate else overwritten
    return plain.restored(
        b, scatter_slices(write, b, plain.operand, plain.axis, plain.positions, updates)
    )


def _why_pytorch_scatters_by_mask(node: fx.Node) -> str | None:
    if math.prod(example(argument(node, "source")).shape) == 0:
        return "its source is empty"
    return why_gpu_idles(node, [math.prod(example(node).shape)], 0)


@lowers_checked(Kind.MOVEMENT, aten.masked_scatter.default, declines=_why_pytorch_scatters_by_mask)
def _masked_scatter(b: Builder, base: Value, mask: Value, source: Value) -> Value:
    """The k-th element under the mask gets the k-th of the source: a scan, and then a gather."""
    mask = b.expand(mask, b.result.shape)
    flags = b.ravel(mask)
    counts = b.ops.maximum(b.ops.cumsum(b.widen(flags), 0) - 1, 0)
    positions = b.reshaped_like(replace(flags, tensor=counts, dtype=torch.int64), mask)
    return b.where(mask.tensor, select(b, b.ravel(source), 0, positions), base)
