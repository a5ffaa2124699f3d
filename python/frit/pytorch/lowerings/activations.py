"""Activation functions and their gradients.

Each comparison treats NaN as eager's does on a contiguous tensor. For some gradients, eager's
kernel for other layouts differs.
"""

import math

import numpy as np

from frit.graph.builder import GraphBuilder
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.elementwise import Operand, lower_arithmetic
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import widened
from frit.pytorch.schemas import aten

# Eager has it in float32, whatever the dtype.
_SIXTH = float(np.float32(1 / 6))


def _gelu_backward(
    ops: GraphBuilder, grad: Operand, x: Operand, approximate: str = "none"
) -> Operand:
    if approximate == "none":
        distribution = 0.5 * (1 + ops.erf(x * math.sqrt(0.5)))
        density = ops.exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))
        return grad * (distribution + x * density)
    # This GELU is x * sigmoid(u), where u is a cubic.
    linear = math.sqrt(8 / math.pi)
    cubic = 0.044715 * linear
    square = x * x
    gate = ops.sigmoid(x * (linear + cubic * square))
    return grad * (gate + x * gate * (1 - gate) * (linear + 3 * cubic * square))


def _silu_backward(ops: GraphBuilder, grad: Operand, x: Operand) -> Operand:
    gate = ops.sigmoid(x)
    return grad * gate * (1 + x * (1 - gate))


def _elu(
    ops: GraphBuilder, x: Operand, alpha: Operand = 1, scale: Operand = 1, input_scale: Operand = 1
) -> Operand:
    return ops.where(x > 0, x * scale, ops.expm1(x * input_scale) * (alpha * scale))


def _elu_backward(
    ops: GraphBuilder,
    grad: Operand,
    alpha: Operand,
    scale: Operand,
    input_scale: Operand,
    is_result: bool,
    x: Operand,
) -> Operand:
    slope = x + alpha * scale if is_result else ops.exp(x * input_scale) * (alpha * scale)
    return ops.where(x > 0, grad * scale, grad * input_scale * slope)


def _softplus(ops: GraphBuilder, x: Operand, beta: Operand = 1, threshold: Operand = 20) -> Operand:
    return ops.where(x * beta > threshold, x, ops.log1p(ops.exp(x * beta)) / beta)


def _mish_gate(ops: GraphBuilder, x: Operand) -> Operand:
    return ops.tanh(ops.log1p(ops.exp(x)))


def _mish_backward(ops: GraphBuilder, grad: Operand, x: Operand) -> Operand:
    gate = _mish_gate(ops, x)
    return grad * (gate + x * ops.sigmoid(x) * (1 - gate * gate))


def _logit(ops: GraphBuilder, x: Operand, eps: Operand = None) -> Operand:
    if eps is not None:
        x = ops.where(x < eps, eps, ops.where(x > 1 - eps, 1 - eps, x))
    return ops.log(x / (1 - x))


def _logit_backward(ops: GraphBuilder, grad: Operand, x: Operand, eps: Operand = None) -> Operand:
    margin, outside = (0, math.nan) if eps is None else (eps, 0.0)
    return ops.where((x < margin) | (x > 1 - margin), outside, grad / (x * (1 - x)))


def _hardswish_backward(ops: GraphBuilder, grad: Operand, x: Operand) -> Operand:
    return ops.where(x <= -3, 0, ops.where(x >= 3, grad, grad * (x / 3 + 0.5)))


def _shrink_backward(ops: GraphBuilder, grad: Operand, x: Operand, bound: Operand) -> Operand:
    return ops.where(abs(x) > bound, grad, 0)


def _leaky(ops: GraphBuilder, value: Operand, x: Operand, slope: Operand) -> Operand:
    return ops.where(x > 0, value, value * slope)


