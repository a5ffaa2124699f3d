"""The tensors and scalars of a definition, with Python's operators."""

# Each second overload is for the arguments that the first rejects, which types cannot express.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, NoReturn, Protocol, SupportsIndex, TypeAlias, TypeVar, cast, overload

import numpy as np

from frit import _core
from frit.graph.array_methods import ArrayMethods
from frit.graph.dtypes import DataType, from_core
from frit.support.arguments import integer, is_integer, item_at
from frit.support.errors import BadIndexError, BadTypeError

# A Tensor or a Scalar, in code that serves both. A union would make every caller narrow it.
Result: TypeAlias = Any

_Kind = TypeVar("_Kind", bound="Value")

END = 2**63 - 1
"""A slice's end that is beyond any extent."""


class Unary(Protocol):
    """For type checkers: a scalar or a number gives a scalar, and a tensor gives a tensor."""

    @overload
    def __call__(self, x: ScalarLike, /) -> Scalar: ...
    @overload
    def __call__(self, x: Operand, /) -> Tensor: ...


class BinaryMethod(Protocol):
    """Such as ``__add__``, whose type depends on the value that it is bound to."""

    @overload
    def __get__(self, value: Scalar, owner: type, /) -> Unary: ...
    @overload
    def __get__(self, value: Value, owner: type, /) -> Callable[[Operand], Tensor]: ...


def _unary(name: str) -> Callable[[_Kind], _Kind]:
    return lambda self: getattr(self._ops, name)(self)


def _binary(name: str, *, reflected: bool = False) -> BinaryMethod:
    def method(self: Value, other: object) -> Result:
        # The operator refuses an array. Left to Python, `x == array` would be a plain False.
        if not isinstance(other, Value | numbers.Number) and not hasattr(other, "__array__"):
            return NotImplemented
        return getattr(self._ops, name)(*((other, self) if reflected else (self, other)))

    return cast("BinaryMethod", method)


def _with_reflection(name: str) -> tuple[BinaryMethod, BinaryMethod]:
    return _binary(name), _binary(name, reflected=True)


class Value:
    """A tensor or a scalar, which has no elements until its fusion runs.

    ``/``, ``//`` and ``%`` are Python's: ``1 / 2`` is 0.5, ``-7 // 3`` is -3 and ``-7 % 3`` is 2.
    ``ops.div`` and ``ops.mod`` treat integers as C does.
    """

    __slots__ = ("_handle", "_ops")

    # Makes NumPy's scalars leave `scalar * value` to this class.
    __array_ufunc__ = None

    def __init__(self, ops: Any, handle: _core.Value) -> None:
        """`ops` is the builder that made it, whose methods its operators call by name."""
        self._ops = ops
        self._handle = handle

    def is_tensor(self) -> bool:
        return isinstance(self, Tensor)

    def dtype(self) -> DataType:
        return from_core(self._handle.dtype)

    def __bool__(self) -> NoReturn:
        raise BadTypeError(f"{self!r} has no value until the fusion runs; use ops.where to choose")

    __hash__ = object.__hash__

    __neg__ = _unary("neg")
    __pos__ = _unary("set")
    __abs__ = _unary("abs")
    __invert__ = _unary("bitwise_not")
    __eq__ = _binary("eq")  # type: ignore[assignment]
    __ne__ = _binary("ne")  # type: ignore[assignment]
    __lt__ = _binary("lt")
    __le__ = _binary("le")
    __gt__ = _binary("gt")
    __ge__ = _binary("ge")
    __add__, __radd__ = _with_reflection("add")
    __sub__, __rsub__ = _with_reflection("sub")
    __mul__, __rmul__ = _with_reflection("mul")
    __truediv__, __rtruediv__ = _with_reflection("truediv")
    __floordiv__, __rfloordiv__ = _with_reflection("floor_divide")
    __mod__, __rmod__ = _with_reflection("remainder")
    __pow__, __rpow__ = _with_reflection("pow")
    __and__, __rand__ = _with_reflection("bitwise_and")
    __or__, __ror__ = _with_reflection("bitwise_or")
    __xor__, __rxor__ = _with_reflection("bitwise_xor")
    __lshift__, __rlshift__ = _with_reflection("bitwise_left_shift")
    __rshift__, __rrshift__ = _with_reflection("bitwise_right_shift")


