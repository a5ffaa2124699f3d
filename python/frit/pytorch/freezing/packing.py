"""Keeps weights in the layouts that Frit's kernels read in place.

Each is copied into that layout, which is a constant, and then back to its own shape, which in a
region moves no data. So the kernel finds the packed copy by its strides, like any other operand.
"""

import functools
from typing import NamedTuple

import torch
from torch import fx

from frit.pytorch.freezing.constants import Constants
from frit.pytorch.lowerings.windows import winograd
from frit.pytorch.lowerings.windows.convolution import Geometry
from frit.pytorch.metadata import add_before, example
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import constant
from frit.pytorch.tracing.large_products import is_large

_GEMMS = (aten.mm.default, aten.addmm.default)
# A panel has this much of each row of a GEMM's second operand: a cache line.
_PANEL_BYTES = 64
# With no more rows, a GEMM reads its weight once and unpacked anyway.
_MOST_STREAMED_ROWS = 8


class _Layout(NamedTuple):
    """The weight is reshaped to `shape`, whose axes then lie in `order`, outermost first."""

    shape: list[int]
    order: list[int]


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
    """Not if the result is large: it may be a chain's, and many rows share a call's packing."""
    weight = gemm.args[-1]
    assert isinstance(weight, fx.Node)
    rows, (k, n) = constant(example(gemm).shape[0]), example(weight).shape
    is_streamed = rows is not None and rows <= _MOST_STREAMED_ROWS
    if not is_streamed and not is_large(gemm) and (width := _panel_width(weight, n)):
        layout = _Layout([k, n // width, width], [1, 0, 2])
        gemm.update_arg(len(gemm.args) - 1, _kept_as(gemm, weight, layout, constants))


def _pack_filters(conv: fx.Node, constants: Constants) -> None:
    x, weight, bias, *settings = conv.args
    assert isinstance(weight, fx.Node)
    filters, channels = example(weight).shape[:2]
    geometry = Geometry.of(example(weight).ndim, *settings)
    width = _panel_width(weight, filters)
    if width and winograd.pays(example(conv), example(weight), geometry):
        transformed = winograd.transform_filters(functools.partial(constants.add, conv), weight)
        layout = _Layout([16, channels, filters // width, width], [0, 2, 1, 3])
        conv.target = winograd.convolution
        conv.args = (x, _kept_as(conv, transformed, layout, constants), bias, geometry.padding)
    else:
        layout_of = _transposed_layout if geometry.is_transposed else _direct_layout
        conv.update_arg(1, _kept_as(conv, weight, layout_of(weight, geometry), constants))


def _direct_layout(weight: fx.Node, geometry: Geometry) -> _Layout:
    """For a weight [G * F, C, taps...]. Its GEMM runs along N = F, and K = (taps..., C)."""
    filters, channels, *window = example(weight).shape
    groups, in_group = geometry.groups, filters // geometry.groups
    taps = list(range(3, 3 + len(window)))
    width = _panel_width(weight, in_group) or in_group
    shape = [filters // width, width, channels, *window]
    if channels == 1 and groups > 1:
        return _Layout(shape, [*taps, 0, 1, 2])
    if groups == 1 and filters <= _MOST_STREAMED_ROWS:
        return _Layout(shape, [0, 1, *taps, 2])
    return _Layout(shape, [0, *taps, 2, 1])


def _transposed_layout(weight: fx.Node, geometry: Geometry) -> _Layout:
    """For a weight [G * C, F, taps...].

    If the stride divides the taps, tap `stride * j + phase` goes to one GEMM, which runs along
    N = (phases..., F), and K = (j..., C).
    """
    channels, filters, *window = example(weight).shape
    by_group, rank = [geometry.groups, channels // geometry.groups], len(window)
    axes = list(zip(window, geometry.stride, geometry.dilation, strict=True))
    width = _panel_width(weight, filters)
    if width and all(size % stride == 0 and dilation == 1 for size, stride, dilation in axes):
        split = [n for size, stride, _ in axes for n in (size // stride, stride)]
        steps, phases = range(4, 4 + 2 * rank, 2), range(5, 5 + 2 * rank, 2)
        return _Layout([*by_group, filters // width, width, *split], [0, *phases, 2, *steps, 1, 3])
    return _Layout([*by_group, filters, *window], [*range(3, 3 + rank), 0, 1, 2])


def _kept_as(user: fx.Node, weight: fx.Node, layout: _Layout, constants: Constants) -> fx.Node:
    """`weight`, by way of a copy in `layout`."""
    add, unpack = functools.partial(constants.add, user), functools.partial(add_before, user)
    shape, order = layout
    permuted = add(aten.permute.default, add(aten.reshape.default, weight, shape), order)
    if example(permuted).is_contiguous():
        return weight
    packed = add(aten.clone.default, permuted, memory_format=torch.contiguous_format)
    constants.keep(packed)
    restored = unpack(aten.permute.default, packed, [order.index(k) for k in range(len(order))])
    dense = unpack(aten.clone.default, restored, memory_format=torch.contiguous_format)
    return unpack(aten.view.default, dense, list(example(weight).shape))
