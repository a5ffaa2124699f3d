"""Losses and their gradients."""

import torch

from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.draws.sampling import check_probabilities
from frit.pytorch.lowerings.elementwise import Operand
from frit.pytorch.lowerings.registry import Kind, lowers, lowers_checked
from frit.pytorch.metadata import DATA_TYPES, widened
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import Size

# PyTorch's bounds, which keep a binary cross entropy and its gradient finite.
_LEAST_LOGARITHM = -100.0
_LEAST_VARIANCE = 1e-12

# ATen's numbers for a loss's `reduction`. The third is a sum.
_NONE, _MEAN = 0, 1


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
        self.classes: Tensor = ops.where(self.is_counted, given, 0)
        if weight is None:
            self.weights: Operand = ops.cast(self.is_counted, DATA_TYPES[widened(b.result.dtype)])
        else:
            chosen = ops.index_select(b.widen(weight), ops.flatten(self.classes), 0)
            self.weights = ops.where(self.is_counted, ops.reshape(chosen, given.shape()), 0.0)


@lowers_checked(Kind.ARITHMETIC, aten.nll_loss_forward, aten.nll_loss2d_forward)
def _nll_loss(
    b: Builder, x: Value, target: Value, weight: Value | None, reduction: int, ignore_index: Size
) -> list[Value]:
    """A gather, so that a log-softmax before it is computed only at the labels."""
    ops, labels = b.ops, _Labels(b, x.ndim, target, weight, ignore_index)
    rows = [1 if axis == labels.axis else x.tensor.size(axis) for axis in range(x.ndim)]
    scores = ops.gather(b.widen(x), ops.expand(labels.classes, rows), labels.axis)
    losses = ops.where(labels.is_counted, -scores * labels.weights, 0.0)
    if reduction == _NONE and x.ndim > 1:
        return b.all_computed(ops.squeeze(losses, [labels.axis]), b.full([], 0, x.dtype).tensor)
    total, total_weight = ops.sum(losses), ops.sum(labels.weights)
    loss = total / total_weight if reduction == _MEAN else total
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
    if reduction == _MEAN:
        upstream = upstream / b.widen(total_weight)
    elif reduction == _NONE and rank > 1:
        upstream = ops.unsqueeze(upstream, labels.axis)
    at_label = ops.where(labels.is_counted, -upstream * labels.weights, 0.0)
    classes = b.along(ops.iota(b.size(b.result.shape[labels.axis])), labels.axis, rank)
    return b.computed(ops.where(classes == labels.classes, at_label, 0.0))


# Losses that compare element with element


def _operands(b: Builder, *values: Value | None) -> list[Operand]:
    """An absent weight is 1."""
    return [1.0 if x is None else b.widen(x, like=b.result.dtype) for x in values]


def _error(b: Builder, x: Value, target: Value) -> Operand:
    estimate, truth = _operands(b, x, target)
    return estimate - truth


def _reduced(b: Builder, losses: Operand, reduction: int) -> Value:
    if reduction == _NONE:
        return b.computed(losses)
    return b.computed((b.ops.mean if reduction == _MEAN else b.ops.sum)(losses))


def _gradient(b: Builder, grad: Value, slopes: Operand, reduction: int) -> Value:
    """`slopes` has the derivative of each element's loss."""
    (scale,) = _operands(b, grad)
    if reduction == _MEAN:
        scale = scale / b.count(slopes, range(slopes.ndim))
    return b.computed(slopes * scale)


@lowers(Kind.ARITHMETIC, aten.mse_loss)
def _mse_loss(b: Builder, x: Value, target: Value, reduction: int = _MEAN) -> Value:
    error = _error(b, x, target)
    return _reduced(b, error * error, reduction)


@lowers(Kind.ARITHMETIC, aten.mse_loss_backward)
def _mse_loss_backward(b: Builder, grad: Value, x: Value, target: Value, reduction: int) -> Value:
    return _gradient(b, grad, 2 * _error(b, x, target), reduction)


@lowers(Kind.ARITHMETIC, aten.huber_loss)
def _huber_loss(
    b: Builder, x: Value, target: Value, reduction: int = _MEAN, delta: float = 1
) -> Value:
    gap = abs(_error(b, x, target))
    return _reduced(
        b, b.ops.where(gap < delta, gap * gap / 2, delta * (gap - delta / 2)), reduction
    )


@lowers(Kind.ARITHMETIC, aten.huber_loss_backward)
def _huber_loss_backward(
    b: Builder, grad: Value, x: Value, target: Value, reduction: int, delta: float
) -> Value:
    return _gradient(b, grad, b.ops.clamp(_error(b, x, target), -delta, delta), reduction)


@lowers(Kind.ARITHMETIC, aten.smooth_l1_loss)
def _smooth_l1_loss(
    b: Builder, x: Value, target: Value, reduction: int = _MEAN, beta: float = 1
) -> Value:
    gap = abs(_error(b, x, target))
    return _reduced(b, b.ops.where(gap < beta, gap * gap / (2 * beta), gap - beta / 2), reduction)


@lowers(Kind.ARITHMETIC, aten.smooth_l1_loss_backward)
def _smooth_l1_loss_backward(
    b: Builder, grad: Value, x: Value, target: Value, reduction: int, beta: float
) -> Value:
    error = _error(b, x, target)
    slopes = b.ops.where(abs(error) >= beta, b.ops.sign(error), error / beta)
    return _gradient(b, grad, slopes, reduction)


@lowers_checked(Kind.EXACT, aten.binary_cross_entropy)
def _binary_cross_entropy(
    b: Builder, x: Value, target: Value, weight: Value | None = None, reduction: int = _MEAN
) -> Value:
    ops, (p, truth, scale) = b.ops, _operands(b, x, target, weight)
    log_p, log_q = (ops.maximum(log, _LEAST_LOGARITHM) for log in (ops.log(p), ops.log1p(-p)))
    for name, given in ("input", x), ("target", target):
        check_probabilities(b, given, f"all elements of {name} should be between 0 and 1")
    return _reduced(b, ((truth - 1) * log_q - truth * log_p) * scale, reduction)


@lowers(Kind.ARITHMETIC, aten.binary_cross_entropy_backward)
def _binary_cross_entropy_backward(
    b: Builder,
    grad: Value,
    x: Value,
    target: Value,
    weight: Value | None = None,
    reduction: int = _MEAN,
) -> Value:
    p, truth, scale = _operands(b, x, target, weight)
    slopes = (p - truth) / b.ops.maximum((1 - p) * p, _LEAST_VARIANCE)
    return _gradient(b, grad, slopes * scale, reduction)


@lowers(Kind.ARITHMETIC, aten.binary_cross_entropy_with_logits)
def _binary_cross_entropy_with_logits(
    b: Builder,
    x: Value,
    target: Value,
    weight: Value | None = None,
    positive_weight: Value | None = None,
    reduction: int = _MEAN,
) -> Value:
    ops, (logit, truth, scale, boost) = b.ops, _operands(b, x, target, weight, positive_weight)
    log_p = ops.minimum(logit, 0) - ops.log1p(ops.exp(-abs(logit)))
    if positive_weight is not None:
        log_p = log_p * ((boost - 1) * truth + 1)
    return _reduced(b, ((1 - truth) * logit - log_p) * scale, reduction)
