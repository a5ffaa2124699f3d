"""Operators that make a tensor from numbers alone."""

from dataclasses import replace
from typing import Any

import torch

from frit.pytorch.builder import Builder, Number, Value
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import DATA_TYPES, is_inexact
from frit.pytorch.schemas import aten


def _filled(b: Builder, number: Number) -> Value:
    return b.full(b.result.shape, number, b.result.dtype)


# A region reads uninitialised memory as zeros.
@lowers(Kind.VIEW, aten.empty, aten.empty_strided, aten.empty_permuted)
@lowers(Kind.VIEW, aten.empty_like, aten.new_empty, aten.new_empty_strided, unread=(0,))
@lowers(Kind.FACTORY, aten.zeros)
@lowers(Kind.FACTORY, aten.zeros_like, aten.new_zeros, aten.zero, unread=(0,))
def _zeros(b: Builder, *_: Any, **_options: Any) -> Value:
    return _filled(b, 0)


@lowers(Kind.FACTORY, aten.ones)
@lowers(Kind.FACTORY, aten.ones_like, aten.new_ones, unread=(0,))
def _ones(b: Builder, *_: Any, **_options: Any) -> Value:
    return _filled(b, 1)


@lowers(Kind.FACTORY, aten.full, aten.scalar_tensor)
@lowers(Kind.FACTORY, aten.full_like, aten.new_full, aten.fill.Scalar, unread=(0,))
def _full(b: Builder, *args: Any, **_options: Any) -> Value:
    return _filled(b, args[-1])


@lowers(Kind.FACTORY, aten.arange)
def _arange(b: Builder, *bounds: Number, **_options: Any) -> Value:
    """The arguments are `end`, `start, end` or `start, end, step`. Tracing has found the length."""
    start = bounds[0] if len(bounds) > 1 else 0
    step = bounds[2] if len(bounds) > 2 else 1
    shape, dtype = b.result.shape, b.result.dtype
    # For integers, eager truncates the step, even to 0, which `iota` refuses.
    if not is_inexact(dtype) and isinstance(step, float) and abs(step) < 1:
        return _filled(b, start)
    exact = torch.float64 if is_inexact(dtype) else torch.int64
    start, step = b.scalar(start, exact), b.scalar(step, exact)
    counted = b.ops.iota(b.size(shape[0]), start, step, DATA_TYPES[exact])
    return Value(b.ops.cast(counted, DATA_TYPES[dtype]), shape, dtype)


@lowers(Kind.FACTORY, aten.eye)
def _eye(b: Builder, *_: Any, **_options: Any) -> Value:
    ones = _filled(b, 1)
    return replace(ones, tensor=b.ops.tril(b.ops.triu(ones.tensor)))
