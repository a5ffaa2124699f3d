"""Layer, RMS, group and batch norm, and their gradients.

PyTorch itself writes instance norm as batch norm, and on the CPU RMS norm as a mean. Each norm is

    unit = (x - mean) * rstd        y = unit * weight + bias

and they differ in the axes that the statistics and the parameters span. Factors that do not span
the whole of `x` are multiplied together first, so that this is not done for every element.
"""

import functools
from collections.abc import Sequence
from typing import Any

from torch import fx

from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.elementwise import Operand
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import Shape


def _times(x: Operand, factor: Operand | None) -> Operand:
    return x if factor is None else x * factor


# Layer norm and RMS norm


def _last_axes(x: Value, normalized_shape: Shape) -> list[int]:
    return list(range(x.ndim - len(normalized_shape), x.ndim))


def _parameter(b: Builder, parameter: Value | None) -> Tensor | None:
    return None if parameter is None else b.widen(parameter)


def _summed_over_rows(b: Builder, addends: Tensor, row_axes: Sequence[int]) -> Operand:
    return b.ops.sum(addends, list(range(row_axes[0]))) if row_axes[0] else addends


@lowers(Kind.ARITHMETIC, aten.native_layer_norm)
def _layer_norm(
    b: Builder, x: Value, shape: Shape, weight: Value | None, bias: Value | None, eps: float
) -> list[Value]:
    rows, gain, shift = b.widen(x), _parameter(b, weight), _parameter(b, bias)
    extents = [x.tensor.size(axis) for axis in _last_axes(x, shape)]
    return b.all_computed(*b.ops.layer_norm_forward(rows, extents, gain, shift, eps))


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
    extents = [x.tensor.size(axis) for axis in _last_axes(x, shape)]
    return b.all_computed(*b.ops.rms_norm_forward(rows, extents, gain, eps))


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
    b: Builder, x: Value, weight: Value | None, bias: Value | None, *settings: Any
) -> list[Value]:
    _batch, _channels, _area, groups, eps = settings
    ops, rows = b.ops, _grouped(b, x, groups)
    axes = list(range(2, rows.ndim))
    centred, mean, rstd = b.ops.center(rows, axes, eps)
    gain, shift = (_grouped_parameter(b, parameter, x, groups) for parameter in (weight, bias))
    y = centred * _times(rstd, gain)
    y = y if shift is None else y + shift
    return b.all_computed(
        ops.reshape(y, x.tensor.shape()), ops.squeeze(mean, axes), ops.squeeze(rstd, axes)
    )


@lowers(Kind.ARITHMETIC, aten.native_group_norm_backward)
def _group_norm_backward(
    b: Builder, grad: Value, x: Value, mean: Value, rstd: Value, weight: Value | None, *rest: Any
) -> list[Value]:
    _batch, _channels, _area, groups, _wanted = rest
    ops, upstream = b.ops, _grouped(b, grad, groups)
    in_group = list(range(2, upstream.ndim))
    centre, scale = (
        ops.broadcast(b.widen(statistic), [axis in in_group for axis in range(upstream.ndim)])
        for statistic in (mean, rstd)
    )
    centred, gain = _grouped(b, x, groups) - centre, _grouped_parameter(b, weight, x, groups)

    # All the other sums follow from these two, which have an element for each image and channel.
    def summed_over_space(addends: Tensor) -> Operand:
        return ops.sum(addends, in_group[1:], keepdim=True) if x.ndim > 2 else addends

    grad_bias = summed_over_space(upstream)
    grad_weight = summed_over_space(upstream * centred) * scale
    offset, slope = (
        ops.sum(_times(sums, gain), [2], keepdim=True) * (scale / b.count(upstream, in_group))
        for sums in (grad_bias, grad_weight)
    )
    grad_x = upstream * _times(scale, gain) - offset - centred * (slope * scale)
    return b.all_computed(
        ops.reshape(grad_x, x.tensor.shape()),
        *(ops.reshape(ops.sum(sums, [0]), [x.tensor.size(1)]) for sums in (grad_weight, grad_bias)),
    )


# Batch norm


def _normalise_channels(b: Builder, x: Value, *args: Any) -> tuple[Tensor, ...]:
    """`args` are in the order of ATen's `native_batch_norm`."""
    *parameters, training, momentum, eps = args
    weight, bias, mean, var = (_parameter(b, parameter) for parameter in parameters)
    return b.ops.batch_norm_forward(b.widen(x), weight, bias, mean, var, momentum, eps, training)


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
    ops, axes, upstream = b.ops, [0, *range(2, x.ndim)], b.widen(grad)
    per_channel = functools.partial(b.along, axis=1, rank=x.ndim)
    rstd = b.widen(saved_rstd) if training else ops.rsqrt(b.widen(running_var) + eps)
    centred = b.widen(x) - per_channel(b.widen(saved_mean if training else running_mean))
    grad_bias: Operand = ops.sum(upstream, axes)
    grad_weight = ops.sum(upstream * centred, axes) * rstd
    if training:
        samples = b.count(upstream, axes)
        offset, slope = grad_bias / samples, grad_weight * rstd / samples
        upstream = upstream - per_channel(offset) - centred * per_channel(slope)
    grad_x = upstream * per_channel(_times(rstd, _parameter(b, weight)))
    return b.all_computed(grad_x, grad_weight, grad_bias)
