"""The methods that a tensor shares with NumPy's and PyTorch's arrays. Each calls an operator."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

import numpy as np

from frit.graph.dtypes import DataType
from frit.support.arguments import is_flag, is_integer, wrong_type
from frit.support.errors import BadTypeError, BadValueError, Unsupported

_Tensor = TypeVar("_Tensor", bound="ArrayMethods")
_Result = TypeVar("_Result")
_Parameters = ParamSpec("_Parameters")

_Axes: TypeAlias = int | Sequence[int] | None


def _either(operator: str, **spellings: Any) -> Any:
    """The argument that NumPy and PyTorch name differently, or None if it was not given."""
    given = [x for x in spellings.values() if x is not None]
    if len(given) > 1:
        raise BadTypeError(f"{operator}: give {' or '.join(spellings)}, but not both")
    return given[0] if given else None


def _data_type(given: Any, operator: str) -> DataType:
    """`given` is Frit's dtype, PyTorch's, or anything that NumPy takes for one."""
    if isinstance(given, DataType):
        return given
    name = str(given).removeprefix("torch.")
    if name not in {dtype.value for dtype in DataType}:
        try:
            # NumPy would take None for float64.
            name = np.dtype(name if given is None else given).name
        except (TypeError, ValueError):
            raise wrong_type(operator, "the dtype", "a dtype", given) from None
    try:
        return DataType(name)
    except ValueError:
        raise Unsupported(f"{operator}: the dtype {name} is not supported") from None


def _reduced(name: str, x: _Tensor, axes: _Axes, keepdim: object, **options: object) -> _Tensor:
    """Passes on only what was given, which is then all that ``repr(fd)`` shows."""
    if keepdim is not None and not is_flag(keepdim):
        raise wrong_type(name, "keepdim", "a bool", keepdim)
    named = {key: y for key, y in {**options, "keepdim": keepdim}.items() if y is not None}
    result: _Tensor = getattr(x._ops, name)(x, *(() if axes is None else (axes,)), **named)
    return result


def _reduce(
    name: str,
    self: _Tensor,
    /,
    axis: _Axes = None,
    keepdim: bool | None = None,
    *,
    dim: _Axes = None,
    keepdims: bool | None = None,
) -> _Tensor:
    """Reduces the given axes, by default all, and returns one tensor."""
    kept = _either(name, keepdims=keepdims, keepdim=keepdim)
    return _reduced(name, self, _either(name, axis=axis, dim=dim), kept)


def _extremum(
    name: str,
    self: _Tensor,
    /,
    axis: _Axes = None,
    keepdim: bool | None = None,
    *,
    dim: None = None,
    keepdims: bool | None = None,
) -> _Tensor:
    """As in NumPy, it returns only the values."""
    if dim is not None:
        raise BadTypeError(
            f"{name}: with dim, PyTorch also returns indices, and this would not; "
            f"pass axis={dim} for the values, and use arg{name} for the indices"
        )
    return _reduce(name, self, axis, keepdim, keepdims=keepdims)


def _accumulate(
    name: str,
    self: _Tensor,
    /,
    axis: _Axes = None,
    keepdim: bool | None = None,
    *,
    dim: _Axes = None,
    keepdims: bool | None = None,
    dtype: object = None,
) -> _Tensor:
    """Reduces the given axes, by default all, after a cast to `dtype`."""
    kept = _either(name, keepdims=keepdims, keepdim=keepdim)
    cast_to = None if dtype is None else _data_type(dtype, name)
    return _reduced(name, self, _either(name, axis=axis, dim=dim), kept, dtype=cast_to)


def _spread(
    name: str,
    self: _Tensor,
    /,
    axis: _Axes = None,
    *,
    dim: _Axes = None,
    ddof: float | None = None,
    correction: float | None = None,
    keepdims: bool | None = None,
    keepdim: bool | None = None,
) -> _Tensor:
    """The divisor is the count less `ddof`: by default 1, as in PyTorch, and not NumPy's 0."""
    kept = _either(name, keepdims=keepdims, keepdim=keepdim)
    correction = _either(name, ddof=ddof, correction=correction)
    return _reduced(name, self, _either(name, axis=axis, dim=dim), kept, correction=correction)