lower_arithmetic(
    {
        aten.relu: lambda ops, x: ops.relu(x),
        aten.sigmoid: lambda ops, x: ops.sigmoid(x),
        aten.silu: lambda ops, x: ops.silu(x),
        aten.gelu: lambda ops, x, approximate="none": ops.gelu(x, approximate=approximate),
        aten.elu: _elu,
        aten.celu: lambda ops, x, alpha=1: _elu(ops, x, alpha, 1, 1 / alpha),
        aten.hardshrink: lambda ops, x, bound=0.5: ops.where(abs(x) <= bound, 0, x),
        aten.hardsigmoid: lambda ops, x: ops.clamp(x + 3, 0, 6) / 6,
        aten.hardswish: lambda ops, x: x * ops.clamp(x + 3, 0, 6) / 6,
        aten.leaky_relu: lambda ops, x, slope=0.01: _leaky(ops, x, x, slope),
        aten.logit: _logit,
        aten.mish: lambda ops, x: x * _mish_gate(ops, x),
        aten._prelu_kernel: lambda ops, x, slope: _leaky(ops, x, x, slope),
        aten.softplus: _softplus,
        aten.softshrink: lambda ops, x, bound=0.5: x - ops.clamp(x, -bound, bound),
        aten.threshold: lambda ops, x, threshold, value: ops.where(x <= threshold, value, x),
        # Gradients
        aten.sigmoid_backward: lambda ops, grad, y: grad * ops.conj(1 - y) * ops.conj(y),
        aten.tanh_backward: lambda ops, grad, y: grad * ops.conj(1 - y * y),
        aten.silu_backward: _silu_backward,
        aten.gelu_backward: _gelu_backward,
        aten.elu_backward: _elu_backward,
        aten.hardshrink_backward: _shrink_backward,
        aten.hardsigmoid_backward: lambda ops, grad, x: ops.where(abs(x) < 3, grad * _SIXTH, 0),
        aten.hardswish_backward: _hardswish_backward,
        aten.hardtanh_backward: lambda ops, grad, x, low, high: ops.where(
            (x > low) & (x < high), grad, 0
        ),
        aten.leaky_relu_backward: lambda ops, grad, x, slope, _: _leaky(ops, grad, x, slope),
        aten.logit_backward: _logit_backward,
        aten.mish_backward: _mish_backward,
        aten.native_dropout_backward: lambda ops, grad, mask, scale: grad * mask * scale,
        aten._prelu_kernel_backward: lambda ops, grad, x, slope: (
            _leaky(ops, grad, x, slope),
            ops.where(x > 0, 0, x * grad),
        ),
        aten.softplus_backward: lambda ops, grad, x, beta, threshold: ops.where(
            x * beta > threshold, grad, grad * ops.sigmoid(x * beta)
        ),
        aten.softshrink_backward: _shrink_backward,
        aten.threshold_backward: lambda ops, grad, x, threshold: ops.where(x <= threshold, 0, grad),
    }
)


@lowers(Kind.ARITHMETIC, aten.log_sigmoid_forward)
def _log_sigmoid(b: Builder, x: Value) -> list[Value]:
    """The second result is a buffer for the gradient. On a GPU it is empty."""
    decay, buffer = b.ops.exp(-abs(b.widen(x))), b.results[1]
    saved = b.full(buffer.shape, 0, buffer.dtype).tensor if buffer.is_cuda else decay
    return b.all_computed(b.ops.minimum(b.widen(x), 0) - b.ops.log1p(decay), saved)


@lowers(Kind.ARITHMETIC, aten.log_sigmoid_backward, unread=(2,))
def _log_sigmoid_backward(b: Builder, grad: Value, x: Value, _buffer: None) -> Value:
    return b.computed(b.widen(grad) * b.ops.sigmoid(-b.widen(x)))


def _glu_halves(b: Builder, x: Value, axis: int) -> tuple[Operand, Operand]:
    """The first half of `x`, and the sigmoid of the second."""
    extent = x.shape[axis]
    first, second = (
        b.held_as(b.slice(x, axis, *bounds), widened(x.dtype))
        for bounds in ((0, extent // 2), (extent // 2, extent))
    )
    return first, b.ops.sigmoid(second)


@lowers(Kind.ARITHMETIC, aten.glu)
def _glu(b: Builder, x: Value, dim: int = -1) -> Value:
    first, gate = _glu_halves(b, x, x.axis(dim))
    return Value.computed(first * gate, b.result.shape, x.dtype)


@lowers(Kind.ARITHMETIC, aten.glu_backward)
def _glu_backward(b: Builder, grad: Value, x: Value, dim: int) -> Value:
    first, gate = _glu_halves(b, x, x.axis(dim))
    gated = b.held_as(grad, widened(x.dtype)) * gate
    halves = [
        Value.computed(half, grad.shape, x.dtype) for half in (gated, gated * first * (1 - gate))
    ]
    return b.cat(halves, x.axis(dim))
