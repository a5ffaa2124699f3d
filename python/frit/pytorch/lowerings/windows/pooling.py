"""Max, average and adaptive pooling, and their gradients.

PyTorch writes the one-dimensional forms with these. A gradient gathers: each element of the input
looks at the few windows that may hold it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import fx

from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Number, Value
from frit.pytorch.devices import is_for_gpu
from frit.pytorch.lowerings.indexing.scatters import accumulated, must_add_in_order
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import example, stride_order, tensors
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import Shape, Size, constant, hint

# With more windows to look at, a maximum's gradient is scattered instead.
_MOST_CANDIDATES = 9


def _in_both_ranks(name: str) -> list[Any]:
    return [getattr(aten, name.format(rank)).default for rank in (2, 3)]


def _rank(node: fx.Node) -> int:
    return 3 if "3d" in str(node.target) else 2


def _is_not_floating(node: fx.Node) -> str | None:
    return None if tensors(node)[0].is_floating_point() else "Frit averages only floating point"


@dataclass(frozen=True)
class _Slide:
    """How the windows move along one axis."""

    size: int
    stride: int
    padding: int
    dilation: int


def _slides(b: Builder, size: Any, stride: Any, padding: Any, dilation: Any = 1) -> list[_Slide]:
    rank = _rank(b.node)

    def each(given: Any) -> list[int]:
        return list(given) * (rank // len(given)) if isinstance(given, Sequence) else [given] * rank

    return list(map(_Slide, *map(each, (size, stride or size, padding, dilation))))


def _settings(slides: list[_Slide], *names: str) -> list[list[int]]:
    return [[getattr(slide, name) for slide in slides] for name in names]


def _with_indices(b: Builder, x: Value, both: Any) -> list[Value]:
    values, indices = both
    return [replace(x, tensor=values), Value(indices, b.result.shape, torch.int64)]


@lowers(Kind.EXACT, *_in_both_ranks("max_pool{}d_with_indices"))
def _max_pool(
    b: Builder,
    x: Value,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> list[Value]:
    x, slides = b.rounded(x), _slides(b, size, stride, padding, dilation)
    size, stride, padding, dilation = _settings(slides, "size", "stride", "padding", "dilation")
    both = b.ops.max_pool(x.tensor, size, stride, padding, dilation, ceil_mode, return_indices=True)
    return _with_indices(b, x, both)


def _averaged(
    b: Builder, x: Tensor, size: Any, stride: Any = (), padding: Any = 0, *rest: Any
) -> Tensor:
    settings: Any = _settings(_slides(b, size, stride, padding), "size", "stride", "padding")
    return b.ops.avg_pool(x, *settings, *rest)


@lowers(Kind.ARITHMETIC, *_in_both_ranks("avg_pool{}d"), declines=_is_not_floating)
def _avg_pool(b: Builder, x: Value, *settings: Any) -> Value:
    return b.computed(_averaged(b, b.widen(x), *settings))


@lowers(Kind.EXACT, *_in_both_ranks("adaptive_max_pool{}d"))
def _adaptive_max_pool(b: Builder, x: Value, shape: Shape) -> list[Value]:
    x, extents = b.rounded(x), [b.size(n) for n in b.result.shape[-_rank(b.node) :]]
    return _with_indices(b, x, b.ops.adaptive_max_pool(x.tensor, extents, return_indices=True))


@lowers(Kind.ARITHMETIC, *_in_both_ranks("_adaptive_avg_pool{}d"), declines=_is_not_floating)
def _adaptive_avg_pool(b: Builder, x: Value, shape: Shape) -> Value:
    extents = [b.size(n) for n in b.result.shape[-_rank(b.node) :]]
    return b.computed(b.ops.adaptive_avg_pool(b.widen(x), extents))


# Gradients. Position `stride * q + r` of the input can be only in a few windows near the `q`th, so
# they work on tensors of [..., q0, r0, q1, r1, candidate 0, candidate 1].


def _reach(slide: _Slide) -> tuple[int, int]:
    """How many of those windows come before the `q`th, and how many after it."""
    earlier = ((slide.size - 1) * slide.dilation - slide.padding) // slide.stride
    return earlier, (slide.stride - 1 + slide.padding) // slide.stride


def _candidates(b: Builder, pooled: Value, slides: list[_Slide], fill: Number) -> Tensor:
    """Each of its axes `r` has the extent 1."""
    first = pooled.ndim - len(slides)
    counts = []
    for axis, slide in enumerate(slides, first):
        earlier, later = _reach(slide)
        after = _blocks(b.result.shape[axis], slide) + later - pooled.shape[axis]
        pooled = b.pad(pooled, axis, earlier, after, fill)
        counts.append(earlier + later + 1)
    windows = pooled.tensor
    for axis, count in enumerate(counts, first):
        windows = b.ops.unfold(windows, axis, count, 1)
    return b.ops.broadcast(
        windows, [False] * first + [False, True] * len(slides) + [False] * len(slides)
    )


def _blocks(extent: Size, slide: _Slide) -> Size:
    return (extent + slide.stride - 1) // slide.stride


def _coordinate(b: Builder, like: Tensor, axis: int, extent: Any, step: int = 1) -> Tensor:
    return b.along(b.ops.iota(extent, 0, step), axis, like.ndim)


def _summed_into_input(b: Builder, addends: Tensor, rank: int) -> Value:
    sums = b.ops.sum(addends, list(range(-rank, 0)))
    for axis in range(b.result.ndim - rank, b.result.ndim):
        whole = b.ops.flatten(sums, axis, axis + 1)
        sums = whole[(*[slice(None)] * axis, slice(b.size(b.result.shape[axis])))]
    return b.computed(sums)


@lowers(
    Kind.ARITHMETIC,
    *_in_both_ranks("adaptive_max_pool{}d_backward"),
    unread=(1,),
    declines=must_add_in_order,
)
def _scattered(b: Builder, grad: Value, _x: None, indices: Value) -> Value:
    """Adds each gradient where its maximum was, in a tensor that lies as the result is to."""
    rank = _rank(b.node)
    first = grad.ndim - rank
    is_channels_last = stride_order(b.result)[first - 1] == 0
    order = [*range(first - 1), first, first - 1] if is_channels_last else list(range(first + 1))
    zeros, updates, positions = (
        b.permute(b.flatten(x, first, x.ndim), order)
        for x in (b.full(b.result.shape, 0, grad.dtype), grad, indices)
    )
    sums = accumulated(b, zeros, order.index(first), positions.tensor, updates)
    return b.reshape(b.unpermute(sums, order), b.result.shape)


@lowers(Kind.ARITHMETIC, *_in_both_ranks("max_pool{}d_with_indices_backward"), unread=(1,))
def _max_pool_backward(b: Builder, grad: Value, _x: None, *rest: Any) -> Value:
    *settings, _ceil_mode, indices = rest
    slides = _slides(b, *settings)
    if math.prod(sum(_reach(slide)) + 1 for slide in slides) > _MOST_CANDIDATES and not is_for_gpu(
        b.node
    ):
        return _scattered(b, grad, None, indices)
    wide = Value.computed(b.widen(grad), grad.shape, grad.dtype)
    gradients, chosen = _candidates(b, wide, slides, 0), _candidates(b, indices, slides, -1)
    first = grad.ndim - len(slides)
    position: Any = 0
    for k, slide in enumerate(slides):
        axis = first + 2 * k
        block = _coordinate(b, chosen, axis, chosen.size(axis), slide.stride)
        offset = _coordinate(b, chosen, axis + 1, slide.stride)
        position = position * b.size(b.result.shape[first + k]) + block + offset
    return _summed_into_input(b, b.ops.where(chosen == position, gradients, 0.0), len(slides))


@lowers(Kind.ARITHMETIC, *_in_both_ranks("avg_pool{}d_backward"), unread=(1,))
def _avg_pool_backward(b: Builder, grad: Value, _x: None, *settings: Any) -> Value:
    ops, slides = b.ops, _slides(b, *settings[:3])
    *_, counts_padding, divisor = settings
    shares: Any = b.widen(grad)
    first = grad.ndim - len(slides)
    for axis, slide in enumerate(slides if divisor is None else (), first):
        margin = slide.padding if counts_padding else 0
        starts = ops.iota(shares.size(axis), -slide.padding, slide.stride)
        ends = ops.minimum(starts + slide.size, b.size(b.result.shape[axis]) + margin)
        lengths = ops.cast(ends - ops.maximum(starts, -margin), shares.dtype())
        shares = shares / b.along(lengths, axis, grad.ndim)
    wide = Value.computed(shares / (divisor or 1), grad.shape, grad.dtype)
    addends = _candidates(b, wide, slides, 0)
    for k, slide in enumerate(slides):
        axis = addends.ndim - len(slides) + k
        earlier, _ = _reach(slide)
        window = _coordinate(b, addends, axis, addends.size(axis), slide.stride)
        offset = _coordinate(b, addends, first + 2 * k + 1, slide.stride)
        tap = offset + (slide.padding + earlier * slide.stride) - window
        addends = ops.where((tap >= 0) & (tap < slide.size), addends, 0.0)
    return _summed_into_input(b, addends, len(slides))


def _has_uneven_windows(node: fx.Node) -> str | None:
    pooled, whole = (example(x).shape[-_rank(node) :] for x in (node.all_input_nodes[0], node))
    pairs = [(constant(n), constant(m)) for n, m in zip(whole, pooled, strict=True)]
    is_even = all(n and m and n % m == 0 for n, m in pairs)
    return None if is_even else "its windows may overlap, or differ in size"


@lowers(
    Kind.ARITHMETIC,
    *_in_both_ranks("_adaptive_avg_pool{}d_backward"),
    unread=(1,),
    declines=_has_uneven_windows,
)
def _adaptive_avg_pool_backward(b: Builder, grad: Value, _x: None) -> Value:
    first = grad.ndim - _rank(b.node)
    lengths = [
        hint(n) // hint(m) for n, m in zip(b.result.shape[first:], grad.shape[first:], strict=True)
    ]
    shares = Value.computed(b.widen(grad) / math.prod(lengths), grad.shape, grad.dtype)
    for axis, length in enumerate(lengths, first):
        spread = b.expand(
            b.unsqueeze(shares, axis + 1), shares.shape_with(axis, shares.shape[axis], length)
        )
        shares = b.flatten(spread, axis, axis + 2)
    return shares
