"""Gathers and scatters: operators that take positions from a tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import fx

import frit
from frit.pytorch.builder import Builder, Number, Value
from frit.pytorch.devices import is_for_gpu
from frit.pytorch.lowerings.axes import lying_along
from frit.pytorch.lowerings.registry import Kind, argument, lowers
from frit.pytorch.metadata import example
from frit.pytorch.sizes import Size, constant, expression

aten = torch.ops.aten


def _with_an_axis(b: Builder, x: Value) -> Value:
    return x if x.ndim else b.unsqueeze(x, 0)


def _as_result(b: Builder, x: Value) -> Value:
    """Undoes `_with_an_axis`."""
    return x if b.result.ndim else b.reshape(x, [])


def _flat_positions(b: Builder, index: Value) -> frit.Tensor:
    return b.ops.flatten(_with_an_axis(b, index).tensor)


def _matched(b: Builder, x: Value, other: Value) -> Value:
    """`x`, with the very extents of `other` where tracing has found them equal.

    An index may be shorter than what it indexes. Frit would otherwise allow for that on every axis.
    """
    pairs = enumerate(zip(x.shape, other.shape, strict=True))
    extents = [
        other.tensor.size(i) if expression(n) == expression(m) else -1 for i, (n, m) in pairs
    ]
    return replace(x, tensor=b.ops.expand(x.tensor, extents))


def _needs_one_integer_index(node: fx.Node) -> str | None:
    indices = [example(index) for index in argument(node, "indices") if index is not None]
    if len(indices) != 1 or indices[0].dtype not in (torch.int32, torch.int64):
        return "Frit indexes with one tensor of integers, not with several or with a mask"
    return None


def _must_add_in_order(node: fx.Node) -> str | None:
    adds_atomically = is_for_gpu(node) and example(node).is_floating_point()
    if adds_atomically and torch.are_deterministic_algorithms_enabled():
        return "a GPU adds its terms in any order, and deterministic algorithms are on"
    return None


def _why_pytorch_puts(node: fx.Node) -> str | None:
    in_order = _must_add_in_order(node) if argument(node, "accumulate") else None
    return _needs_one_integer_index(node) or in_order


def _from_front(b: Builder, x: Value, axis: int, index: Value) -> Value:
    given, extent = b.held_as(index, torch.int64), x.tensor.size(axis)
    # What is out of range stays as it was given, for the error to show.
    positions = b.ops.where((given < 0) & (given >= -extent), given + extent, given)
    return Value(positions, index.shape, torch.int64)


def _only_index(b: Builder, x: Value, indices: Sequence[Value | None]) -> tuple[int, Value]:
    """The axis that a subscript indexes, and its positions, counted from the front."""
    ((axis, index),) = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    return axis, _from_front(b, x, axis, index)


# Gathers


@lowers(Kind.MOVEMENT, aten.gather.default)
def _gather(b: Builder, x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    # PyTorch lets an empty index have any shape.
    if math.prod(index.shape) == 0:
        return b.full(index.shape, 0, x.dtype)
    x, index = _with_an_axis(b, x), _with_an_axis(b, index)
    gathered = b.ops.gather(x.tensor, _matched(b, index, x).tensor, dim)
    return _as_result(b, replace(x, tensor=gathered, shape=index.shape))


def _select(b: Builder, x: Value, axis: int, index: Value) -> Value:
    """`x`, with the axes of `index` in the place of `axis`."""
    selected = b.ops.index_select(x.tensor, _flat_positions(b, index), axis)
    extents = x.tensor.shape()
    extents[axis : axis + 1] = index.tensor.shape()
    shape = x.shape_with(axis, *index.shape)
    return replace(x, tensor=b.ops.reshape(selected, extents), shape=shape)


@lowers(Kind.MOVEMENT, aten.index_select.default)
def _index_select(b: Builder, x: Value, dim: int, index: Value) -> Value:
    return _as_result(b, _select(b, _with_an_axis(b, x), x.axis(dim), _with_an_axis(b, index)))


@lowers(Kind.MOVEMENT, aten.embedding)
def _embedding(b: Builder, table: Value, index: Value, *_gradient_options: Any) -> Value:
    return _select(b, table, 0, index)


@lowers(Kind.MOVEMENT, aten.index.Tensor, declines=_needs_one_integer_index)
def _index(b: Builder, x: Value, indices: Sequence[Value | None]) -> Value:
    return _select(b, x, *_only_index(b, x, indices))


# Scatters


def _overwritten(b: Builder, base: Value, axis: int, index: frit.Tensor, updates: Value) -> Value:
    """A scatter writes to memory, so there is no chain for a half to stay wide in."""
    base, updates = b.rounded(base), b.rounded(b.cast(updates, base.dtype))
    return replace(base, tensor=b.ops.scatter(base.tensor, index, updates.tensor, axis))


def _accumulated(b: Builder, base: Value, axis: int, index: frit.Tensor, updates: Value) -> Value:
    total = b.ops.scatter_add(b.widen(base), index, b.widen(updates, like=base.dtype), axis)
    return replace(b.computed(total), shape=base.shape)


_Scatter = Callable[[Builder, Value, int, frit.Tensor, Value], Value]


def _scatter_elements(
    scatter: _Scatter, b: Builder, base: Value, dim: int, index: Value, updates: Value
) -> Value:
    if math.prod(index.shape) == 0:
        return base
    base, index, updates = (_with_an_axis(b, x) for x in (base, index, updates))
    index = _matched(b, index, base)
    return _as_result(
        b, scatter(b, base, base.axis(dim), index.tensor, _matched(b, updates, index))
    )


def _scatter_slices(
    scatter: _Scatter, b: Builder, base: Value, axis: int, index: Value, updates: Value
) -> Value:
    """`updates` has the axes of `index` in the place of `axis`: the reverse of `_select`."""
    base, positions = _with_an_axis(b, base), _flat_positions(b, index)
    extents = base.tensor.shape()
    extents[axis] = positions.size(0)
    slices = replace(
        updates,
        tensor=b.ops.reshape(updates.tensor, extents),
        shape=base.shape_with(axis, math.prod(index.shape)),
    )
    spread = b.ops.expand(lying_along(b, positions, axis, base.ndim), extents)
    return _as_result(b, scatter(b, base, axis, spread, slices))


@lowers(Kind.EXACT, aten.scatter.src, aten.scatter.value)
def _scatter(b: Builder, base: Value, dim: int, index: Value, source: Value | Number) -> Value:
    updates = source if isinstance(source, Value) else b.full(index.shape, source, base.dtype)
    return _scatter_elements(_overwritten, b, base, dim, index, updates)


@lowers(Kind.ARITHMETIC, aten.scatter_add.default, declines=_must_add_in_order)
def _scatter_add(b: Builder, base: Value, dim: int, index: Value, source: Value) -> Value:
    return _scatter_elements(_accumulated, b, base, dim, index, source)


@lowers(Kind.ARITHMETIC, aten.index_add.default, declines=_must_add_in_order)
def _index_add(
    b: Builder, base: Value, dim: int, index: Value, source: Value, alpha: Number = 1
) -> Value:
    if not isinstance(alpha, (int, float)) or alpha != 1:
        scaled = b.widen(source) * b.widen(b.full([], alpha, base.dtype))
        source = replace(b.computed(scaled), shape=source.shape)
    return _scatter_slices(_accumulated, b, base, base.axis(dim), index, source)


@lowers(Kind.EXACT, aten.index_copy.default)
def _index_copy(b: Builder, base: Value, dim: int, index: Value, source: Value) -> Value:
    return _scatter_slices(_overwritten, b, base, base.axis(dim), index, source)


@lowers(Kind.EXACT, aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def _index_fill(b: Builder, base: Value, dim: int, index: Value, fill: Value | Number) -> Value:
    base, axis = _with_an_axis(b, base), base.axis(dim)
    element = fill if isinstance(fill, Value) else b.full([], fill, base.dtype)
    updates = b.expand(element, base.shape_with(axis, *index.shape))
    return _scatter_slices(_overwritten, b, base, axis, _from_front(b, base, axis, index), updates)


@lowers(Kind.ARITHMETIC, aten.index_put.default, declines=_why_pytorch_puts)
def _index_put(
    b: Builder,
    base: Value,
    indices: Sequence[Value | None],
    values: Value,
    accumulate: bool = False,
) -> Value:
    axis, index = _only_index(b, base, indices)
    shape = base.shape_with(axis, *index.shape)
    # The values may have more leading axes of extent 1 than the place that they fill.
    if values.ndim > len(shape):
        values = b.reshape(values, values.shape[values.ndim - len(shape) :])
    scatter = _accumulated if accumulate else _overwritten
    return _scatter_slices(scatter, b, base, axis, index, b.expand(values, shape))


@lowers(Kind.ARITHMETIC, aten.embedding_dense_backward, declines=_must_add_in_order)
def _embedding_backward(
    b: Builder, grad: Value, index: Value, rows: Size, padding_row: Size, by_frequency: bool
) -> Value:
    ops, positions, terms = b.ops, b.held_as(index, torch.int64), b.widen(grad)
    if by_frequency:
        ones = b.full(index.shape, 1, torch.int64)
        flat = _flat_positions(b, index)
        uses = ops.scatter_add(
            b.full([rows], 0, torch.int64).tensor, flat, _flat_positions(b, ones), 0
        )
        terms = terms / _select(b, Value(uses, [rows], torch.int64), 0, index).tensor[..., None]
    if constant(padding_row) != -1:
        terms = ops.where(positions[..., None] == b.size(padding_row), 0.0, terms)
    zeros = b.full(b.result.shape, 0, grad.dtype)
    updates = Value.computed(terms, grad.shape, grad.dtype)
    return _scatter_slices(_accumulated, b, zeros, 0, index, updates)
