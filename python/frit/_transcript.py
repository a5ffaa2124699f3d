"""The calls that made a definition. Few are ever read, so they become text only on demand."""

import contextlib
import math
import operator
import textwrap
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, SupportsIndex

import numpy as np

from frit import _core
from frit._dtypes import DataType
from frit._values import Name, Value
from frit._vectors import DeclaredVector

_INDENT = "    "


@dataclass(slots=True)
class Body:
    """The function that a loop was given."""

    parameters: list[Name] = field(default_factory=list)
    calls: list["Call"] = field(default_factory=list)
    returned: list[object] = field(default_factory=list)

    def set_returned(self, values: Iterable[object]) -> None:
        self.returned = _snapshot(values)

    def __repr__(self) -> str:
        return f"body{int(self.parameters[0])}"

    @property
    def operands(self) -> list[Name]:
        """The values that it takes from around it."""
        own = {*self.parameters, *(name for call in self.calls for name in call.results)}
        used = _leaves([*(call.operands for call in self.calls), self.returned], Name)
        return [name for name in used if name not in own]

    @property
    def source(self) -> str:
        lines = [*(call.line for call in self.calls), f"return {_source(self.returned)}"]
        return f"def {self!r}({', '.join(map(repr, self.parameters))}):\n{_indented(lines)}"


_IMMUTABLE = frozenset({type(None), bool, int, float, str, DataType, Body})


@dataclass(slots=True)
class Call:
    """It has names in place of values, since a value would keep its definition in a cycle."""

    method: str
    """An attribute of the definition, such as "define_tensor" or "ops.add"."""
    args: Sequence[object]
    kwargs: Mapping[str, object]
    result: Name | list[Name] | None = None

    @classmethod
    def of(cls, method: str, args: Iterable[object], kwargs: Mapping[str, object]) -> "Call":
        named = dict(zip(kwargs, _snapshot(kwargs.values()), strict=True)) if kwargs else kwargs
        return cls(method, _snapshot(args), named)

    @property
    def operands(self) -> tuple[Name, ...]:
        taken = [body.operands for body in _leaves(self.args, Body)]
        return tuple(_leaves([self.args, *self.kwargs.values(), taken], Name))

    @property
    def results(self) -> tuple[Name, ...]:
        return tuple(_leaves([self.result], Name))

    @property
    def line(self) -> str:
        """With a loop's body before it."""
        return "".join(body.source for body in _leaves(self.args, Body)) + self._statement()

    def _statement(self) -> str:
        named = [f"{name}={_source(value)}" for name, value in self.kwargs.items()]
        call = f"fd.{self.method}({', '.join([*map(_source, self.args), *named])})"
        if isinstance(self.result, Name):
            return f"{self.result!r} = {call}"
        if not self.result:
            return call
        names = ", ".join(map(repr, self.result))
        return f"({names},) = {call}" if len(self.result) == 1 else f"{names} = {call}"


class Transcript:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.inputs: list[int] = []
        self.vectors: list[DeclaredVector] = []
        self.outputs: list[int] = []
        self.parameters: list[int] = []
        """Those of loops' bodies."""
        # Both are by a value's index.
        self.handles: list[_core.Value] = []
        self.live_values: list[weakref.ref[Value]] = []

    def add(
        self,
        method: str,
        args: Iterable[object],
        kwargs: Mapping[str, object],
        result: Value | Sequence[Value] | None,
    ) -> None:
        """Notes a call that succeeded, and names each of its results."""
        call = Call.of(method, args, kwargs)
        if isinstance(result, Value):
            call.result = self._name(result)
        elif result is not None:
            call.result = [self._name(value) for value in result]
        self.calls.append(call)

    @contextlib.contextmanager
    def body(self) -> Iterator[Body]:
        """Takes the calls that are made meanwhile for a body of their own, but for new inputs."""
        body, start = Body(), len(self.calls)
        try:
            yield body
        finally:
            calls, self.calls[start:] = self.calls[start:], []
            for call in calls:
                is_input = call.method == "define_vector" or call.result in self.inputs
                (self.calls if is_input else body.calls).append(call)

    def add_parameters(self, body: Body, values: Iterable[Value]) -> None:
        body.parameters = [self._name(value) for value in values]
        self.parameters += body.parameters

    def lines(self) -> list[str]:
        return [call.line for call in self.calls]

    def calls_behind(self, indices: Iterable[int]) -> list[Call]:
        """The calls that those values come from, in order."""
        needed, calls = set(indices), []
        for call in reversed(self.calls):
            if not needed.isdisjoint(call.results):
                needed.update(call.operands)
                calls.append(call)
        return calls[::-1]

    def _name(self, value: Value) -> Name:
        name = value._name = value._Name(len(self.handles))
        self.handles.append(value._handle)
        self.live_values.append(weakref.ref(value))
        return name


def values_in(arguments: Iterable[object]) -> Iterator[Value]:
    return _leaves(arguments, Value)


def literal(argument: object) -> str:
    """Python that means to an operator what `argument` does."""
    return _source(*_snapshot([argument]))


def function_source(name: str, lines: Sequence[str]) -> str:
    return f"def {name}(fd: FusionDefinition) -> None:\n{_indented(lines or ['pass'])}"


def _indented(lines: Iterable[str]) -> str:
    return textwrap.indent("".join(f"{line}\n" for line in lines), _INDENT)


def _leaves(arguments: Iterable[object], kind: type) -> Iterator[Any]:
    for argument in arguments:
        if isinstance(argument, kind):
            yield argument
        elif isinstance(argument, list | tuple):
            yield from _leaves(argument, kind)


def _snapshot(arguments: Iterable[object]) -> list[object]:
    """The arguments as they are now: the caller may go on to change a list."""
    return [
        x._name if isinstance(x, Value) else x if type(x) in _IMMUTABLE else _plain(x)
        for x in arguments
    ]


def _plain(argument: object) -> object:
    if isinstance(argument, list | tuple | range):
        return _snapshot(argument)
    if isinstance(argument, float | np.floating):
        return float(argument)
    if isinstance(argument, np.generic):
        return argument.item()
    if type(argument) in _IMMUTABLE:
        return argument
    if isinstance(argument, SupportsIndex):
        try:
            return operator.index(argument)
        except TypeError:
            pass
    # Only a flag may be anything else.
    return bool(argument)


def _source(plain: object) -> str:
    if isinstance(plain, list):
        return f"[{', '.join(map(_source, plain))}]"
    if isinstance(plain, float) and not math.isfinite(plain):
        return f"float('{'-' if math.copysign(1, plain) < 0 else ''}{abs(plain)}')"
    return repr(plain)
