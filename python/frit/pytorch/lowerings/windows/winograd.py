"""Winograd's F(2 x 2, 3 x 3): 16 multiplications for four outputs, in place of 36.

Along one axis, four inputs `d` and three taps `g` give two outputs:

    m = [d0 - d2, d1 + d2, d2 - d1, d1 - d3] * [g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2]
    y = [m0 + m1 + m2, m1 - m2 - m3]

Summed over the channels, each of the 4 x 4 products is a GEMM. No output involves an input outside
its own window, and nothing is scaled up. Larger tiles have neither property.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.lowerings.windows.convolution import Geometry
from frit.pytorch.metadata import example
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import hint

# The transformed input and the products are each four times as large as an image, and pass through
# memory. With fewer channels than this, that takes longer than the multiplications that it saves.
_FEWEST_CHANNELS = 32
_FEWEST_CHANNELS_BEYOND_CACHE = 128
_MOST_CACHED_BYTES = 16 << 20
# With fewer tiles, reading the larger filters takes longer than the direct form does.
_FEWEST_TILES = 16
# After a ReLU, a transformed input is up to four times as large as the input, and so are the
# rounding errors of its sums. Shorter sums make up for that.
_LONGEST_SUM = 128


def pays(result: torch.Tensor, weight: torch.Tensor, geometry: Geometry) -> bool:
    filters, channels, *window = weight.shape
    is_plain = {*geometry.stride, *geometry.dilation, geometry.groups} == {1}
    if window != [3, 3] or not is_plain or geometry.is_transposed or weight.dtype != torch.float32:
        return False
    batch, _, *image = map(hint, result.shape)
    tiles = batch * math.prod((extent + 1) // 2 for extent in image)
    is_cached = 16 * tiles * (channels + filters) * weight.itemsize <= _MOST_CACHED_BYTES
    fewest = _FEWEST_CHANNELS if is_cached else _FEWEST_CHANNELS_BEYOND_CACHE
    return tiles >= _FEWEST_TILES and 2 * channels * filters >= fewest * (channels + filters)


def transform_filters(add: Callable[..., fx.Node], weight: fx.Node) -> fx.Node:
    """[F, C, 3, 3] becomes [16, C, F], rounded once. `add` adds an ATen operator."""
    filters, channels = example(weight).shape[:2]
    taps = add(
        aten._to_copy.default, add(aten.permute.default, weight, [2, 3, 1, 0]), dtype=torch.float64
    )
    for axis in (0, 1):
        first, middle, last = (add(aten.select.int, taps, axis, k) for k in range(3))
        ends = add(aten.add.Tensor, first, last)
        halves = (
            add(aten.div.Tensor, add(op, ends, middle), 2)
            for op in (aten.add.Tensor, aten.sub.Tensor)
        )
        taps = add(aten.stack.default, [first, *halves, last], axis)
    rounded = add(aten._to_copy.default, taps, dtype=torch.float32)
    return add(aten.reshape.default, rounded, [16, channels, filters])


@torch.library.custom_op("frit::winograd_convolution", mutates_args=())
def _convolution(
    x: torch.Tensor, transformed: torch.Tensor, bias: torch.Tensor | None, padding: list[int]
) -> torch.Tensor:
    """A convolution with the filters that `transform_filters` was given."""
    taps = transformed.unflatten(0, (4, 4))
    for axis in (0, 1):
        first, plus, minus, last = taps.unbind(axis)
        taps = torch.stack([first, plus - minus, last], axis)
    return torch.conv2d(x, taps.permute(3, 2, 0, 1), bias, padding=padding)


convolution = torch.ops.frit.winograd_convolution.default


def _mixed(b: Builder, x: Tensor, axis: int, mix: Callable[..., list[Any]]) -> Tensor:
    parts = (x[(*[slice(None)] * axis, slice(k, k + 1))] for k in range(4))
    return b.ops.cat(mix(*parts), axis)


def _multiplied(b: Builder, rows: Tensor, transformed: Value) -> Any:
    channels = hint(transformed.shape[1])
    length = math.ceil(channels / math.ceil(channels / _LONGEST_SUM))
    parts = (slice(first, first + length) for first in range(0, channels, length))
    products = (b.ops.matmul(rows[:, :, part], transformed.tensor[:, part]) for part in parts)
    return functools.reduce(operator.add, products)


@lowers(Kind.EXACT, convolution)
def _lower(
    b: Builder, x: Value, transformed: Value, bias: Value | None, padding: list[int]
) -> Value:
    ops, image = b.ops, b.permute(x, [0, 2, 3, 1])
    extents = b.result.shape[2:]
    for axis, (width, extent) in enumerate(zip(padding, extents, strict=True), 1):
        image = b.pad(image, axis, width, width + extent % 2)
    tiles = ops.unfold(ops.unfold(image.tensor, 1, 4, 2), 2, 4, 2)
    grid = tiles.shape()[:3]
    tiles = ops.permute(tiles, [4, 5, 0, 1, 2, 3])
    for axis in (0, 1):
        tiles = _mixed(b, tiles, axis, lambda d0, d1, d2, d3: [d0 - d2, d1 + d2, d2 - d1, d1 - d3])
    rows = ops.flatten(ops.flatten(ops.segment_set(tiles), 2, 4), 0, 1)

    filters = transformed.tensor.size(2)
    sums = ops.reshape(_multiplied(b, rows, transformed), [4, 4, *grid, filters])
    for axis in (0, 1):
        sums = _mixed(b, sums, axis, lambda m0, m1, m2, m3: [m0 + m1 + m2, m1 - m2 - m3])
    pixels = ops.flatten(ops.flatten(ops.permute(sums, [2, 3, 0, 4, 1, 5]), 3, 4), 1, 2)
    result: Any = pixels[:, : b.size(extents[0]), : b.size(extents[1])]
    if bias is not None:
        result = result + bias.tensor
    return b.computed(ops.permute(result, [0, 3, 1, 2]))