def _scan(
    name: str,
    self: _Tensor,
    /,
    axis: int | None = None,
    *,
    dim: int | None = None,
    dtype: object = None,
) -> _Tensor:
    """Scans one axis, or by default the flattened tensor, after a cast to `dtype`."""
    along = _either(name, axis=axis, dim=dim)
    x = self if dtype is None else self.astype(_data_type(dtype, name))
    if along is None:
        x, along = x if x.ndim == 1 else x.reshape(-1), 0
    result: _Tensor = getattr(x._ops, name)(x, along)
    return result


def _method(
    function: Callable[Concatenate[str, _Parameters], _Result], name: str
) -> Callable[_Parameters, _Result]:
    """`function`, for the operator of that name."""
    signature = inspect.signature(function)
    signature = signature.replace(parameters=list(signature.parameters.values())[1:])

    def method(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise BadTypeError(f"{name}: {error}") from None
        return function(name, *args, **kwargs)

    method.__name__, method.__qualname__, method.__doc__ = name, f"Tensor.{name}", function.__doc__
    vars(method)["__signature__"] = signature
    return method


def _unpacked(arguments: Sequence[Any]) -> Any:
    """``f(2, 3)`` and ``f((2, 3))`` mean the same."""
    is_packed = len(arguments) == 1 and isinstance(arguments[0], list | tuple | range)
    return arguments[0] if is_packed else arguments


class ArrayMethods:
    """Dtypes and defaults are those of the operators."""

    __slots__ = ()

    _ops: Any

    @property
    def ndim(self) -> int:
        raise NotImplementedError

    sum = _method(_accumulate, "sum")
    prod = _method(_accumulate, "prod")
    mean = _method(_accumulate, "mean")
    max = _method(_extremum, "max")
    min = _method(_extremum, "min")
    any = _method(_reduce, "any")
    all = _method(_reduce, "all")
    argmax = _method(_reduce, "argmax")
    argmin = _method(_reduce, "argmin")
    var = _method(_spread, "var")
    std = _method(_spread, "std")
    cumsum = _method(_scan, "cumsum")
    cumprod = _method(_scan, "cumprod")

    def astype(self: _Tensor, dtype: object) -> _Tensor:
        """`dtype` may be Frit's, NumPy's or PyTorch's."""
        return self._call("cast", _data_type(dtype, "astype"))

    def reshape(self: _Tensor, *shape: Any) -> _Tensor:
        return self._call("reshape", _unpacked(shape))

    def permute(self: _Tensor, *axes: int | Sequence[int]) -> _Tensor:
        return self._call("permute", _unpacked(axes))

    def swapaxes(self: _Tensor, axis1: int, axis2: int) -> _Tensor:
        return self._call("transpose", axis1, axis2)

    def transpose(self: _Tensor, *axes: Any) -> _Tensor:
        """NumPy's takes a permutation, and PyTorch's two axes to swap. This takes either."""
        if not axes:
            return self.T
        if len(axes) != 2:
            return self.permute(*axes)
        first, second = axes
        is_ambiguous = self.ndim == 2 and is_integer(first) and is_integer(second)
        if is_ambiguous and first in (0, -2) and second in (1, -1):
            raise BadValueError(
                f"transpose: on a matrix, ({first}, {second}) swaps the axes in PyTorch, but "
                "changes nothing in NumPy; to swap them, use .T"
            )
        return self.swapaxes(first, second)

    @property
    def T(self: _Tensor) -> _Tensor:  # noqa: N802
        """The tensor with all its axes reversed."""
        return self.permute(range(self.ndim)[::-1])

    @property
    def mT(self: _Tensor) -> _Tensor:  # noqa: N802
        """The tensor with its last two axes swapped."""
        if self.ndim < 2:
            raise BadValueError(f"mT: the tensor has rank {self.ndim}, but needs at least two axes")
        return self.swapaxes(-2, -1)

    @property
    def real(self: _Tensor) -> _Tensor:
        return self._call("real")

    @property
    def imag(self: _Tensor) -> _Tensor:
        return self._call("imag")

    def conj(self: _Tensor) -> _Tensor:
        return self._call("conj")

    def _call(self: _Tensor, operator: str, *arguments: object) -> _Tensor:
        result: _Tensor = getattr(self._ops, operator)(self, *arguments)
        return result
