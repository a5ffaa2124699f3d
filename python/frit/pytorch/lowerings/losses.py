"""Negative log likelihood and mean squared error, and their gradients."""

from __future__ import annotations

import enum

import torch

import frit
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.axes import count, lying_along
from frit.pytorch.lowerings.elementwise import Operand
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import DATA_TYPES, widened
from frit.pytorch.sizes import Size

aten = torch.ops.aten


class _Reduction(enum.IntEnum):
    """ATen's numbers for a loss's `reduction`."""

    NONE = 0
    MEAN = 1
    SUM = 2


class _Labels:
    """The targets of a likelihood, with an axis of extent 1 where the scores have their classes."""

    def __init__(
        self, b: Builder, rank: int, target: Value, weight: Value | None, ignore_index: Size
    ) -> None:
        ops = b.ops
        self.axis = min(1, rank - 1)
        given = b.held_as(target, torch.int64)
        # The label of a single sample may have that axis already.
        given = given if target.ndim == rank else ops.unsqueeze(given, self.axis)
        self.is_counted: Operand = given != b.size(ignore_index)
        # An ignored label need not name a class.
        self.classes: frit.Tensor = ops.where(self.is_counted, given, 0)
        if weight is None:
            self.weights: Operand = ops.cast(self.is_counted, DATA_TYPES[widened(b.result.dtype)])
        else:
            chosen = ops.index_select(b.widen(weight), ops.flatten(self.classes), 0)
            self.weights = ops.where(self.is_counted, ops.reshape(chosen, given.shape()), 0.0)


@lowers(Kind.ARITHMETIC, aten.nll_loss_forward, aten.nll_loss2d_forward)
def _nll_loss(
    b: Builder, x: Value, target: Value, weight: Value | None, reduction: int, ignore_index: Size
) -> list[Value]:
    """A gather, so that a log-softmax before it is computed only at the labels."""
    ops, labels = b.ops, _Labels(b, x.ndim, target, weight, ignore_index)
    rows = [1 if axis == labels.axis else x.tensor.size(axis) for axis in range(x.ndim)]
    scores = ops.gather(b.widen(x), ops.expand(labels.classes, rows), labels.axis)
    losses = ops.where(labels.is_counted, -scores * labels.weights, 0.0)
    if reduction == _Reduction.NONE and x.ndim > 1:
        return b.all_computed(ops.squeeze(losses, [labels.axis]), b.full([], 0, x.dtype).tensor)
    total, total_weight = ops.sum(losses), ops.sum(labels.weights)
    loss = total / total_weight if reduction == _Reduction.MEAN else total
    return b.all_computed(loss, total_weight)


@lowers(Kind.ARITHMETIC, aten.nll_loss_backward, aten.nll_loss2d_backward, unread=(1,))
def _nll_loss_backward(
    b: Builder,
    grad: Value,
    _x: None,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignore_index: Size,
    total_weight: Value,
) -> Value:
    """A comparison and not a scatter, so that it fuses with the gradient of a log-softmax."""
    ops, rank = b.ops, b.result.ndim
    labels, upstream = _Labels(b, rank, target, weight, ignore_index), b.widen(grad)
    if reduction == _Reduction.MEAN:
        upstream = upstream / b.widen(total_weight)
    elif reduction == _Reduction.NONE and rank > 1:
        upstream = ops.unsqueeze(upstream, labels.axis)
    at_label = ops.where(labels.is_counted, -upstream * labels.weights, 0.0)
    classes = lying_along(b, ops.iota(b.size(b.result.shape[labels.axis])), labels.axis, rank)
    return b.computed(ops.where(classes == labels.classes, at_label, 0.0))


def _error(b: Builder, x: Value, target: Value) -> Operand:
    return b.widen(x, like=b.result.dtype) - b.widen(target, like=b.result.dtype)


@lowers(Kind.ARITHMETIC, aten.mse_loss)
def _mse_loss(b: Builder, x: Value, target: Value, reduction: int = _Reduction.MEAN) -> Value:
    error = _error(b, x, target)
    if reduction == _Reduction.NONE:
        return b.computed(error * error)
    combine = b.ops.mean if reduction == _Reduction.MEAN else b.ops.sum
    return b.computed(combine(error * error))


@lowers(Kind.ARITHMETIC, aten.mse_loss_backward)
def _mse_loss_backward(b: Builder, grad: Value, x: Value, target: Value, reduction: int) -> Value:
    error, scale = _error(b, x, target), 2 * b.widen(grad, like=b.result.dtype)
    if reduction == _Reduction.MEAN:
        scale = scale / count(b, error, None)
    return b.computed(error * scale)
