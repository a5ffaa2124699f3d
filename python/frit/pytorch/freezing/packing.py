"""Keeps weights in the layouts that Frit's kernels read in place.

Each is copied into that layout, which is a constant, and then back to its own shape, which in a
region moves no data. So the kernel finds the packed copy by its strides, like any other operand.
"""

import functools
from collections.abc import Sequence

import torch
from torch import fx

from frit.pytorch.freezing.constants import Constants
from frit.pytorch.lowerings.windows import winograd
from frit.pytorch.lowerings.windows.convolution import Geometry
from frit.pytorch.metadata import add_before, example
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import constant

_GEMMS = (aten.mm.default, aten.addmm.default)
# A panel has this much of each row of a GEMM's second operand: a cache line.
_PANEL_BYTES = 64
# With no more rows, a GEMM reads its weight once and unpacked anyway.
_MOST_STREAMED_ROWS = 8


def pack_weights(fused: list[fx.Node], constants: Constants) -> None:
    for node in fused:
        if node in constants:
            continue
        if node.target is aten.convolution.default and _can_pack(node.args[1], constants):
            _pack_filters(node, constants)
        elif node.target in _GEMMS and _can_pack(node.args[-1], constants):
            _pack_matrix(node, constants)


def _can_pack(weight: object, constants: Constants) -> bool:
    return (
        isinstance(weight, fx.Node) and weight in constants and constants.fits_its_weights(weight)
    )


def _panel_width(weight: fx.Node, columns: int) -> int | None:
    """Halves are widened as they are packed, in each call."""
    dtype = example(weight).dtype
    width: int = _PANEL_BYTES // dtype.itemsize
    return width if dtype in (torch.float32, torch.float64) and columns % width == 0 else None


def _pack_matrix(gemm: fx.Node, constants: Constants) -> None:
    weight = gemm.args[-1]
    assert isinstance(weight, fx.Node)
    rows, (k, n) = constant(example(gemm).shape[0]), example(weight).shape
    if (rows is None or rows > _MOST_STREAMED_ROWS) and (width := _panel_width(weight, n)):
        packed = _kept_as(gemm, weight, [k, n // width, width], [1, 0, 2], constants)
        gemm.update_arg(len(gemm.args) - 1, packed)


def _pack_filters(conv: fx.Node, constants: Constants) -> None:
    x, weight, bias, *settings = conv.args
    assert isinstance(weight, fx.Node)
    filters, channels, *window = shape = example(weight).shape
    geometry = Geometry.of(len(shape), *settings)
    taps = list(range(2, len(shape)))
    if geometry.is_transposed:
        return
    if channels == 1 and geometry.groups > 1:
        packed = _kept_as(conv, weight, shape, [*taps, 0, 1], constants)
    elif (width := _panel_width(weight, filters // geometry.groups)) is None:
        by_group = [geometry.groups, filters // geometry.groups, channels, *window]
        is_panel = by_group[1] > _MOST_STREAMED_ROWS or geometry.groups > 1
        order = (
            [0, *(1 + axis for axis in taps), 2, 1]
            if is_panel
            else [0, 1, *(1 + axis for axis in taps), 2]
        )
        packed = _kept_as(conv, weight, by_group, order, constants)
    elif winograd.pays(example(conv), example(weight), geometry):
        transformed = winograd.transform_filters(functools.partial(constants.add, conv), weight)
        panels = [16, channels, filters // width, width]
        conv.target = winograd.convolution
        conv.args = (
            x,
            _kept_as(conv, transformed, panels, [0, 2, 1, 3], constants),
            bias,
            geometry.padding,
        )
        return
    else:
        panels = [filters // width, width, channels, *window]
        packed = _kept_as(conv, weight, panels, [0, *(1 + axis for axis in taps), 2, 1], constants)
    conv.update_arg(1, packed)


def _kept_as(
    user: fx.Node, weight: fx.Node, shape: Sequence[int], order: list[int], constants: Constants
) -> fx.Node:
    """`weight`, by way of a copy that has the axes of `shape` in `order`, outermost first."""
    add, unpack = functools.partial(constants.add, user), functools.partial(add_before, user)
    permuted = add(aten.permute.default, add(aten.reshape.default, weight, list(shape)), order)
    if example(permuted).is_contiguous():
        return weight
    packed = add(aten.clone.default, permuted, memory_format=torch.contiguous_format)
    constants.keep(packed)
    restored = unpack(aten.permute.default, packed, [order.index(k) for k in range(len(order))])
    dense = unpack(aten.clone.default, restored, memory_format=torch.contiguous_format)
    return unpack(aten.view.default, dense, list(example(weight).shape))
