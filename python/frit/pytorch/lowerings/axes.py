"""Helpers for operators that work along axes."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from frit.graph.values import Scalar, Tensor
from frit.pytorch.builder import Builder

Dims: TypeAlias = int | Sequence[int] | None


def reduced_axes(rank: int, dims: Dims) -> list[int]:
    """In rising order. None and an empty list both stand for every axis."""
    listed = [dims] if isinstance(dims, int) else dims or range(rank)
    return sorted(dim % rank for dim in listed) if rank else []


def count(b: Builder, x: Tensor, dims: Dims) -> Scalar:
    """How many elements a reduction combines into each result, in the dtype of `x`."""
    extents = [x.size(axis) for axis in reduced_axes(x.ndim, dims)]
    return b.ops.cast(math.prod(extents), x.dtype())


def lying_along(b: Builder, vector: Tensor, axis: int, rank: int) -> Tensor:
    """`vector`, ready to broadcast: with axis 1 and rank 4, [C] becomes [1, C, 1, 1]."""
    return b.ops.broadcast(vector, [other != axis for other in range(rank)])
