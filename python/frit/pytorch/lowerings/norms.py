"""Layer, RMS, group and batch norm, and their gradients.

PyTorch itself writes instance norm as batch norm, and on the CPU RMS norm as a mean. Each norm is

    unit = (x - mean) * rstd        y = unit * weight + bias

and they differ in the axes that the statistics and the parameters span. Factors that do not span
the whole of `x` are multiplied together first, so that this is not done for every element.
"""

from collections.abc import Sequence
from typing import Any

from torch import fx

from frit.graph.values import Scalar, Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.axes import count, lying_along
from frit.pytorch.lowerings.elementwise import Operand
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import Shape, Size


def _times(x: Operand, factor: Operand | None) -> Operand:
    return x if factor is None else x * factor


def _plus(x: Operand, term: Operand | None) -> Operand:
    return x if term is None else x + term


# Layer norm and RMS norm


def _last_axes(x: Value, normalized_shape: Shape) -> list[int]:
    return list(range(x.ndim - len(normalized_shape), x.ndim))


def _last_extents(x: Value, normalized_shape: Shape) -> list[Scalar]:
    return [x.tensor.size(axis) for axis in _last_axes(x, normalized_shape)]


def _parameter(b: Builder, parameter: Value | None) -> Tensor | None:
    return None if parameter is None else b.widen(parameter)


def _summed_over_rows(b: Builder, terms: Tensor, row_axes: Sequence[int]) -> Operand:
    return b.ops.sum(terms, list(range(row_axes[0]))) if row_axes[0] else terms


@lowers(Kind.ARITHMETIC, aten.native_layer_norm)
def _layer_norm(
    b: Builder, x: Value, shape: Shape, weight: Value | None, bias: Value | None, eps: float
) -> list[Value]:
    rows, gain, shift = b.widen(x), _parameter(b, weight), _parameter(b, bias)
    return b.all_computed(
        *b.ops.layer_norm_forward(rows, _last_extents(x, shape), gain, shift, eps)
    )


@lowers(Kind.ARITHMETIC, aten.native_layer_norm_backward, unread=(6,))
def _layer_norm_backward(
    b: Builder,
    grad: Value,
    x: Value,
    shape: Shape,
    mean: Value,
    rstd: Value,
    weight: Value | None,
    *_: Any,
) -> list[Value]:
    ops, axes = b.ops, _last_axes(x, shape)
    upstream, scale = b.widen(grad), b.widen(rstd)
    unit = (b.widen(x) - b.widen(mean)) * scale
    grad_unit = _times(upstream, _parameter(b, weight))
    offset, slope = (ops.mean(t, axes, keepdim=True) for t in (grad_unit, grad_unit * unit))
    return b.all_computed(
        (grad_unit - offset - unit * slope) * scale,
        _summed_over_rows(b, upstream * unit, axes),
        _summed_over_rows(b, upstream, axes),
    )


@lowers(Kind.ARITHMETIC, aten._fused_rms_norm)
def _rms_norm(
    b: Builder, x: Value, shape: Shape, weight: Value | None, eps: float | None
) -> list[Value]:
    rows, gain = b.widen(x), _parameter(b, weight)
    return b.all_computed(*b.ops.rms_norm_forward(rows, _last_extents(x, shape), gain, eps))


@lowers(Kind.ARITHMETIC, aten._fused_rms_norm_backward)
def _rms_norm_backward(
    b: Builder, grad: Value, x: Value, shape: Shape, rstd: Value, weight: Value | None, *_: Any
) -> list[Value]:
    axes, upstream, scale = _last_axes(x, shape), b.widen(grad), b.widen(rstd)
    unit, grad_unit = b.widen(x) * scale, _times(upstream, _parameter(b, weight))
    slope = b.ops.mean(grad_unit * unit, axes, keepdim=True)
    return b.all_computed(
        (grad_unit - unit * slope) * scale, _summed_over_rows(b, upstream * unit, axes)
    )


# Group norm


