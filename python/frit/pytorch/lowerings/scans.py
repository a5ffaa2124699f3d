"""Running sums, products and extrema."""

import math

import torch
from torch import fx

from frit.pytorch.builder import Builder, Value
from frit.pytorch.devices import is_for_gpu
from frit.pytorch.lowerings.reductions import in_result_dtype
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import tensors
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import Shape, hint

_MOST_SERIAL_ELEMENTS = 16 << 10
_FEWEST_BLOCKS = 64


def why_gpu_idles(node: fx.Node, shape: Shape, dim: int) -> str | None:
    """A scan gets one thread block for each row, or for each 256 neighbouring columns."""
    extents = [hint(size) for size in shape]
    if not is_for_gpu(node) or math.prod(extents) <= _MOST_SERIAL_ELEMENTS:
        return None
    axis = dim % len(extents)
    blocks = math.prod(extents[:axis]) * math.ceil(math.prod(extents[axis + 1 :]) / 256)
    if blocks >= _FEWEST_BLOCKS or math.prod(extents) <= blocks * _MOST_SERIAL_ELEMENTS:
        return None
    return "its rows are too few for a GPU's blocks to divide"


def _leaves_gpu_idle(node: fx.Node) -> str | None:
    return why_gpu_idles(node, tensors(node)[0].shape, argument(node, "dim"))


@lowers(Kind.ARITHMETIC, aten.cumsum, aten.cumprod, declines=_leaves_gpu_idle)
def _running(b: Builder, x: Value, dim: int, dtype: torch.dtype | None = None) -> Value:
    return b.computed(getattr(b.ops, b.name)(in_result_dtype(b, x, dtype), dim))


@lowers(Kind.EXACT, aten.cummax, aten.cummin, declines=_leaves_gpu_idle)
def _running_extremum(b: Builder, x: Value, dim: int) -> list[Value]:
    """Also returns its position. Among equal elements, the last one wins."""
    if x.ndim == 0:
        return [x, b.full([], 0, torch.int64)]
    ops, axis, elements = b.ops, x.axis(dim), b.widen(b.rounded(x))
    extrema = getattr(ops, b.name)(elements, axis)
    here = b.along(ops.iota(elements.size(axis)), axis, x.ndim)
    is_record = (elements == extrema) | ops.isnan(elements)
    return b.all_computed(extrema, ops.cummax(ops.where(is_record, here, 0), axis))
