"""The calls that made a definition, kept as lines of Python."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import SupportsIndex

import numpy as np

from frit import _core
from frit._dtypes import DataType
from frit._values import Tensor, Value


@dataclass(frozen=True, slots=True)
class Call:
    """Values are named by their indices, since a value would keep its definition in a cycle."""

    method: str
    """An attribute of the definition, such as "define_tensor" or "ops.add"."""
    line: str
    operands: tuple[int, ...]
    results: tuple[int, ...]


class Transcript:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.handles: list[_core.Value] = []
        self.inputs: list[int] = []
        self.outputs: list[int] = []

    def add(
        self, method: str, args: Sequence[object], kwargs: Mapping[str, object], result: object
    ) -> None:
        """Notes a call that succeeded, and gives each of its results an index."""
        results = list(values_in([result]))
        for value in results:
            value._index = len(self.handles)
            self.handles.append(value._handle)
        line = call_source(method, args, kwargs)
        if results:
            names = ", ".join(map(literal, results))
            is_lone_item = len(results) == 1 and not isinstance(result, Value)
            line = f"({names},) = {line}" if is_lone_item else f"{names} = {line}"
        operands = tuple(value.index for value in values_in([*args, *kwargs.values()]))
        self.calls.append(Call(method, line, operands, tuple(value.index for value in results)))

    def lines(self) -> list[str]:
        return [call.line for call in self.calls]

    def calls_behind(self, indices: Sequence[int]) -> list[Call]:
        """The calls that those values come from, in order."""
        needed, calls = set(indices), []
        for call in reversed(self.calls):
            if not needed.isdisjoint(call.results):
                needed.update(call.operands)
                calls.append(call)
        return calls[::-1]


def values_in(arguments: Sequence[object]) -> Iterator[Value]:
    for argument in arguments:
        if isinstance(argument, Value):
            yield argument
        elif isinstance(argument, list | tuple):
            yield from values_in(argument)


def call_source(method: str, args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    named = (f"{name}={literal(value)}" for name, value in kwargs.items())
    return f"fd.{method}({', '.join([*map(literal, args), *named])})"


def literal(argument: object) -> str:
    """Python that means to an operator what `argument` does."""
    if isinstance(argument, Value):
        return f"{'T' if isinstance(argument, Tensor) else 'S'}{argument.index}"
    if isinstance(argument, np.generic):
        argument = float(argument) if isinstance(argument, np.floating) else argument.item()
    if argument is None or isinstance(argument, bool | str | DataType):
        return repr(argument)
    if isinstance(argument, float):
        if math.isfinite(argument):
            return repr(float(argument))
        return f"float('{'-' if math.copysign(1, argument) < 0 else ''}{abs(argument)}')"
    if isinstance(argument, list | tuple | range):
        return f"[{', '.join(map(literal, argument))}]"
    if isinstance(argument, SupportsIndex):
        try:
            return repr(operator.index(argument))
        except TypeError:
            pass
    # Only a flag may be anything else.
    return repr(bool(argument))


def function_source(name: str, lines: Sequence[str]) -> str:
    body = "".join(f"    {line}\n" for line in lines or ["pass"])
    return f"def {name}(fd: FusionDefinition) -> None:\n{body}"
