"""The values of a definition, which know the calls that made and that use them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from frit.graph import values as graph
from frit.nvfuser.meshes.annotations import Annotatable
from frit.nvfuser.missing import MISSING_TENSOR_METHODS
from frit.nvfuser.transcript import NamedValue, TensorName, Transcript
from frit.support.arguments import item_at
from frit.support.errors import BadTypeError


class Value(NamedValue):
    __slots__ = ()

    def is_symbolic(self) -> bool:
        """False for a scalar that comes from constants alone."""
        transcript: Transcript = self._ops._transcript
        calls = transcript.calls_behind([self.index])
        sources = {self.index, *(k for call in calls for k in call.operands)}
        return self.is_tensor() or not sources.isdisjoint(transcript.inputs + transcript.parameters)

    def definition(self) -> Expr | None:
        """The operation that gives it. An input or a constant has none."""
        return next((op for op in self._operations() if self.index in op._results), None)

    def uses(self) -> list[Expr]:
        return [op for op in self._operations() if self.index in op._operands]

    def __copy__(self) -> Value:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        definition = self._ops._owner()
        if definition is None:
            raise BadTypeError(f"cannot pickle {self._name!r}: its definition has been freed")
        return value_in_copy, (definition, repr(self._name))

    def _operations(self) -> list[Expr]:
        return [
            Expr(self._ops._value, call.line, call.operands, call.results)
            for call in self._ops._transcript.calls
            if call.method.startswith("ops.")
        ]


def value_in_copy(copy: Any, name: str) -> Value:
    """Pickles refer to this function by name."""
    value: Value = copy.ops._value(copy.ops._original_names[name])
    return value


class Scalar(Value, graph.Scalar):
    __slots__ = ()


class Tensor(Value, graph.Tensor, Annotatable):
    __slots__ = ()

    _name_type = TensorName


for _name, _missing in MISSING_TENSOR_METHODS.items():
    setattr(Tensor, _name, _missing)


@dataclass(frozen=True, repr=False)
class Expr:
    """One call of an operator. Its inputs are the tensors and scalars among its arguments."""

    _value_at: Callable[[int], Value]
    _line: str
    _operands: tuple[int, ...]
    _results: tuple[int, ...]

    def input(self, index: int) -> Value:
        return self._value_at(item_at(self._operands, index, "input"))

    def output(self, index: int) -> Value:
        return self._value_at(item_at(self._results, index, "output"))

    def __repr__(self) -> str:
        return self._line