class Scalar(Value):
    """One number for a whole call: a constant, an input, an extent, or arithmetic on those."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"Scalar(dtype={self.dtype()!r})"


class Vector(list[Scalar]):
    """A list of scalars, such as a shape."""

    @property
    def size(self) -> int:
        return len(self)

    def at(self, index: int) -> Scalar:
        return item_at(self, index, "at")


class Shape(Vector):
    """A tensor's extents. It joins with tuples, as NumPy's does, and nvFuser's scripts call it."""

    def __call__(self) -> Vector:
        return Vector(self)

    @overload
    def __getitem__(self, index: SupportsIndex, /) -> Scalar: ...
    @overload
    def __getitem__(self, index: slice, /) -> Shape: ...
    def __getitem__(self, index: SupportsIndex | slice, /) -> Scalar | Shape:
        found = super().__getitem__(index)
        return Shape(found) if isinstance(found, list) else found

    def __add__(self, other: Sequence[Any], /) -> Shape:  # type: ignore[override]
        return Shape([*self, *other]) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Sequence[Any], /) -> Shape:
        return Shape([*other, *self]) if isinstance(other, list | tuple) else NotImplemented


ScalarLike: TypeAlias = Scalar | complex | np.number[Any] | np.bool_
Operand: TypeAlias = Value | ScalarLike
Size: TypeAlias = Scalar | int
_Index: TypeAlias = Size | slice | EllipsisType | None


class Tensor(Value, ArrayMethods):
    __slots__ = ()

    # Otherwise Python would iterate by indexing, which never ends for an unknown extent.
    __iter__ = None

    @property
    def ndim(self) -> int:
        return self._handle.rank

    def size(self, dim: int) -> Scalar:
        return cast("Scalar", self._ops.size(self, dim))

    @property
    def shape(self) -> Shape:
        return Shape(self._ops.shape(self))

    def __repr__(self) -> str:
        return f"Tensor(ndim={self.ndim}, dtype={self.dtype()!r})"

    def __matmul__(self, other: Tensor) -> Tensor:
        return cast("Tensor", self._ops.matmul(self, other))

    def __getitem__(self, key: _Index | tuple[_Index, ...]) -> Tensor:
        """NumPy's basic indexing: integers, slices, ``None`` and ``...``."""
        indices = key if isinstance(key, tuple) else (key,)
        taken = sum(index is not None and index is not ... for index in indices)
        if taken > self.ndim:
            raise BadIndexError(f"index: there are {taken} indices for rank {self.ndim}")
        if sum(index is ... for index in indices) > 1:
            raise BadIndexError("index: there is more than one ellipsis")
        result, axis = self, 0
        for index in indices:
            if index is ...:
                axis += self.ndim - taken
            elif index is None:
                result, axis = self._ops.unsqueeze(result, axis), axis + 1
            elif isinstance(index, slice):
                result, axis = result._sliced(axis, index), axis + 1
            else:
                result = self._ops.select(result, index, axis)
        return result

    def _sliced(self, axis: int, index: slice) -> Tensor:
        source, start, stop = self, index.start, index.stop
        step = 1 if index.step is None else integer(index.step, "slice", "the step")
        if step < 0:
            source, step = self._ops.flip(self, [axis]), -step
            start, stop = _mirrored(start), _mirrored(stop)
        starts, ends, steps = [0] * self.ndim, [END] * self.ndim, [1] * self.ndim
        starts[axis] = 0 if start is None else start
        ends[axis] = END if stop is None else stop
        steps[axis] = step
        return cast("Tensor", self._ops.slice(source, starts, ends, steps))


def _mirrored(bound: Any) -> Any:
    """Index i is index -1 - i of the reversed axis, whether it is negative or not."""
    if bound is None:
        return None
    return -1 - (int(bound) if is_integer(bound) else bound)
