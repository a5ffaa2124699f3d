"""The calls that made a definition. They become Python source only on demand."""

import contextlib
import operator
import textwrap
import weakref
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, SupportsIndex

import numpy as np

from frit import _core
from frit.graph.dtypes import DataType
from frit.graph.values import Value
from frit.runtime.program import DeclaredVector
from frit.runtime.repro import attach_script, literal, repro_script
from frit.support.errors import InternalError

_EXECUTE = "execute(inputs)"

SIZE_QUERIES = ("ops.size", "ops.shape", "ops.tensor_sizes")


class Name(int):
    """A value's index, which prints as a variable that holds it."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"S{int(self)}"


class TensorName(Name):
    __slots__ = ()

    def __repr__(self) -> str:
        return f"T{int(self)}"


class NamedValue(Value):
    """A value that gets its name when the call that made it is added to a transcript."""

    __slots__ = ("__weakref__", "_name")

    _name: Name
    _name_type: ClassVar[type[Name]] = Name

    @property
    def index(self) -> int:
        """Its place among the values of its definition, constants and extents included."""
        return int(self._name)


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
        """The values that it reads from the enclosing scope."""
        own = {*self.parameters, *(name for call in self.calls for name in call.results)}
        used = leaves([*(call.operands for call in self.calls), self.returned], Name)
        return [name for name in used if name not in own]

    @property
    def source(self) -> str:
        lines = [*(call.line for call in self.calls), f"return {literal(self.returned)}"]
        return f"def {self!r}({', '.join(map(repr, self.parameters))}):\n{_indented(lines)}"


_IMMUTABLE = frozenset({type(None), bool, int, float, complex, str, DataType, Body})


@dataclass(slots=True)
class Call:
    """Holds names and not values, since a value would put its definition in a reference cycle."""

    method: str
    """An attribute of the definition, such as "define_tensor" or "ops.add"."""
    args: Sequence[object]
    kwargs: Mapping[str, object]
    result: Name | Sequence[Name | None] | None = None

    @classmethod
    def of(cls, method: str, args: Iterable[object], kwargs: Mapping[str, object]) -> "Call":
        named = dict(zip(kwargs, _snapshot(kwargs.values()), strict=True)) if kwargs else kwargs
        return cls(method, _snapshot(args), named)

    @property
    def operands(self) -> tuple[Name, ...]:
        taken = [body.operands for body in leaves(self.args, Body)]
        return tuple(leaves([self.args, *self.kwargs.values(), taken], Name))

    @property
    def results(self) -> tuple[Name, ...]:
        return tuple(leaves([self.result], Name))

    @property
    def line(self) -> str:
        """The call as Python. For a loop, the definition of its body comes first."""
        return "".join(body.source for body in leaves(self.args, Body)) + self._statement()

    def _statement(self) -> str:
        named = [f"{name}={literal(value)}" for name, value in self.kwargs.items()]
        call = f"fd.{self.method}({', '.join([*map(literal, self.args), *named])})"
        if isinstance(self.result, Name):
            return f"{self.result!r} = {call}"
        if not self.result:
            return call
        names = ", ".join("_" if name is None else repr(name) for name in self.result)
        return f"({names},) = {call}" if len(self.result) == 1 else f"{names} = {call}"


class Transcript:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.inputs: list[Name] = []
        self.vectors: list[DeclaredVector] = []
        self.outputs: list[Name] = []
        self.parameters: list[Name] = []
        """The parameters of all loop bodies."""
        # Both are indexed by a value's name.
        self.handles: list[_core.Value] = []
        self.live_values: list[weakref.ref[NamedValue]] = []

    def add(
        self, method: str, args: Iterable[object], kwargs: Mapping[str, object], result: Any
    ) -> None:
        """Notes a call that succeeded, and names its `result`: a value, several, or None."""
        call = Call.of(method, args, kwargs)
        if isinstance(result, NamedValue):
            call.result = self._name(result)
        elif result is not None:
            call.result = [None if value is None else self._name(value) for value in result]
        self.calls.append(call)

    @contextlib.contextmanager
    def body(self) -> Iterator[Body]:
        """Moves the calls made in the block into a `Body`, except those that define inputs."""
        body, start = Body(), len(self.calls)
        try:
            yield body
        finally:
            calls, self.calls[start:] = self.calls[start:], []
            for call in calls:
                is_input = call.method == "define_vector" or call.result in self.inputs
                (self.calls if is_input else body.calls).append(call)

    def add_parameters(self, body: Body, values: Iterable[NamedValue]) -> None:
        body.parameters = [self._name(value) for value in values]
        self.parameters += body.parameters

    def lines(self) -> list[str]:
        """A line for each call, in which every value is named by its index."""
        return [call.line for call in self.calls]

    def calls_behind(self, indices: Iterable[int], given: Container[int] = ()) -> list[Call]:
        """The calls that those values come from, in order, as far back as the `given` values."""
        needed, calls = set(indices), []
        for call in reversed(self.calls):
            if any(name in needed and name not in given for name in call.results):
                needed.update(call.operands)
                calls.append(call)
        return calls[::-1]

    def _name(self, value: NamedValue) -> Name:
        name = value._name = value._name_type(len(self.handles))
        self.handles.append(value._handle)
        self.live_values.append(weakref.ref(value))
        return name


def values_in(arguments: Iterable[object]) -> Iterator[Value]:
    return leaves(arguments, Value)


def _indented(lines: Iterable[str]) -> str:
    return textwrap.indent("".join(f"{line}\n" for line in lines), "    ")


def leaves(arguments: Iterable[object], kind: type) -> Iterator[Any]:
    for argument in arguments:
        if isinstance(argument, kind):
            yield argument
        elif isinstance(argument, list | tuple):
            yield from leaves(argument, kind)


def _snapshot(arguments: Iterable[object]) -> list[object]:
    """The arguments as they are now: the caller may go on to change a list."""
    return [
        x._name if isinstance(x, NamedValue) else x if type(x) in _IMMUTABLE else _plain(x)
        for x in arguments
    ]


def _plain(argument: object) -> object:
    if isinstance(argument, list | tuple | range):
        return _snapshot(argument)
    if isinstance(argument, float | np.floating):
        return float(argument)
    if isinstance(argument, complex | np.complexfloating):
        return complex(argument)
    if isinstance(argument, np.generic):
        return argument.item()
    if isinstance(argument, SupportsIndex):
        with contextlib.suppress(TypeError):
            return operator.index(argument)
    # Only a flag may be anything else.
    return bool(argument)


def function_source(name: str, lines: Sequence[str]) -> str:
    return f"def {name}(fd: FusionDefinition) -> None:\n{_indented(lines or ['pass'])}"


def definition_script(
    lines: Sequence[str], inputs: Sequence[Any] | None, call: str = _EXECUTE
) -> str:
    """Without `inputs`, the script stops once the fusion is defined."""
    function = function_source("nvfuser_fusion", lines)
    definition = f"{function}\n\nwith FusionDefinition() as fd:\n    nvfuser_fusion(fd)\n"
    imports = ["from frit import DataType, FusionDefinition"]
    return repro_script(imports, definition, inputs, f"fd.{call}")


def attach_definition(
    error: InternalError, lines: Sequence[str], inputs: Sequence[Any] | None, call: str = _EXECUTE
) -> None:
    attach_script(error, lambda given: definition_script(lines, given, call), inputs)
