"""The values of a definition, which know the calls that made and that use them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from frit.graph import values as graph
from frit.nvfuser.listing import Listing
from frit.nvfuser.meshes.annotations import Annotatable
from frit.nvfuser.missing import MISSING_TENSOR_METHODS
from frit.nvfuser.transcript import Call, NamedValue, TensorName, Transcript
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
            name = self._printed_name()
            raise BadTypeError(f"cannot pickle {name}: its definition has been freed")
        return value_in_copy, (definition, repr(self._name))

    def _printed_name(self) -> str:
        return Listing(self._ops._transcript.calls).name(self.index)

    def _operations(self) -> list[Expr]:
        return [
            Expr(self._ops, call, call.operands, call.results)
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

    _ops: Any
    _call: Call = field(compare=False)
    _operands: tuple[int, ...]
    _results: tuple[int, ...]

    def input(self, index: int) -> Value:
        return self._value_at(item_at(self._operands, index, "input"))

    def output(self, index: int) -> Value:
        return self._value_at(item_at(self._results, index, "output"))

    def __repr__(self) -> str:
        listing = Listing(self._ops._transcript.calls)
        return "".join(listing.lines([self._call])) or ", ".join(map(listing.name, self._results))

    def _value_at(self, index: int) -> Value:
        value: Value = self._ops._value(index)
        return value
