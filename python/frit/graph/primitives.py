"""Turns the declaration of an operator into a call of its namesake in the extension.

    @primitive
    def permute(self, arg: Tensor, dims: Sequence[int]) -> Tensor:
        '''Axis ``k`` of the result is axis ``dims[k]`` of `arg`.'''

Each parameter's annotation chooses how its argument is checked and converted. An error names the
operator and the argument's role, such as "permute: dims[1] must be an integer".
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Literal, TypeAlias, TypeVar, cast

from frit import _core
from frit.graph.dtypes import DataType, to_core
from frit.graph.values import Operand, Result, Scalar, Size, Tensor, Value
from frit.support.arguments import integer, integers, number, real, sequence, wrong_type
from frit.support.errors import BadValueError

Dims: TypeAlias = int | Sequence[int] | None
"""Some axes; None stands for all of them."""

PerAxis: TypeAlias = Annotated[int | Sequence[int], "per axis"]
"""A number for each spatial axis, or one for all."""

Window: TypeAlias = Annotated[int | Sequence[int], "window"]
"""A size for each spatial axis. One number stands for every axis after the first two."""

Combiner: TypeAlias = Literal["sum", "prod", "max", "min"]

Groups: TypeAlias = Sequence[Sequence[int]]

_Declaration = TypeVar("_Declaration", bound=Callable[..., Any])


class Primitives:
    """Owns a fusion, and converts between its handles and the values that callers hold."""

    _tensor_type: ClassVar[type[Tensor]] = Tensor
    _scalar_type: ClassVar[type[Scalar]] = Scalar

    def __init__(self) -> None:
        self._fusion = _core.Fusion()

    def _constant(self, given: complex, dtype: _core.DType | None = None) -> _core.Value:
        if isinstance(given, complex):
            return self._fusion.complex_constant(given.real, given.imag, dtype)
        return self._fusion.constant(given, dtype)

    def _large_constant(self, given: int) -> _core.Value:
        """A uint64 for which `is_beyond_int64` holds."""
        return _core.cast(self._constant(int(given) - 2**64), _core.DType.uint64)

    def _operand(self, given: object, operator: str, role: str) -> _core.Value:
        if not isinstance(given, Value):
            wanted = "a frit.Tensor, a frit.Scalar or a number"
            return self._constant(number(given, operator, role, wanted))
        if given._ops is not self:
            raise BadValueError(f"{operator}: {role}, a {given!r}, belongs to another definition")
        return given._handle

    def _operands(self, given: object, operator: str, role: str) -> list[_core.Value]:
        items = sequence(given, operator, role)
        return [self._operand(x, operator, f"{role}[{k}]") for k, x in enumerate(items)]

    def _tensor(self, given: object, operator: str, role: str) -> _core.Tensor:
        if not isinstance(given, Tensor):
            raise wrong_type(operator, role, "a frit.Tensor", given)
        return cast("_core.Tensor", self._operand(given, operator, role))

    def _tensors(self, given: object, operator: str, role: str) -> list[_core.Tensor]:
        items = sequence(given, operator, role)
        return [self._tensor(x, operator, f"{role}[{k}]") for k, x in enumerate(items)]

    def _wrap(self, result: _core.Value | Sequence[_core.Value] | None) -> Result:
        if isinstance(result, _core.Tensor):
            return self._tensor_type(self, result)
        if isinstance(result, _core.Value):
            return self._scalar_type(self, result)
        return None if result is None else tuple(map(self._wrap, result))


# Takes the builder, the argument, the operator's name and the argument's role.
_Converter: TypeAlias = Callable[[Primitives, Any, str, str], object]


def _dims(_ops: Primitives, given: object, operator: str, role: str) -> list[int] | None:
    if isinstance(given, list | tuple | range):
        return integers(given, operator, role)
    return None if given is None else [integer(given, operator, "dim")]


def _window(_ops: Primitives, given: object, operator: str, role: str) -> int | list[int]:
    convert = integers if isinstance(given, list | tuple) else integer
    return convert(given, operator, role)


def _per_axis(_ops: Primitives, given: object, operator: str, role: str) -> list[int]:
    return integers(listed(given), operator, role)


def listed(values: object) -> Sequence[object]:
    return values if isinstance(values, list | tuple) else [values]


def _string(_ops: Primitives, given: object, operator: str, role: str) -> str:
    if type(given) is not str:
        raise wrong_type(operator, role, "a string", given)
    return given


def _combiner(_ops: Primitives, given: object, operator: str, role: str) -> _core.Combine:
    known = _core.Combine.__members__
    if not isinstance(given, str) or given not in known:
        names = ", ".join(map(repr, known))
        raise BadValueError(f"{operator}: {role} is {given!r}; use one of {names}")
    return known[given]


_CONVERTERS: dict[object, _Converter] = {
    Tensor: Primitives._tensor,
    Operand: Primitives._operand,
    Size: Primitives._operand,
    Size | Tensor: Primitives._operand,
    Sequence[Tensor]: Primitives._tensors,
    Sequence[Operand]: Primitives._operands,
    Sequence[Size]: Primitives._operands,
    bool: lambda _, x, *where: bool(x),
    int: lambda _, x, *where: integer(x, *where),
    float: lambda _, x, *where: float(real(x, *where)),
    str: _string,
    Sequence[bool]: lambda _, x, *where: [bool(flag) for flag in sequence(x, *where)],
    Sequence[int]: lambda _, x, *where: integers(x, *where),
    DataType: lambda _, x, operator, role: to_core(x, operator),
    Size | Sequence[Size]: lambda ops, x, *where: ops._operands(listed(x), *where),
    Dims: _dims,
    PerAxis: _per_axis,
    Window: _window,
    Combiner: _combiner,
    Groups: lambda _, x, *where: [integers(group, *where) for group in sequence(x, *where)],
}
_OPTIONAL: dict[object, _Converter] = {
    cast("Any", kind) | None: convert for kind, convert in _CONVERTERS.items()
}


def _converter(parameter: inspect.Parameter) -> _Converter:
    """For an optional parameter, None and ``DataType.Null`` stand for the default."""
    if parameter.annotation in _CONVERTERS:
        return _CONVERTERS[parameter.annotation]
    convert = _OPTIONAL[parameter.annotation]
    default = None if parameter.default is parameter.empty else parameter.default

    def convert_optional(ops: Primitives, given: object, operator: str, role: str) -> object:
        chosen = default if given is None or given is DataType.Null else given
        return None if chosen is None else convert(ops, chosen, operator, role)

    return convert_optional


def primitive(declaration: _Declaration, *, takes_fusion: bool = False) -> _Declaration:
    """The declaration has no body. Its parameters are in the order of the extension's.

    It has a leading underscore if a public method of the same name wraps it.
    """
    name = declaration.__name__.removeprefix("_")
    call = getattr(_core, declaration.__name__)
    parameters = list(inspect.signature(declaration).parameters.values())[1:]
    defaults = [(x.name, x.default) for x in parameters]
    conversions = [(_converter(x), x.name) for x in parameters]
    has_dims = len(parameters) > 1 and parameters[1].annotation == Dims

    @functools.wraps(declaration)
    def operator(self: Primitives, /, *args: object, **kwargs: object) -> Result:
        # Python itself refuses a call that does not fit the signature.
        declaration(self, *args, **kwargs)
        given = [*args, *(kwargs.get(*default) for default in defaults[len(args) :])]
        converted: list[Any] = [
            convert(self, x, name, role)
            for (convert, role), x in zip(conversions, given, strict=True)
        ]
        if has_dims and converted[1] is None:
            converted[1] = list(range(converted[0].rank))
        return self._wrap(call(self._fusion, *converted) if takes_fusion else call(*converted))

    return cast("_Declaration", operator)


def factory(declaration: _Declaration) -> _Declaration:
    """A `primitive` whose arguments may all be numbers, so the fusion is passed explicitly."""
    return primitive(declaration, takes_fusion=True)
