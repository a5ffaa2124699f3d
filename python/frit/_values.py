"""The tensors and scalars of a definition, with Python's operators."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, TypeAlias, TypeVar, cast

import numpy as np

from frit import _arguments, _core
from frit._dtypes import DataType, from_core
from frit._errors import BadIndexError, BadTypeError
from frit._missing import MISSING_TENSOR_METHODS

if TYPE_CHECKING:
    from frit._operators import Operators
    from frit._signatures import BinaryMethod

# A Tensor or a Scalar, in code that serves both. A union would make every caller narrow it.
Result: TypeAlias = Any

_Item = TypeVar("_Item")
_Kind = TypeVar("_Kind", bound="Value")

END = 2**63 - 1
"""A slice's end that is beyond any extent."""


class Name(int):
    """A value's index, which prints as the variable that holds it in ``repr(fd)``."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"S{int(self)}"


class TensorName(Name):
    __slots__ = ()

    def __repr__(self) -> str:
        return f"T{int(self)}"


_UNNAMED = Name(-1)


def _unary(name: str) -> Callable[[_Kind], _Kind]:
    return lambda self: getattr(self._ops, name)(self)


def _binary(name: str, *, reflected: bool = False) -> BinaryMethod:
    def method(self: Value, other: object) -> Result:
        # The operator refuses an array. Left to Python, `x == array` would be a plain False.
        if not isinstance(other, Value | numbers.Number) and not hasattr(other, "__array__"):
            return NotImplemented
        return getattr(self._ops, name)(*((other, self) if reflected else (self, other)))

    return cast("BinaryMethod", method)


class Value:
    """A tensor or a scalar, which has no elements until its fusion runs.

    ``/``, ``//`` and ``%`` are Python's: ``1 / 2`` is 0.5, ``-7 // 3`` is -3 and ``-7 % 3`` is 2.
    nvFuser's ``ops.div`` and ``ops.mod`` treat integers as C does.
    """

    __slots__ = ("__weakref__", "_handle", "_name", "_ops")

    _Name: ClassVar[type[Name]] = Name

    # Makes NumPy's scalars leave `scalar * value` to this class.
    __array_ufunc__ = None

    def __init__(self, ops: Operators, handle: _core.Value) -> None:
        self._ops = ops
        self._handle = handle
        self._name = _UNNAMED

    @property
    def index(self) -> int:
        """Its place among the values of its definition, which names it in ``repr(fd)``."""
        return int(self._name)

    def is_tensor(self) -> bool:
        return isinstance(self, Tensor)

    def is_symbolic(self) -> bool:
        """False for a scalar that comes from constants alone."""
        transcript = self._ops._transcript
        calls = transcript.calls_behind([self.index])
        sources = {self.index, *(k for call in calls for k in call.operands)}
        return self.is_tensor() or not sources.isdisjoint(transcript.inputs + transcript.parameters)

    def definition(self) -> Expr | None:
        """The operation that gives it. An input or a constant has none."""
        return next((op for op in self._operations() if self.index in op._results), None)

    def uses(self) -> list[Expr]:
        return [op for op in self._operations() if self.index in op._operands]

    def _operations(self) -> list[Expr]:
        return [
            Expr(self._ops, call.line, call.operands, call.results)
            for call in self._ops._transcript.calls
            if call.method.startswith("ops.")
        ]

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
    __add__ = _binary("add")
    __sub__ = _binary("sub")
    __mul__ = _binary("mul")
    __truediv__ = _binary("truediv")
    __floordiv__ = _binary("floor_divide")
    __mod__ = _binary("remainder")
    __pow__ = _binary("pow")
    __and__ = _binary("bitwise_and")
    __or__ = _binary("bitwise_or")
    __xor__ = _binary("bitwise_xor")
    __lshift__ = _binary("bitwise_left_shift")
    __rshift__ = _binary("bitwise_right_shift")
    __radd__ = _binary("add", reflected=True)
    __rsub__ = _binary("sub", reflected=True)
    __rmul__ = _binary("mul", reflected=True)
    __rtruediv__ = _binary("truediv", reflected=True)
    __rfloordiv__ = _binary("floor_divide", reflected=True)
    __rmod__ = _binary("remainder", reflected=True)
    __rpow__ = _binary("pow", reflected=True)
    __rand__ = _binary("bitwise_and", reflected=True)
    __ror__ = _binary("bitwise_or", reflected=True)
    __rxor__ = _binary("bitwise_xor", reflected=True)
    __rlshift__ = _binary("bitwise_left_shift", reflected=True)
    __rrshift__ = _binary("bitwise_right_shift", reflected=True)


@dataclass(frozen=True, repr=False)
class Expr:
    """One call of an operator. Its inputs are the tensors and scalars among its arguments."""

    _ops: Operators
    _line: str
    _operands: tuple[int, ...]
    _results: tuple[int, ...]

    def input(self, index: int) -> Value:
        return self._ops._value(_item(self._operands, index, "input"))

    def output(self, index: int) -> Value:
        return self._ops._value(_item(self._results, index, "output"))

    def __repr__(self) -> str:
        return self._line


def _item(items: Sequence[_Item], index: int, operator: str) -> _Item:
    if not -len(items) <= _arguments.integer(index, operator, "the index") < len(items):
        raise BadIndexError(f"{operator}: index {index} is out of range for {len(items)} elements")
    return items[index]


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
        return _item(self, index, "at")


ScalarLike: TypeAlias = Scalar | float | np.number[Any] | np.bool_
Operand: TypeAlias = Value | ScalarLike
Size: TypeAlias = Scalar | int
_Index: TypeAlias = Size | slice | EllipsisType | None


class Tensor(Value):
    __slots__ = ()

    _Name = TensorName

    # Otherwise Python would iterate by indexing, which never ends for an unknown extent.
    __iter__ = None

    @property
    def ndim(self) -> int:
        return self._handle.rank

    def size(self, dim: int) -> Scalar:
        return self._ops.size(self, dim)

    def shape(self) -> Vector:
        return self._ops.shape(self)

    def __repr__(self) -> str:
        return f"Tensor(ndim={self.ndim}, dtype={self.dtype()!r})"

    def __matmul__(self, other: Tensor) -> Tensor:
        return self._ops.matmul(self, other)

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
        step = 1 if index.step is None else _arguments.integer(index.step, "slice", "the step")
        if step < 0:
            source, step = self._ops.flip(self, [axis]), -step
            start, stop = _mirrored(start), _mirrored(stop)
        starts, ends, steps = [0] * self.ndim, [END] * self.ndim, [1] * self.ndim
        starts[axis] = 0 if start is None else start
        ends[axis] = END if stop is None else stop
        steps[axis] = step
        return self._ops.slice(source, starts, ends, steps)


def _mirrored(bound: Any) -> Any:
    """Index i is index -1 - i of the reversed axis, whether it is negative or not."""
    if bound is None:
        return None
    return -1 - (int(bound) if _arguments.is_integer(bound) else bound)


for _name, _missing in MISSING_TENSOR_METHODS.items():
    setattr(Tensor, _name, _missing)
