"""The elementwise operators. The extension's table of them decides their types and meaning."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Protocol

from frit import _core
from frit._dtypes import DataType, to_core
from frit._errors import BadValueError
from frit._recorder import Recorder

if TYPE_CHECKING:
    from frit._values import Operand, Result


class _Operator(Protocol):
    def __call__(self, *operands: Operand) -> Result: ...


class ElementwiseOperators(Recorder):
    """These take tensors, scalars and numbers, by position. Scalars alone give a scalar."""

    def cast(self, arg: Operand, dtype: DataType) -> Result:
        """Floats round to nearest, or towards zero to become integers; integers wrap."""
        return self._wrap(_core.cast(self._operand(arg, "cast", "arg"), to_core(dtype, "cast")))

    def bitcast(self, arg: Operand, dtype: DataType) -> Result:
        """The same bits, as another dtype of the same size."""
        operand = self._operand(arg, "bitcast", "arg")
        return self._wrap(_core.bitcast(operand, to_core(dtype, "bitcast")))

    def clamp(self, arg: Operand, min: Operand | None = None, max: Operand | None = None) -> Result:
        """The bounds are cast to the dtype of `arg`."""
        if min is None:
            return self._apply("set", arg) if max is None else self._apply("clamp_max", arg, max)
        if max is None:
            return self._apply("clamp_min", arg, min)
        return self._apply("clamp", arg, min, max)

    def gelu(self, arg: Operand, approximate: Literal["none", "tanh"] = "none") -> Result:
        if approximate not in ("none", "tanh"):
            raise BadValueError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}")
        return self._apply("gelu" if approximate == "none" else "gelu_tanh", arg)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> _Operator: ...


def _add_method(name: str, arity: int) -> None:
    def method(self: ElementwiseOperators, *operands: Operand) -> Result:
        return self._apply(name, *operands)

    method.__name__ = name
    method.__qualname__ = f"Operators.{name}"
    method.__doc__ = f"{name}({', '.join('abcd'[:arity])}), elementwise."
    setattr(ElementwiseOperators, name, method)


for _name, _arity in _core.elementwise_operators():
    if not hasattr(ElementwiseOperators, _name):
        _add_method(_name, _arity)
