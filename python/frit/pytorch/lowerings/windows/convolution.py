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
        return cls(
            *(list(x) * ((rank - 2) // len(x)) if isinstance(x, Sequence) else x for x in settings)
        )


def why_pytorch_convolves(node: fx.Node) -> str | None:
    if is_for_gpu(node):
        return "cuDNN's convolution is tuned for each GPU"
    operands = [x for operand in node.all_input_nodes for x in tensors(operand)]
    if not all(x.is_floating_point() for x in operands):
        return "Frit convolves only floating-point tensors"
    if any(0 in map(hint, x.shape) for x in operands):
        return "it convolves an empty tensor"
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
    operands = b.rounded(x).tensor, b.rounded(weight).tensor, bias and b.rounded(bias).tensor
    if g.is_transposed:
        result = _convolve_back(b, *operands, g, g.output_padding)
    else:
        result = _convolve(b, *operands, g)
    return Value(result, b.result.shape, x.dtype)


def _weight_gradient(b: Builder, x: Value, y: Value, weight: Value, g: Geometry) -> Tensor:
    """For `y = conv(x, weight)`: the sum over all pixels of `y` times its window of `x`."""
    ops, rank = b.ops, x.ndim - 2
    spatial = list(range(2, x.ndim))
    image = b.permute(x, [0, *spatial, 1])
    for axis, width in enumerate(g.padding, 1):
        image = b.pad(image, axis, width, width)
    windows = image.tensor
    for axis, size in enumerate(weight.tensor.shape()[2:]):
        windows = ops.unfold(windows, axis + 1, size, g.stride[axis], g.dilation[axis])
        # After a transposed convolution, `x` may have room for more windows than there are.
        windows = windows[(*[slice(None)] * (axis + 1), slice(y.tensor.size(axis + 2)))]

    pixels, taps = list(range(rank + 1)), list(range(rank + 3, 2 * rank + 3))
    filters, channels, *sizes = weight.tensor.shape()
    image_shape, width = windows.shape()[: rank + 1], filters // g.groups
    windows = ops.reshape(windows, [*image_shape, g.groups, channels, *sizes])
    outputs = ops.reshape(b.permute(y, [0, *spatial, 1]).tensor, [*image_shape, g.groups, width])
    wide = DATA_TYPES[widened(x.dtype)]
    if hint(weight.shape[1]) == 1 and g.groups > 1:
        factors = ops.broadcast(ops.cast(outputs, wide), [False] * (rank + 3) + [True] * rank)
        stretched = ops.expand(windows, [*image_shape, g.groups, width, *sizes])
        sums = ops.sum(ops.cast(stretched, wide) * factors, pixels)
        return ops.reshape(sums, weight.tensor.shape())
    if hint(weight.shape[1]) < _FEWEST_PACKED_CHANNELS and g.groups == 1:
        # Too few to pack in vectors, so the windows are the operand that is read in place.
        rows = ops.permute(windows, [0, rank + 1, *taps, rank + 2, *pixels[1:]])
        rows = ops.flatten(ops.flatten(rows, -rank), 1, -2)
        by_image = ops.matmul(rows, ops.flatten(outputs, 1, -2), dtype=wide)
        sums = ops.permute(ops.sum(by_image, [0]), [1, 0])
    else:
        rows = ops.flatten(ops.permute(outputs, [rank + 1, rank + 2, *pixels]), 2)
        columns = ops.permute(windows, [rank + 1, *pixels, *taps, rank + 2])
        columns = ops.flatten(ops.flatten(columns, rank + 2), 1, rank + 1)
        sums = ops.matmul(rows, columns, dtype=wide)
    sums = ops.reshape(sums, [filters, *sizes, channels])
    if (
        stride_order(b.results[1] if b.results[1] is not None else b.result)[1] != 0
        and math.prod(map(hint, weight.shape[2:])) > 1
    ):
        # The GEMM's tiles would scatter their elements all over it.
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
