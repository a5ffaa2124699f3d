"""Reductions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import fx

from frit.graph.primitives import Dims
from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.registry import Kind, lowers, needs_constant
from frit.pytorch.metadata import example
from frit.pytorch.schemas import argument, aten, is_among
from frit.pytorch.sizes import constant

_WITHOUT_DIM = (aten.max.default, aten.min.default, aten.norm.Scalar)


def _reduced_axes(rank: int, dims: Dims) -> list[int]:
    """In rising order. None and an empty list both stand for every axis."""
    listed = [dims] if isinstance(dims, int) else dims or range(rank)
    return sorted(dim % rank for dim in listed) if rank else []


def _reduce(b: Builder, name: str, x: Tensor, dim: Dims, keepdim: bool = False) -> Value:
    return b.computed(getattr(b.ops, name)(x, _reduced_axes(x.ndim, dim), keepdim))


def in_result_dtype(b: Builder, x: Value, dtype: torch.dtype | None) -> Tensor:
    """An explicit `dtype` is a cast that the user wrote."""
    return b.widen(b.cast(x, dtype or x.dtype), like=b.result.dtype)


@lowers(Kind.ARITHMETIC, aten.sum, aten.prod, aten.mean, aten.nansum)
def _accumulate(
    b: Builder, x: Value, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Value:
    if b.name == "nansum" and x.dtype.is_floating_point:
        x = replace(x, tensor=b.ops.where(b.ops.isnan(x.tensor), 0.0, x.tensor))
    return _reduce(b, b.name.removeprefix("nan"), in_result_dtype(b, x, dtype), dim, keepdim)


@lowers(Kind.EXACT, aten.count_nonzero)
def _count_nonzero(b: Builder, x: Value, dim: Dims = None) -> Value:
    return _reduce(b, "sum", b.widen(b.cast(x, torch.bool)), dim)


@lowers(Kind.EXACT, aten.any, aten.all)
def _any_or_all(b: Builder, x: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    flags = b.cast(x, torch.bool).tensor
    # Only `any` and `all` take an empty list to mean no axis.
    if isinstance(dim, Sequence) and not dim:
        return b.computed(flags)
    return _reduce(b, b.name, flags, dim, keepdim)


def _lacks_elements(node: fx.Node) -> str | None:
    """Frit would give an infinity, where PyTorch raises an error."""
    x = example(node.all_input_nodes[0])
    dims = None if node.target in _WITHOUT_DIM else argument(node, "dim")
    if any(x.shape[axis] == 0 for axis in _reduced_axes(x.ndim, dims)):
        return "an empty axis has no greatest or least element"
    return None


@lowers(Kind.ARITHMETIC, aten.amax, aten.amin, declines=_lacks_elements)
@lowers(Kind.ARITHMETIC, aten.max.default, aten.min.default, declines=_lacks_elements)
def _extremum(b: Builder, x: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    """Reduces the unrounded values, so that `x - x.max()` is never positive."""
    return _reduce(b, "max" if b.name.endswith("max") else "min", b.widen(x), dim, keepdim)


@lowers(Kind.EXACT, aten.argmax, aten.argmin, declines=_lacks_elements)
def _position(b: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> Value:
    """Compares the rounded values, since the first of those that tie must win."""
    find = b.ops.argmax if b.name.endswith("max") else b.ops.argmin
    return Value(find(b.rounded(x).tensor, dim, keepdim), b.result.shape, torch.int64)


@lowers(Kind.EXACT, aten.max.dim, aten.min.dim, declines=_lacks_elements)
def _extremum_and_position(b: Builder, *args: Any, **kwargs: Any) -> list[Value]:
    return [_extremum(b, *args, **kwargs), _position(b, *args, **kwargs)]


@lowers(Kind.ARITHMETIC, aten.aminmax, declines=_lacks_elements)
def _both_extrema(b: Builder, x: Value, dim: Dims = None, keepdim: bool = False) -> list[Value]:
    return [_reduce(b, name, b.widen(x), dim, keepdim) for name in ("min", "max")]


def _bad_correction(node: fx.Node) -> str | None:
    if reason := needs_constant("correction")(node):
        return reason
    return "its correction is negative" if (argument(node, "correction") or 0) < 0 else None


@lowers(Kind.ARITHMETIC, aten.var.correction, aten.var_mean.correction, declines=_bad_correction)
@lowers(Kind.ARITHMETIC, aten.std.correction, aten.std_mean.correction, declines=_bad_correction)
def _var_or_std(
    b: Builder, x: Value, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> Value | list[Value]:
    samples, axes = b.widen(x), _reduced_axes(x.ndim, dim)
    statistic = b.ops.var if b.name.startswith("var") else b.ops.std
    spread = statistic(samples, axes, 1 if correction is None else correction, keepdim)
    if len(b.results) == 1:
        return b.computed(spread)
    # This mean comes from the same sums as the spread.
    return b.all_computed(spread, b.ops.var_mean(samples, axes, 0, keepdim)[1])


@lowers(Kind.ARITHMETIC, aten.logsumexp)
def _logsumexp(b: Builder, x: Value, dim: Dims, keepdim: bool = False) -> Value:
    ops, logits = b.ops, b.widen(x, like=b.result.dtype)
    axes = _reduced_axes(x.ndim, dim)
    greatest = ops.max(logits, axes, keepdim=True)
    # Subtracting an infinity from itself would give NaN.
    shift = ops.where(ops.isinf(greatest), 0.0, greatest)
    result = ops.log(ops.sum(ops.exp(logits - shift), axes, keepdim=True)) + shift
    return b.computed(result if keepdim else ops.squeeze(result, axes))


def _bad_ord(node: fx.Node) -> str | None:
    name = "ord" if is_among(node, [aten.linalg_vector_norm]) else "p"
    if reason := needs_constant(name)(node):
        return reason
    return None if 0 <= (argument(node, name) or 0) < math.inf else _lacks_elements(node)


@lowers(Kind.ARITHMETIC, aten.linalg_vector_norm, aten.norm.Scalar, declines=_bad_ord)
@lowers(Kind.ARITHMETIC, aten.norm.ScalarOpt_dim, aten.norm.ScalarOpt_dim_dtype, declines=_bad_ord)
def vector_norm(
    b: Builder,
    x: Value,
    order: float | None = 2,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> Value:
    if x.dtype.is_complex:
        modulus = abs(b.cast(x, dtype or x.dtype).tensor)
        x, dtype = Value(modulus, x.shape, b.result.dtype), None
    ops, elements = b.ops, in_result_dtype(b, x, dtype)
    axes = _reduced_axes(x.ndim, dim)

    def total(addends: Tensor) -> Any:
        return ops.sum(addends, axes, keepdim)

    # The power of a single element could overflow or underflow.
    if order != 0 and all(constant(x.shape[axis]) == 1 for axis in axes):
        order = 1
    if order is None or order == 2:
        return b.computed(ops.sqrt(total(elements * elements)))
    if math.isinf(order):
        return b.computed((ops.max if order > 0 else ops.min)(abs(elements), axes, keepdim))
    if order == 0:
        return b.computed(total(elements != 0))
    if order == 1:
        return b.computed(total(abs(elements)))
    return b.computed(total(abs(elements) ** float(order)) ** (1 / order))
