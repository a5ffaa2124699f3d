"""The views that are slices, reshapes, permutations and broadcasts."""

import itertools
from typing import Any, TypeAlias

import torch
from torch import fx

from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.registry import Kind, lowers, needs_constant
from frit.pytorch.metadata import DATA_TYPES, example
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import Shape, Size, constant, hint
from frit.pytorch.standalone import has_pytorch

Bound: TypeAlias = Size | None


def from_front(index: Size, extent: Size) -> Size:
    return index + extent if index < 0 else index


def slice_bounds(extent: Size, start: Bound, end: Bound) -> tuple[Size, Size]:
    """Python's clamping. Tracing has made the same comparisons, so they add no guard."""

    def clamp(index: Size, lowest: Size) -> Size:
        if constant(index) == torch.iinfo(torch.int64).max:
            return extent
        index = from_front(index, extent)
        return lowest if index < lowest else extent if index > extent else index

    start = 0 if start is None else clamp(start, 0)
    return start, extent if end is None else clamp(end, start)


@lowers(Kind.VIEW, aten.alias, aten.detach, aten.lift_fresh)
def _alias(b: Builder, x: Value) -> Value:
    return x


@lowers(Kind.VIEW, aten.view.default, aten._unsafe_view)
def _view(b: Builder, x: Value, shape: Shape) -> Value:
    # The caller's -1 says more than the quotient that tracing put in its place.
    pairs = zip(shape, b.result.shape, strict=True)
    return b.reshape(x, [asked if constant(found) is None else found for asked, found in pairs])


@lowers(Kind.VIEW, aten.squeeze, aten.unsqueeze)
def _with_other_unit_axes(b: Builder, x: Value, *_: Any) -> Value:
    return b.reshape(x, b.result.shape)


def _why_pytorch_reinterprets(node: fx.Node) -> str | None:
    base = node.all_input_nodes[0]
    old, new = example(base).dtype, example(node).dtype
    if torch.bool in (old, new):
        return "Frit reinterprets only numbers"
    while getattr(base.target, "is_view", False):
        base = base.all_input_nodes[0]
    if old.itemsize != new.itemsize and base.op != "call_function" and has_pytorch():
        return "a view of memory is free, where Frit would shift each element's bits"
    return None


@lowers(Kind.VIEW, aten.view.dtype, declines=_why_pytorch_reinterprets)
def _view_as_dtype(b: Builder, x: Value, dtype: torch.dtype) -> Value:
    return Value(b.ops.bitcast(b.rounded(x).tensor, DATA_TYPES[dtype]), b.result.shape, dtype)


@lowers(Kind.VIEW, aten.permute)
def _permute(b: Builder, x: Value, dims: list[int]) -> Value:
    return b.permute(x, [x.axis(dim) for dim in dims])


@lowers(Kind.VIEW, aten.transpose.int, aten.t)
def transpose(b: Builder, x: Value, dim0: int = 0, dim1: int = -1) -> Value:
    swapped = {x.axis(dim0): x.axis(dim1), x.axis(dim1): x.axis(dim0)}
    return b.permute(x, [swapped.get(axis, axis) for axis in range(x.ndim)])


@lowers(Kind.VIEW, aten.expand)
def _expand(b: Builder, x: Value, *_: Any, **_options: Any) -> Value:
    return b.expand(x, b.result.shape)


@lowers(Kind.VIEW, aten.slice.Tensor, declines=needs_constant("step"))
def _slice(
    b: Builder, x: Value, dim: int = 0, start: Bound = None, end: Bound = None, step: int = 1
) -> Value:
    return b.slice(x, x.axis(dim), *slice_bounds(x.shape[dim], start, end), step)


@lowers(Kind.MOVEMENT, aten.narrow_copy)
def _narrow_copy(b: Builder, x: Value, dim: int, start: Size, length: Size) -> Value:
    start = from_front(start, x.shape[dim])
    return b.slice(x, x.axis(dim), start, start + length)


@lowers(Kind.VIEW, aten.select.int)
def _select(b: Builder, x: Value, dim: int, index: Size) -> Value:
    axis = x.axis(dim)
    index = from_front(index, x.shape[axis])
    return b.reshape(b.slice(x, axis, index, index + 1), x.shape_with(axis))


@lowers(Kind.VIEW, aten.unbind.int)
def _unbind(b: Builder, x: Value, dim: int = 0) -> list[Value]:
    return [_select(b, x, dim, index) for index in range(hint(x.shape[dim]))]


@lowers(Kind.VIEW, aten.split_with_sizes, aten.unsafe_split_with_sizes)
def _split_with_sizes(b: Builder, x: Value, extents: Shape, dim: int = 0) -> list[Value]:
    bounds = [0, *itertools.accumulate(extents[:-1]), x.shape[dim]]
    return [b.slice(x, x.axis(dim), start, end) for start, end in itertools.pairwise(bounds)]


@lowers(Kind.VIEW, aten.split.Tensor, aten.unsafe_split.Tensor)
def _split(b: Builder, x: Value, extent: Size, dim: int = 0) -> list[Value]:
    # Tracing has guarded on the number of pieces.
    whole = hint(x.shape[dim])
    count = -(-whole // hint(extent)) if whole else 1
    return _split_with_sizes(b, x, [extent] * count, dim)
