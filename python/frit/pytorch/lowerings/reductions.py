"""Reductions."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import fx

from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.axes import Dims, reduced_axes
from frit.pytorch.lowerings.registry import Kind, lowers, needs_constant
from frit.pytorch.metadata import example
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import constant

_WITHOUT_DIM = (aten.max.default, aten.min.default, aten.norm.Scalar)


def in_result_dtype(b: Builder, x: Value, dtype: torch.dtype | None) -> Tensor:
    """An explicit `dtype` is a cast that the user wrote."""
    return b.widen(b.cast(x, dtype or x.dtype), like=b.result.dtype)


def _accumulate(
    name: str,
    b: Builder,
    x: Value,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> Value:
    return b.computed(
        getattr(b.ops, name)(in_result_dtype(b, x, dtype), reduced_axes(x.ndim, dim), keepdim)
    )


def _quantify(name: str, b: Builder, x: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    flags = b.cast(x, torch.bool).tensor
    # Only `any` and `all` take an empty list to mean no axis.
    reduces_nothing = dim is not None and not isinstance(dim, int) and len(dim) == 0
    return b.computed(
        flags
        if reduces_nothing
        else getattr(b.ops, name)(flags, reduced_axes(x.ndim, dim), keepdim)
    )


def _lacks_elements(node: fx.Node) -> str | None:
    """Frit would give an infinity, where PyTorch raises an error."""
    x = example(node.all_input_nodes[0])
    dims = None if node.target in _WITHOUT_DIM else argument(node, "dim")
    if any(x.shape[axis] == 0 for axis in reduced_axes(x.ndim, dims)):
        return "an empty axis has no greatest or least element"
    return None


def _extremum(name: str, b: Builder, x: Value, dim: Dims = None, keepdim: bool = False) -> Value:
    """Of the unrounded values, so that `x - x.max()` is never positive."""
    return b.computed(getattr(b.ops, name)(b.widen(x), reduced_axes(x.ndim, dim), keepdim))


def _position(
    name: str, b: Builder, x: Value, dim: int | None = None, keepdim: bool = False
) -> Value:
    """Among the rounded values, since the first of those that tie must win."""
    position = getattr(b.ops, f"arg{name}")(b.rounded(x).tensor, dim, keepdim)
    return Value(position, b.result.shape, torch.int64)


def _extremum_and_position(name: str, b: Builder, *args: Any, **kwargs: Any) -> list[Value]:
    return [rule(name, b, *args, **kwargs) for rule in (_extremum, _position)]


def _lower_each(
    kind: Kind, rule: Callable[..., Any], names: dict[Any, str], **details: Any
) -> None:
    """Register a rule whose first parameter names the operator of Frit's that it applies."""
    for operator, name in names.items():
        lowers(kind, operator, **details)(functools.partial(rule, name))


_lower_each(Kind.ARITHMETIC, _accumulate, {aten.sum: "sum", aten.prod: "prod", aten.mean: "mean"})
_lower_each(Kind.EXACT, _quantify, {aten.any: "any", aten.all: "all"})
_lower_each(
    Kind.ARITHMETIC,
    _extremum,
    {aten.amax: "max", aten.max.default: "max", aten.amin: "min", aten.min.default: "min"},
    declines=_lacks_elements,
)
_lower_each(
    Kind.EXACT, _position, {aten.argmax: "max", aten.argmin: "min"}, declines=_lacks_elements
)
_lower_each(
    Kind.EXACT,
    _extremum_and_position,
    {aten.max.dim: "max", aten.min.dim: "min"},
    declines=_lacks_elements,
)


@lowers(Kind.ARITHMETIC, aten.aminmax, declines=_lacks_elements)
def _both_extrema(
    b: Builder, x: Value, dim: int | None = None, keepdim: bool = False
) -> list[Value]:
    return [_extremum(name, b, x, dim, keepdim) for name in ("min", "max")]


@lowers(Kind.ARITHMETIC, aten.nansum)
def _nansum(
    b: Builder, x: Value, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Value:
    if x.dtype.is_floating_point:
        x = replace(x, tensor=b.ops.where(b.ops.isnan(x.tensor), 0.0, x.tensor))
    return _accumulate("sum", b, x, dim, keepdim, dtype)


@lowers(Kind.EXACT, aten.count_nonzero)
def _count_nonzero(b: Builder, x: Value, dim: Dims = None) -> Value:
    return _accumulate("sum", b, b.cast(x, torch.bool), dim)


def _spread(
    name: str,
    b: Builder,
    x: Value,
    dim: Dims = None,
    correction: float | None = None,
    keepdim: bool = False,
) -> Value | list[Value]:
    """The variance or the standard deviation, and the mean if the operator returns that too."""
    samples, axes = b.widen(x), reduced_axes(x.ndim, dim)
    spread = getattr(b.ops, name)(samples, axes, 1 if correction is None else correction, keepdim)
    if len(b.results) == 1:
        return b.computed(spread)
    # This mean comes from the same sums as the spread.
    return b.all_computed(spread, b.ops.var_mean(samples, axes, 0, keepdim)[1])


def _has_odd_correction(node: fx.Node) -> str | None:
    if reason := needs_constant("correction")(node):
        return reason
    return "its correction is negative" if (argument(node, "correction") or 0) < 0 else None


_lower_each(
    Kind.ARITHMETIC,
    _spread,
    {
        aten.var.correction: "var",
        aten.var_mean.correction: "var",
        aten.std.correction: "std",
        aten.std_mean.correction: "std",
    },
    declines=_has_odd_correction,
)


@lowers(Kind.ARITHMETIC, aten.logsumexp)
def _logsumexp(b: Builder, x: Value, dim: Dims, keepdim: bool = False) -> Value:
    ops, logits = b.ops, b.widen(x, like=b.result.dtype)
    axes = reduced_axes(x.ndim, dim)
    greatest = ops.max(logits, axes, keepdim=True)
    # Subtracting an infinity from itself would give NaN.
    shift = ops.where(ops.isinf(greatest), 0.0, greatest)
    result = ops.log(ops.sum(ops.exp(logits - shift), axes, keepdim=True)) + shift
    return b.computed(result if keepdim else ops.squeeze(result, axes))


def _norm_is_undefined(name: str, node: fx.Node) -> str | None:
    """`name` is that of the norm's order."""
    if reason := needs_constant(name)(node):
        return reason
    return None if 0 <= (argument(node, name) or 0) < math.inf else _lacks_elements(node)


@lowers(
    Kind.ARITHMETIC, aten.linalg_vector_norm, declines=functools.partial(_norm_is_undefined, "ord")
)
@lowers(
    Kind.ARITHMETIC,
    aten.norm.Scalar,
    aten.norm.ScalarOpt_dim,
    aten.norm.ScalarOpt_dim_dtype,
    declines=functools.partial(_norm_is_undefined, "p"),
)
def _vector_norm(
    b: Builder,
    x: Value,
    order: float | None = 2,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> Value:
    ops, elements = b.ops, in_result_dtype(b, x, dtype)
    axes = reduced_axes(x.ndim, dim)

    def total(terms: Tensor) -> Any:
        return ops.sum(terms, axes, keepdim)

    # The power of an only element could overflow or vanish.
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