def _grouped(b: Builder, x: Value, groups: int) -> Tensor:
    """[N, C, H, W] as [N, groups, C / groups, H, W]."""
    return b.widen(b.reshape(x, x.shape_with(1, groups, x.shape[1] // groups)))


def _grouped_parameter(b: Builder, parameter: Value | None, x: Value, groups: int) -> Tensor | None:
    if parameter is None:
        return None
    shape = [groups, parameter.shape[0] // groups, *[1] * (x.ndim - 2)]
    return b.widen(b.reshape(parameter, shape))


@lowers(Kind.ARITHMETIC, aten.native_group_norm)
def _group_norm(
    b: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    _batch: Size,
    _channels: Size,
    _area: Size,
    groups: int,
    eps: float,
) -> list[Value]:
    ops, rows = b.ops, _grouped(b, x, groups)
    axes = list(range(2, rows.ndim))
    centred, mean, rstd = b.ops.center(rows, axes, eps)
    gain, shift = (_grouped_parameter(b, parameter, x, groups) for parameter in (weight, bias))
    y = _plus(centred * _times(rstd, gain), shift)
    return b.all_computed(
        ops.reshape(y, x.tensor.shape()), ops.squeeze(mean, axes), ops.squeeze(rstd, axes)
    )


@lowers(Kind.ARITHMETIC, aten.native_group_norm_backward)
def _group_norm_backward(
    b: Builder,
    grad: Value,
    x: Value,
    mean: Value,
    rstd: Value,
    weight: Value | None,
    _batch: Size,
    _channels: Size,
    _area: Size,
    groups: int,
    _wanted: Sequence[bool],
) -> list[Value]:
    ops, upstream = b.ops, _grouped(b, grad, groups)
    in_group = list(range(2, upstream.ndim))
    centre, scale = (
        ops.broadcast(b.widen(statistic), [axis in in_group for axis in range(upstream.ndim)])
        for statistic in (mean, rstd)
    )
    centred, gain = _grouped(b, x, groups) - centre, _grouped_parameter(b, weight, x, groups)

    # All the other sums follow from these two, which have an element for each image and channel.
    def summed_over_space(terms: Tensor) -> Operand:
        return ops.sum(terms, in_group[1:], keepdim=True) if x.ndim > 2 else terms

    grad_bias = summed_over_space(upstream)
    grad_weight = summed_over_space(upstream * centred) * scale
    offset, slope = (
        ops.sum(_times(sums, gain), [2], keepdim=True) * (scale / count(b, upstream, in_group))
        for sums in (grad_bias, grad_weight)
    )
    grad_x = upstream * _times(scale, gain) - offset - centred * (slope * scale)
    return b.all_computed(
        ops.reshape(grad_x, x.tensor.shape()),
        *(ops.reshape(ops.sum(sums, [0]), [x.tensor.size(1)]) for sums in (grad_weight, grad_bias)),
    )


# Batch norm


def _all_but_channels(x: Value) -> list[int]:
    return [0, *range(2, x.ndim)]


def _spread(b: Builder, per_channel: Tensor, x: Value) -> Tensor:
    return lying_along(b, per_channel, 1, x.ndim)


def _normalise_channels(
    b: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    running_mean: Value | None,
    running_var: Value | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, ...]:
    gain, shift, mean, var = (_parameter(b, t) for t in (weight, bias, running_mean, running_var))
    return b.ops.batch_norm_forward(b.widen(x), gain, shift, mean, var, momentum, eps, training)


@lowers(Kind.ARITHMETIC, aten._native_batch_norm_legit_no_training)
def _batch_norm_by_running_statistics(b: Builder, *args: Any) -> list[Value]:
    x, weight, bias, mean, var, momentum, eps = args
    y, *statistics = _normalise_channels(b, x, weight, bias, mean, var, False, momentum, eps)
    # On the CPU, the statistics that it saves for the gradient are empty.
    return b.all_computed(y, *(t[: b.size(b.results[1].shape[0])] for t in statistics))


def _is_not_training(node: fx.Node) -> str | None:
    return None if argument(node, "training") else "this form of batch norm is fused for training"


@lowers(Kind.ARITHMETIC, aten._native_batch_norm_legit.no_stats, declines=_is_not_training)
def _batch_norm_without_running_statistics(
    b: Builder, x: Value, weight: Value | None, bias: Value | None, *settings: Any
) -> list[Value]:
    return b.all_computed(*_normalise_channels(b, x, weight, bias, None, None, *settings))


@lowers(Kind.ARITHMETIC, aten._native_batch_norm_legit_functional, declines=_is_not_training)
def _batch_norm_updating_running_statistics(b: Builder, *args: Any) -> list[Value]:
    return b.all_computed(*_normalise_channels(b, *args))


@lowers(Kind.ARITHMETIC, aten.native_batch_norm_backward)
def _batch_norm_backward(
    b: Builder,
    grad: Value,
    x: Value,
    weight: Value | None,
    running_mean: Value,
    running_var: Value,
    saved_mean: Value,
    saved_rstd: Value,
    training: bool,
    eps: float,
    _wanted: Sequence[bool],
) -> list[Value]:
    ops, axes, upstream = b.ops, _all_but_channels(x), b.widen(grad)
    rstd = b.widen(saved_rstd) if training else ops.rsqrt(b.widen(running_var) + eps)
    centred = b.widen(x) - _spread(b, b.widen(saved_mean if training else running_mean), x)
    grad_bias: Operand = ops.sum(upstream, axes)
    grad_weight = ops.sum(upstream * centred, axes) * rstd
    if training:
        samples = count(b, upstream, axes)
        offset, slope = grad_bias / samples, grad_weight * rstd / samples
        upstream = upstream - _spread(b, offset, x) - centred * _spread(b, slope, x)
    grad_x = upstream * _spread(b, _times(rstd, _parameter(b, weight)), x)
    return b.all_computed(grad_x, grad_weight, grad_bias)
