"""Operators that read at positions held in a tensor, and the helpers that scatters share."""

import math
from dataclasses import replace
from typing import Any

import torch

from frit.graph.values import Scalar
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.registry import Kind, lowers_checked
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import expression


def as_result(b: Builder, x: Value) -> Value:
    """Undoes `Builder.at_least_1d`."""
    return x if b.result.ndim else b.reshape(x, [])


def matched(b: Builder, x: Value, other: Value) -> Value:
    """`x`, with the same symbols as `other` for the extents that tracing has found equal.

    An index may be shorter than what it indexes. Frit would otherwise allow for that on every axis.
    """
    pairs = enumerate(zip(x.shape, other.shape, strict=True))
    extents = [
        other.tensor.size(i) if expression(n) == expression(m) else -1 for i, (n, m) in pairs
    ]
    return replace(x, tensor=b.ops.expand(x.tensor, extents))


def wrapped(b: Builder, index: Value, extent: Scalar) -> Value:
    """`index` as int64, with `extent` added to each negative position."""
    given = b.held_as(index, torch.int64)
    # What is out of range stays as it was given, for the error to show.
    positions = b.ops.where((given < 0) & (given >= -extent), given + extent, given)
    return Value(positions, index.shape, torch.int64)


def select(b: Builder, x: Value, axis: int, index: Value) -> Value:
    """`x`, with the axes of `index` in the place of `axis`."""
    selected = b.ops.index_select(x.tensor, b.ravel(index).tensor, axis)
    extents = x.tensor.shape()
    extents[axis : axis + 1] = index.tensor.shape()
    shape = x.shape_with(axis, *index.shape)
    return replace(x, tensor=b.ops.reshape(selected, extents), shape=shape)


@lowers_checked(Kind.MOVEMENT, aten.gather.default)
def _gather(b: Builder, x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    # PyTorch lets an empty index have any shape.
    if math.prod(index.shape) == 0:
        return b.full(index.shape, 0, x.dtype)
    x, index = b.at_least_1d(x), b.at_least_1d(index)
    gathered = b.ops.gather(x.tensor, matched(b, index, x).tensor, dim)
    return as_result(b, replace(x, tensor=gathered, shape=index.shape))


@lowers_checked(Kind.MOVEMENT, aten.index_select.default)
def _index_select(b: Builder, x: Value, dim: int, index: Value) -> Value:
    return as_result(b, select(b, b.at_least_1d(x), x.axis(dim), b.at_least_1d(index)))


@lowers_checked(Kind.MOVEMENT, aten.embedding)
def _embedding(b: Builder, table: Value, index: Value, *_gradient_options: Any) -> Value:
    return select(b, table, 0, index)


@lowers_checked(Kind.MOVEMENT, aten.take)
def _take(b: Builder, x: Value, index: Value) -> Value:
    elements = b.ravel(x)
    return select(b, elements, 0, wrapped(b, index, elements.tensor.size(0)))
