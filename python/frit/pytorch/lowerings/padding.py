"""Constant, reflection and replication pads, and their gradients."""

import itertools
from collections.abc import Iterator
from typing import Any

from frit.pytorch.builder import Builder, Number, Value
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import Shape, Size, constant

# The gradient of a replicated edge is a sum. Up to this length it is written out as additions,
# which keeps its kernel free of reductions.
_LONGEST_SUM = 16


def _in_each_rank(name: str) -> list[Any]:
    return [getattr(aten, name.format(rank)) for rank in (1, 2, 3)]


def _widths(x: Value, padding: Shape) -> Iterator[tuple[int, Size, Size]]:
    """Each padded axis, with the widths before and after. PyTorch lists the last axis first."""
    for position in range(len(padding) // 2):
        yield x.ndim - 1 - position, padding[2 * position], padding[2 * position + 1]


def _outward(before: Size, after: Size) -> tuple[Size, Size]:
    """The widths that add elements. A negative one crops, after the other end is padded."""
    return (0 if before < 0 else before), (0 if after < 0 else after)


@lowers(Kind.MOVEMENT, aten.constant_pad_nd)
def _constant_pad(b: Builder, x: Value, padding: Shape, fill: Number = 0) -> Value:
    for axis, before, after in _widths(x, padding):
        x = b.pad(x, axis, before, after, fill)
    return x


@lowers(Kind.MOVEMENT, *_in_each_rank("reflection_pad{}d"))
def _reflection_pad(b: Builder, x: Value, padding: Shape) -> Value:
    for axis, before, after in _widths(x, padding):
        left, right = _outward(before, after)
        last = x.shape[axis] - 1
        head, tail = b.slice(x, axis, 1, 1 + left), b.slice(x, axis, last - right, last)
        x = b.cat([b.flip(head, axis), x, b.flip(tail, axis)], axis)
        x = b.pad(x, axis, before - left, after - right)
    return x


@lowers(Kind.MOVEMENT, *_in_each_rank("replication_pad{}d"))
def _replication_pad(b: Builder, x: Value, padding: Shape) -> Value:
    for axis, before, after in _widths(x, padding):
        left, right = _outward(before, after)
        extent = x.shape[axis]
        head = b.expand(b.slice(x, axis, 0, 1), x.shape_with(axis, left))
        tail = b.expand(b.slice(x, axis, extent - 1, extent), x.shape_with(axis, right))
        x = b.pad(b.cat([head, x, tail], axis), axis, before - left, after - right)
    return x


def _cut_margins(b: Builder, grad: Value, axis: int, before: Size, after: Size) -> list[Value]:
    """The gradients of the elements that a pad added before, of its operand, and of those after."""
    left, right = _outward(before, after)
    grad = b.pad(grad, axis, left - before, right - after)
    extent = grad.shape[axis]
    bounds = 0, left, extent - right, extent
    return [b.slice(grad, axis, start, end) for start, end in itertools.pairwise(bounds)]


@lowers(Kind.ARITHMETIC, *_in_each_rank("reflection_pad{}d_backward"), unread=(1,))
def _reflection_pad_backward(b: Builder, grad: Value, _x: None, padding: Shape) -> Value:
    for axis, before, after in _widths(grad, padding):
        head, middle, tail = _cut_margins(b, grad, axis, before, after)
        room = middle.shape[axis] - 1
        head = b.pad(b.flip(head, axis), axis, 1, room - head.shape[axis])
        tail = b.pad(b.flip(tail, axis), axis, room - tail.shape[axis], 1)
        grad = b.add([middle, head, tail])
    return grad


def _summed(b: Builder, margin: Value, axis: int) -> Value:
    extent = constant(margin.shape[axis])
    if extent is not None and extent <= _LONGEST_SUM:
        return b.add([b.slice(margin, axis, i, i + 1) for i in range(extent)])
    total = b.ops.sum(b.widen(margin), [axis], keepdim=True)
    return Value.computed(total, margin.shape_with(axis, 1), margin.dtype)


@lowers(Kind.ARITHMETIC, *_in_each_rank("replication_pad{}d_backward"), unread=(1,))
def _replication_pad_backward(b: Builder, grad: Value, _x: None, padding: Shape) -> Value:
    for axis, before, after in _widths(grad, padding):
        head, middle, tail = _cut_margins(b, grad, axis, before, after)
        room = middle.shape[axis] - 1
        addends = [middle]
        for margin, widths in ((head, (0, room)), (tail, (room, 0))):
            if constant(margin.shape[axis]) != 0:
                addends.append(b.pad(_summed(b, margin, axis), axis, *widths))
        grad = b.add(addends)
    return grad
