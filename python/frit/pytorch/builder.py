"""The operations that lowerings are written in: Frit's, with PyTorch's dtypes and sizes."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import sympy
import torch
from torch import fx
from torch._ops import OpOverload

from frit.graph.builder import GraphBuilder
from frit.graph.values import Scalar, Tensor
from frit.pytorch.metadata import DATA_TYPES, is_inexact, widened
from frit.pytorch.sizes import Shape, Size, constant, evaluate, expression, hint

Number: TypeAlias = bool | int | float | complex | torch.SymInt | Scalar


def converted(number: int, dtype: torch.dtype) -> bool | int | float:
    """An integer as an operand of `dtype`. It wraps, as in eager, wherever that accepts it."""
    if is_inexact(dtype):
        return float(number)
    if dtype == torch.bool:
        return number != 0
    # Casting the int64 with the same bits gives any uint64.
    limits = torch.iinfo(torch.int64 if dtype == torch.uint64 else dtype)
    return (number - limits.min) % (1 << limits.bits) + limits.min


@dataclass(frozen=True)
class Value:
    """A tensor of the ATen graph, inside a region."""

    tensor: Tensor
    shape: Shape
    dtype: torch.dtype
    # Whether `tensor` holds a half or bfloat16 value in float32, not yet rounded.
    is_wide: bool = False

    @classmethod
    def computed(cls, tensor: Tensor, shape: Shape, dtype: torch.dtype) -> "Value":
        """The result of arithmetic in `widened(dtype)`."""
        return cls(tensor, shape, dtype, is_wide=widened(dtype) != dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def axis(self, dim: int) -> int:
        """`dim` counted from the front. PyTorch lets a 0-d tensor have an axis 0, too."""
        return dim % max(self.ndim, 1)

    def shape_with(self, axis: int, *extents: Size) -> list[Size]:
        """The shape, with `extents` in the place of `axis`."""
        return [*self.shape[:axis], *extents, *self.shape[axis + 1 :]]


@dataclass(frozen=True)
class Builder:
    """Adds one ATen node to a graph of Frit's."""

    ops: GraphBuilder
    symbol: Callable[[sympy.Expr], Scalar]
    # The node's fake results. A gradient that is not wanted is None.
    results: Sequence[Any]
    # Whether only arithmetic reads the result, so that rounding it would be early.
    may_stay_wide: bool
    # For the few rules that depend on how tracing laid out their operands.
    node: fx.Node

    @property
    def result(self) -> torch.Tensor:
        """The first tensor among the results."""
        return next(x for x in self.results if isinstance(x, torch.Tensor))

    @property
    def name(self) -> str:
        """The operator's name, such as "sum", for a rule that serves several operators."""
        return cast("OpOverload", self.node.target)._opname

    # Scalars

    def size(self, size: Size, of: Value | None = None, axis: int = 0) -> int | Scalar:
        """`size`, in terms of the extents of `of` where it can be, preferring that `axis`.

        Frit gives each dynamic axis of each input its own symbol. If k[b, s, h] were reshaped with
        the b and s of q, Frit could not see that the reshape only splits h.
        """
        extents = [expression(extent) for extent in of.shape] if of else []

        def look_up(expr: sympy.Expr) -> Scalar | None:
            if of and expr in extents:
                return of.tensor.size(axis if extents[axis] == expr else extents.index(expr))
            return self.symbol(expr) if expr.is_Symbol else None

        value = evaluate(expression(size), look_up, self.ops.minimum, self.ops.maximum)
        return cast("int | Scalar", value)

    def scalar(self, number: Number, dtype: torch.dtype) -> Scalar:
        """`number`, converted to `dtype`."""
        known = self.size(number) if isinstance(number, torch.SymInt) else number
        fitted = converted(known, dtype) if type(known) is int else known
        return self.ops.cast(fitted, DATA_TYPES[dtype])

    def count(self, x: Tensor, axes: Iterable[int]) -> Scalar:
        """How many elements a reduction along `axes` combines, in the dtype of `x`."""
        return self.ops.cast(math.prod([x.size(axis) for axis in axes]), x.dtype())

    # Dtypes

    def held_as(self, x: Value, dtype: torch.dtype) -> Tensor:
        """What `x` holds, as `dtype`, without rounding it to its own dtype first."""
        return self.ops.cast(x.tensor, DATA_TYPES[dtype])

    def widen(self, x: Value, like: torch.dtype | None = None) -> Tensor:
        """`x`, ready for arithmetic in its own dtype, or in `like`. Bool becomes int64."""
        dtype = like or x.dtype
        return self.held_as(x, torch.int64 if dtype == torch.bool else widened(dtype))

    def computed(self, tensor: Tensor, position: int = 0) -> Value:
        """`tensor`, whatever it was computed in, as the result at `position`."""
        x = self.results[position]
        return Value.computed(self.ops.cast(tensor, DATA_TYPES[widened(x.dtype)]), x.shape, x.dtype)

    def all_computed(self, *tensors: Tensor) -> list[Value]:
        """Takes a tensor for each result, and returns those that are wanted."""
        return [self.computed(x, i) for i, x in enumerate(tensors) if self.results[i] is not None]

    def rounded(self, x: Value) -> Value:
        return Value(self.held_as(x, x.dtype), x.shape, x.dtype)

    def cast(self, x: Value, dtype: torch.dtype) -> Value:
        """A cast that the user wrote, which ends a chain of float32 arithmetic."""
        if x.dtype == dtype:
            return x
        return Value(self.held_as(self.rounded(x), dtype), x.shape, dtype)

    def _held_alike(self, values: Sequence[Value]) -> list[Value]:
        """The values in the result's dtype, and all wide or all narrow."""
        values = [self.cast(x, self.result.dtype) for x in values]
        wide = [x.is_wide for x in values]
        if not (all(wide) or (any(wide) and self.may_stay_wide)):
            return [self.rounded(x) for x in values]
        return [Value.computed(self.held_as(x, torch.float32), x.shape, x.dtype) for x in values]

    # New tensors

    def full(self, shape: Shape, number: Number, dtype: torch.dtype) -> Value:
        extents = [self.size(extent) for extent in shape]
        tensor = self.ops.full(extents, self.scalar(number, dtype), DATA_TYPES[dtype])
        return Value(tensor, shape, dtype)

    # Views

    def reshape(self, x: Value, shape: Shape) -> Value:
        """One extent may be -1, if the caller does not go on to use the shape."""
        # Equal extents, as in [s, s], must each stay with their own axis.
        unused = {axis: expression(extent) for axis, extent in enumerate(x.shape)}

        def translate(extent: Size) -> int | Scalar:
            axis = next((axis for axis in unused if unused[axis] == expression(extent)), None)
            if axis is None or constant(extent) is not None:
                return self.size(extent, of=x)
            del unused[axis]
            return x.tensor.size(axis)

        tensor = self.ops.reshape(x.tensor, [translate(extent) for extent in shape])
        return replace(x, tensor=tensor, shape=shape)

    def unsqueeze(self, x: Value, axis: int) -> Value:
        return self.reshape(x, [*x.shape[:axis], 1, *x.shape[axis:]])

    def at_least_1d(self, x: Value) -> Value:
        return x if x.ndim else self.unsqueeze(x, 0)

    def along(self, vector: Tensor, axis: int, rank: int) -> Tensor:
        """`vector`, ready to broadcast: with axis 1 and rank 4, [C] becomes [1, C, 1, 1]."""
        return self.ops.broadcast(vector, [other != axis for other in range(rank)])

    def permute(self, x: Value, axes: Sequence[int]) -> Value:
        shape = [x.shape[axis] for axis in axes]
        return replace(x, tensor=self.ops.permute(x.tensor, list(axes)), shape=shape)

    def unpermute(self, x: Value, axes: Sequence[int]) -> Value:
        """Undoes `permute`."""
        return self.permute(x, [axes.index(axis) for axis in range(x.ndim)])

    def flatten(self, x: Value, start: int, end: int) -> Value:
        """Merges the axes from `start` up to `end`."""
        shape = [*x.shape[:start], math.prod(x.shape[start:end]), *x.shape[end:]]
        return replace(x, tensor=self.ops.flatten(x.tensor, start, end - 1), shape=shape)

    def ravel(self, x: Value) -> Value:
        return self.flatten(x, 0, x.ndim) if x.ndim else self.unsqueeze(x, 0)

    def reshaped_like(self, x: Value, other: Value) -> Value:
        tensor = self.ops.reshape(x.tensor, other.tensor.shape())
        return replace(x, tensor=tensor, shape=other.shape)

    def expand(self, x: Value, shape: Shape) -> Value:
        kept = [False] * (len(shape) - x.ndim) + _kept_axes(x, shape)
        if all(kept):
            return x
        extents = [-1 if keep else self.size(n) for keep, n in zip(kept, shape, strict=True)]
        return replace(x, tensor=self.ops.expand(x.tensor, extents), shape=shape)

    def broadcastable(self, x: Value) -> Value:
        """Expands `x` if Frit would not: it broadcasts only a constant extent of 1."""
        shape = self.result.shape
        if x.ndim > len(shape):
            return x
        axes = zip(_kept_axes(x, shape), x.shape, strict=True)
        if all(keep or constant(extent) == 1 for keep, extent in axes):
            return x
        return self.expand(x, shape)

    def slice(self, x: Value, axis: int, start: Size, end: Size, step: int = 1) -> Value:
        """Requires 0 <= start <= end <= extent."""
        bounds = slice(self.size(start, x, axis), self.size(end, x, axis), step)
        tensor = x.tensor[(*[slice(None)] * axis, bounds)]
        return replace(x, tensor=tensor, shape=x.shape_with(axis, (end - start + step - 1) // step))

    def flip(self, x: Value, axis: int) -> Value:
        return replace(x, tensor=self.ops.flip(x.tensor, [axis]))

    # Piecewise operations

    def pad(self, x: Value, axis: int, before: Size, after: Size, fill: Number = 0) -> Value:
        if constant(before) == constant(after) == 0:
            return x
        widths = [0, 0] * (x.ndim - 1 - axis) + [self.size(n, x, axis) for n in (before, after)]
        held_as = torch.float32 if x.is_wide else x.dtype
        tensor = self.ops.pad(x.tensor, widths, self.scalar(self.scalar(fill, x.dtype), held_as))
        return replace(x, tensor=tensor, shape=x.shape_with(axis, before + x.shape[axis] + after))

    def cat(self, pieces: Sequence[Value], axis: int) -> Value:
        pieces = self._held_alike([x for x in pieces if constant(x.shape[axis]) != 0] or pieces)
        first = pieces[0]
        if len(pieces) == 1:
            return first
        shape = first.shape_with(axis, sum(x.shape[axis] for x in pieces))
        return replace(first, tensor=self.ops.cat([x.tensor for x in pieces], axis), shape=shape)

    def overwrite(self, base: Value, update: Value, axis: int, start: int) -> Value:
        """`base`, with `update` from `start` on along `axis`. It may be written in place."""
        base, update = self._held_alike([base, update])
        starts = [start if k == axis else 0 for k in range(base.ndim)]
        return replace(
            base, tensor=self.ops.dynamic_update_slice(base.tensor, update.tensor, starts)
        )

    def where(self, condition: Tensor, chosen: Value, otherwise: Value) -> Value:
        x, y = (self.broadcastable(x) for x in self._held_alike([chosen, otherwise]))
        tensor = self.ops.where(condition, x.tensor, y.tensor)
        return replace(x, tensor=tensor, shape=self.result.shape)

    def add(self, values: Sequence[Value]) -> Value:
        """The sum of values that have one shape and dtype."""
        first = values[0]
        tensors = [self.held_as(x, widened(first.dtype)) for x in values]
        return Value.computed(functools.reduce(self.ops.add, tensors), first.shape, first.dtype)


def _kept_axes(x: Value, shape: Shape) -> list[bool]:
    """For each axis of `x`, whether broadcasting to `shape` leaves it alone.

    Tracing has guarded on which symbolic extents are 1.
    """
    pairs = zip(x.shape, shape[len(shape) - x.ndim :], strict=True)
    return [hint(old) != 1 or expression(new) in (1, expression(old)) for old, new in pairs]
