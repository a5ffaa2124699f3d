"""Convolutions of any rank, transposed or not, and their gradients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import fx

from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.devices import is_for_gpu
from frit.pytorch.lowerings.matmul import why_pytorch_multiplies
from frit.pytorch.lowerings.registry import Kind, lowers, needs_constant
from frit.pytorch.metadata import DATA_TYPES, stride_order, tensors, widened
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import hint

_FEWEST_PACKED_CHANNELS = 8
_SETTINGS = ("stride", "padding", "dilation", "output_padding", "groups")


@dataclass(frozen=True)
class Geometry:
    """The settings of `aten.convolution`. Each list has an entry for each spatial axis."""

    stride: list[int]
    padding: list[int]
    dilation: list[int]
    is_transposed: bool
    output_padding: list[int]
    groups: int

    @classmethod
    def of(cls, rank: int, *settings: Any) -> "Geometry":
        """`rank` is the weight's."""
        each: list[Any] = [
            list(x) * ((rank - 2) // len(x)) if isinstance(x, Sequence) else x for x in settings
        ]
        return cls(*each)


def why_pytorch_convolves(node: fx.Node) -> str | None:
    if is_for_gpu(node):
        return "cuDNN's convolution is tuned for each GPU"
    operands = [x for operand in node.all_input_nodes for x in tensors(operand)]
    if not all(x.is_floating_point() for x in operands):
        return "Frit convolves only floating-point tensors"
    if any(0 in map(hint, x.shape) for x in (*operands, *tensors(node))):
        return "an operand or its result is empty"
    varying = (needs_constant(name)(node) for name in _SETTINGS)
    return next(filter(None, varying), None) or why_pytorch_multiplies(node)


def _convolve(b: Builder, x: Tensor, weight: Tensor, bias: Tensor | None, g: Geometry) -> Tensor:
    return b.ops.conv(x, weight, bias, g.stride, g.padding, g.dilation, g.groups)


def _convolve_back(
    b: Builder, y: Tensor, weight: Tensor, bias: Tensor | None, g: Geometry, extra: Sequence[Any]
) -> Tensor:
    return b.ops.conv_transpose(y, weight, bias, g.stride, g.padding, extra, g.groups, g.dilation)


@lowers(Kind.EXACT, aten.convolution.default, declines=why_pytorch_convolves)
def _convolution(b: Builder, x: Value, weight: Value, bias: Value | None, *settings: Any) -> Value:
    g = Geometry.of(weight.ndim, *settings)
    offsets = None if bias is None else b.rounded(bias).tensor
    operands = b.rounded(x).tensor, b.rounded(weight).tensor, offsets
    if g.is_transposed:
        result = _convolve_back(b, *operands, g, g.output_padding)
    else:
        result = _convolve(b, *operands, g)
    return Value(result, b.result.shape, x.dtype)


def _windows_of(b: Builder, x: Value, y: Value, weight: Value, g: Geometry) -> Tensor:
    """Those that give `y`, as [N, pixels..., G, C, taps...]."""
    image = b.permute(x, [0, *range(2, x.ndim), 1])
    for axis, padding in enumerate(g.padding, 1):
        image = b.pad(image, axis, padding, padding)
    windows = image.tensor
    _, channels, *sizes = weight.tensor.shape()
    for axis, size in enumerate(sizes):
        windows = b.ops.unfold(windows, axis + 1, size, g.stride[axis], g.dilation[axis])
        # After a transposed convolution, `x` may have room for more windows than there are.
        windows = windows[(*[slice(None)] * (axis + 1), slice(y.tensor.size(axis + 2)))]
    return b.ops.reshape(windows, [*windows.shape()[: x.ndim - 1], g.groups, channels, *sizes])


def _weight_gradient(b: Builder, x: Value, y: Value, weight: Value, g: Geometry) -> Tensor:
    """For `y = conv(x, weight)`: the sum over all pixels of `y` times its window of `x`."""
    ops, rank, wide = b.ops, x.ndim - 2, DATA_TYPES[widened(x.dtype)]
    filters, channels, *sizes = weight.tensor.shape()
    windows = _windows_of(b, x, y, weight, g)
    by_group = [*windows.shape()[: rank + 2], filters // g.groups]
    # [N, pixels..., G, F]. The next line names the axes of this and of the windows.
    outputs = ops.reshape(b.permute(y, [0, *range(2, y.ndim), 1]).tensor, by_group)
    pixels, group, channel = list(range(rank + 1)), rank + 1, rank + 2
    taps = list(range(rank + 3, 2 * rank + 3))

    if hint(weight.shape[1]) == 1 and g.groups > 1:
        factors = ops.broadcast(ops.cast(outputs, wide), [False] * (rank + 3) + [True] * rank)
        products = ops.cast(ops.expand(windows, [*by_group, *sizes]), wide) * factors
        return ops.reshape(ops.sum(products, pixels), weight.tensor.shape())
    if hint(weight.shape[1]) < _FEWEST_PACKED_CHANNELS and g.groups == 1:
        # [N, taps * C, pixels] @ [N, pixels, F], since so few channels cannot be packed in vectors.
        rows = ops.permute(windows, [0, group, *taps, channel, *pixels[1:]])
        rows = ops.flatten(ops.flatten(rows, -rank), 1, -2)
        by_image = ops.matmul(rows, ops.flatten(outputs, 1, -2), dtype=wide)
        sums = ops.permute(ops.sum(by_image, [0]), [1, 0])
    else:
        # [G, F, N * pixels] @ [G, N * pixels, taps * C]
        rows = ops.flatten(ops.permute(outputs, [group, channel, *pixels]), 2)
        columns = ops.permute(windows, [group, *pixels, *taps, channel])
        columns = ops.flatten(ops.flatten(columns, rank + 2), 1, rank + 1)
        sums = ops.matmul(rows, columns, dtype=wide)
    sums = ops.reshape(sums, [filters, *sizes, channels])
    is_channels_last = stride_order(b.results[1] if b.results[1] is not None else b.result)[1] == 0
    if not is_channels_last and math.prod(map(hint, weight.shape[2:])) > 1:
        # The GEMM's tiles would scatter their elements all over the result.
        sums = ops.segment_set(sums)
    return ops.permute(sums, [0, rank + 1, *pixels[1:]])


@lowers(Kind.EXACT, aten.convolution_backward.default, declines=why_pytorch_convolves)
def _convolution_backward(
    b: Builder, grad: Value, x: Value, weight: Value, _bias_shape: Any, *settings: Any
) -> list[Value]:
    g = Geometry.of(weight.ndim, *settings[:-1])
    grad, x, weight = map(b.rounded, (grad, x, weight))
    if g.is_transposed:
        grad_x = _convolve(b, grad.tensor, weight.tensor, None, g)
        grad_x = grad_x[(..., *map(slice, x.tensor.shape()[2:]))]
        grad_weight = _weight_gradient(b, grad, x, weight, g)
    else:
        spans = (d * (k - 1) + 1 for d, k in zip(g.dilation, weight.shape[2:], strict=True))
        axes = zip(x.shape[2:], grad.shape[2:], spans, g.stride, g.padding, strict=True)
        unread = [b.size(n + 2 * p - span - (m - 1) * s, x) for n, m, span, s, p in axes]
        grad_x = _convolve_back(b, grad.tensor, weight.tensor, None, g, unread)
        grad_weight = _weight_gradient(b, x, grad, weight, g)
    grad_bias = b.ops.sum(b.widen(grad), [0, *range(2, grad.ndim)])
    return list(map(b.rounded, b.all_computed(grad_x, grad_weight, grad_bias)))
