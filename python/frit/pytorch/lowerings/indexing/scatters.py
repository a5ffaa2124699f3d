"""Operators that write at positions held in a tensor.

Each is a way to place updates (element by element, or slice by slice) and a way to write them.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import torch
from torch import fx

from frit.graph.dtypes import DataType
from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Number, Value
from frit.pytorch.devices import is_for_gpu
from frit.pytorch.lowerings.indexing.gathers import as_result, matched, select, wrapped
from frit.pytorch.lowerings.registry import Kind, lowers, lowers_checked
from frit.pytorch.metadata import example, is_inexact
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import Shape, Size, constant, hint
from frit.support.errors import BadValueError

# Takes the base, an axis, a position along it for each update, and the updates.
Write: TypeAlias = Callable[[Builder, Value, int, Tensor, Value], Value]


def must_add_in_order(node: fx.Node) -> str | None:
    adds_atomically = is_for_gpu(node) and is_inexact(example(node).dtype)
    if adds_atomically and torch.are_deterministic_algorithms_enabled():
        return "a GPU adds the updates in any order, and deterministic algorithms are on"
    return None


def must_accumulate_in_order(node: fx.Node) -> str | None:
    return must_add_in_order(node) if argument(node, "accumulate") else None


def _must_reduce_in_order(node: fx.Node) -> str | None:
    return None if argument(node, "reduce") in ("amin", "amax") else must_add_in_order(node)


def require_shape(b: Builder, name: str, x: Value, shape: Shape, broadcasts: bool = False) -> None:
    """Checks a shape that eager checks and tracing does not, before a reshape hides it.

    Comparing symbolic extents adds the guards that send a later, wrong call back to tracing.
    """
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    if not all((broadcasts and n == 1) or n == m for n, m in pairs):
        given, wanted = ([hint(extent) for extent in extents] for extents in (x.shape, shape))
        raise BadValueError(
            f"{b.node.target}: the shape of the {name} is {given}, "
            f"but must {'broadcast to' if broadcasts else 'be'} {wanted}"
        )


# Ways to write


def overwritten(b: Builder, base: Value, axis: int, index: Tensor, updates: Value) -> Value:
    """A scatter writes to memory, so halves are rounded first."""
    base, updates = b.rounded(base), b.rounded(b.cast(updates, base.dtype))
    return replace(base, tensor=b.ops.scatter(base.tensor, index, updates.tensor, axis))


def _combiner(b: Builder, reduce: str, dtype: torch.dtype) -> tuple[Callable[..., Tensor], float]:
    """Frit's scatter for one of PyTorch's names, and its identity element."""
    if reduce in ("sum", "add", "mean"):
        return b.ops.scatter_add, 0
    if reduce in ("prod", "multiply"):
        return b.ops.scatter_mul, 1
    if dtype.is_floating_point:
        least, greatest = -math.inf, math.inf
    else:
        limits = torch.iinfo(torch.int64 if dtype == torch.bool else dtype)
        least, greatest = limits.min, limits.max
    return {"amin": (b.ops.scatter_min, greatest), "amax": (b.ops.scatter_max, least)}[reduce]


def _reducing(reduce: str = "sum", include_self: bool = True) -> Write:
    def write(b: Builder, base: Value, axis: int, index: Tensor, updates: Value) -> Value:
        ops, old = b.ops, b.widen(base)
        combine, identity = _combiner(b, reduce, base.dtype)
        start = old if include_self else ops.full(old.shape(), identity, old.dtype())
        total = combine(start, index, b.widen(updates, like=base.dtype), axis)
        if reduce == "mean" or not include_self:
            own = ops.full(old.shape(), int(include_self), DataType.Int)
            counts = ops.scatter_add(own, index, 1, axis)
            if reduce == "mean":
                divide = ops.div if base.dtype.is_floating_point else ops.floor_divide
                total = divide(total, ops.maximum(counts, 1))
            total = ops.where(counts == 0, old, total)
        return replace(b.computed(total), shape=base.shape)

    return write


accumulated = _reducing("sum")


# Ways to place


def _scatter_elements(
    write: Write, b: Builder, base: Value, dim: int, index: Value, source: Value | Number
) -> Value:
    if math.prod(index.shape) == 0:
        return base
    updates = source if isinstance(source, Value) else b.full(index.shape, source, base.dtype)
    base, index, updates = (b.at_least_1d(x) for x in (base, index, updates))
    index = matched(b, index, base)
    return as_result(b, write(b, base, base.axis(dim), index.tensor, matched(b, updates, index)))


def scatter_slices(
    write: Write, b: Builder, base: Value, axis: int, index: Value, updates: Value
) -> Value:
    """`updates` has the axes of `index` in the place of `axis`: the reverse of `select`."""
    rows, positions = b.at_least_1d(base), b.ravel(index)
    extents = rows.tensor.shape()
    extents[axis] = positions.tensor.size(0)
    slices = replace(
        updates,
        tensor=b.ops.reshape(updates.tensor, extents),
        shape=rows.shape_with(axis, *positions.shape),
    )
    spread = b.ops.expand(b.along(positions.tensor, axis, rows.ndim), extents)
    written = write(b, rows, axis, spread, slices)
    return written if base.ndim else b.reshape(written, [])


def _combine_slices(
    write: Write, b: Builder, base: Value, dim: int, index: Value, source: Value
) -> Value:
    axis = base.axis(dim)
    if base.ndim and source.ndim:
        require_shape(b, "source", source, base.shape_with(axis, math.prod(index.shape)))
    return scatter_slices(write, b, base, axis, index, source)


# Lowerings


@lowers_checked(Kind.EXACT, aten.scatter.src, aten.scatter.value)
def _scatter(b: Builder, base: Value, dim: int, index: Value, source: Value | Number) -> Value:
    return _scatter_elements(overwritten, b, base, dim, index, source)


@lowers_checked(Kind.ARITHMETIC, aten.scatter_add.default, declines=must_add_in_order)
@lowers_checked(
    Kind.ARITHMETIC,
    aten.scatter.reduce,
    aten.scatter.value_reduce,
    aten.scatter_reduce.two,
    declines=_must_reduce_in_order,
)
def _scatter_reduce(
    b: Builder, base: Value, dim: int, index: Value, source: Value | Number, *how: Any, **named: Any
) -> Value:
    """`how` and `named` are the arguments of `_reducing`, which only some overloads have."""
    return _scatter_elements(_reducing(*how, **named), b, base, dim, index, source)


@lowers_checked(Kind.ARITHMETIC, aten.index_add.default, declines=must_add_in_order)
def _index_add(
    b: Builder, base: Value, dim: int, index: Value, source: Value, alpha: Number = 1
) -> Value:
    if not isinstance(alpha, (int, float)) or alpha != 1:
        scaled = b.widen(source) * b.widen(b.full([], alpha, base.dtype))
        source = replace(b.computed(scaled), shape=source.shape)
    return _combine_slices(accumulated, b, base, dim, index, source)


@lowers_checked(Kind.ARITHMETIC, aten.index_reduce.default, declines=_must_reduce_in_order)
def _index_reduce(
    b: Builder, base: Value, dim: int, index: Value, source: Value, reduce: str, **named: Any
) -> Value:
    return _combine_slices(_reducing(reduce, **named), b, base, dim, index, source)


@lowers_checked(Kind.EXACT, aten.index_copy.default)
def _index_copy(b: Builder, base: Value, dim: int, index: Value, source: Value) -> Value:
    return scatter_slices(overwritten, b, base, base.axis(dim), index, source)


@lowers_checked(Kind.EXACT, aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def _index_fill(b: Builder, base: Value, dim: int, index: Value, fill: Value | Number) -> Value:
    rows, axis = b.at_least_1d(base), base.axis(dim)
    element = fill if isinstance(fill, Value) else b.full([], fill, base.dtype)
    updates = b.expand(element, rows.shape_with(axis, *index.shape))
    positions = wrapped(b, index, rows.tensor.size(axis))
    return scatter_slices(overwritten, b, base, axis, positions, updates)


@lowers_checked(Kind.EXACT, aten.put.default, declines=must_accumulate_in_order)
def _put(b: Builder, base: Value, index: Value, source: Value, accumulate: bool = False) -> Value:
    elements, write = b.ravel(base), accumulated if accumulate else overwritten
    positions = wrapped(b, index, elements.tensor.size(0))
    return b.reshaped_like(scatter_slices(write, b, elements, 0, positions, source), base)


@lowers(Kind.ARITHMETIC, aten.embedding_dense_backward, declines=must_add_in_order)
def _embedding_backward(
    b: Builder, grad: Value, index: Value, rows: Size, padding_row: Size, by_frequency: bool
) -> Value:
    ops, positions, addends = b.ops, b.held_as(index, torch.int64), b.widen(grad)
    if by_frequency:
        unused = b.full([rows], 0, torch.int64)
        uses = replace(unused, tensor=ops.scatter_add(unused.tensor, b.ravel(index).tensor, 1, 0))
        addends = addends / select(b, uses, 0, index).tensor[..., None]
    if constant(padding_row) != -1:
        addends = ops.where(positions[..., None] == b.size(padding_row), 0.0, addends)
    zeros = b.full(b.result.shape, 0, grad.dtype)
    updates = Value.computed(addends, grad.shape, grad.dtype)
    return scatter_slices(accumulated, b, zeros, 0, index, updates)
