"""A transcript as a person would write it, for ``repr(fd)`` and all that shares its names.

Constants and extents stand where they are used, and the values that remain are renumbered:

    S1 = fd.define_scalar(2.0, dtype=DataType.Double)
    T2 = fd.ops.mul(T0, S1)                             T1 = fd.ops.mul(T0, 2.0)
    S3, S4 = fd.ops.shape(T0)
    T5 = fd.ops.reshape(T2, [S4, -1])                   T2 = fd.ops.reshape(T1, [T0.size(1), -1])

The definition that those lines make has the same listing.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from frit.graph.dtypes import DataType
from frit.nvfuser.transcript import SIZE_QUERIES, Body, Call, Name, leaves
from frit.runtime.repro import literal

# The Python type whose numbers have each dtype. Each holds the values of those before it.
_NUMBER_TYPES = {
    DataType.Bool: bool,
    DataType.Int: int,
    DataType.Double: float,
    DataType.ComplexDouble: complex,
}


class _Source(str):
    """Python that stands for a value."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


class Listing:
    def __init__(self, calls: Sequence[Call]) -> None:
        self._inlined = _inlined_constants(list(_with_bodies(calls)))
        self._numbers = itertools.count()
        # By each value's index: its new name, its number, or the source of an extent.
        self._spellings: dict[int, object] = {}
        # By the indices of all of a tensor's extents.
        self._shapes: dict[tuple[int, ...], _Source] = {}
        # By the identity of the transcript's call.
        self._printed: dict[int, Call] = {}
        self._calls = self._rewritten(calls)

    def lines(self, calls: Iterable[Call] | None = None) -> list[str]:
        """The lines of all the calls, or of the given ones. Those that are inlined have none."""
        if calls is None:
            return [call.line for call in self._calls]
        return [self._printed[id(call)].line for call in calls if id(call) in self._printed]

    def name(self, index: int) -> str:
        """What stands for the value with this index, such as "T1", "2.0" or "T0.size(1)"."""
        # A value of a loop that is still open, or that raised an error, is in no line.
        return literal(self._spellings.get(index, _Source(f"value {index:d}")))

    def _rewritten(self, calls: Iterable[Call]) -> list[Call]:
        printed = []
        for call in calls:
            if call.method in SIZE_QUERIES:
                self._spell_extents(call)
            elif isinstance(call.result, Name) and call.result in self._inlined:
                self._spellings[call.result] = _bare_number(call)
            else:
                printed.append(self._printed.setdefault(id(call), self._rewritten_call(call)))
        return printed

    def _rewritten_call(self, call: Call) -> Call:
        number = _bare_number(call)
        args = [self._spelled(x) for x in call.args] if number is None else [number]
        kwargs = {key: self._spelled(x) for key, x in call.kwargs.items() if number is None}
        if isinstance(call.result, Name):
            return Call(call.method, args, kwargs, self._renamed(call.result))
        names = [None if name is None else self._renamed(name) for name in call.result or ()]
        return Call(call.method, args, kwargs, names)

    def _spell_extents(self, call: Call) -> None:
        given = {**dict(zip(("arg", "dim"), call.args, strict=False)), **call.kwargs}
        tensor = self._spelled(given["arg"])
        for axis, name in enumerate(call.results):
            self._spellings[name] = _Source(f"{tensor!r}.size({given.get('dim', axis)})")
        if "dim" not in given and call.results:
            self._shapes[call.results] = _Source(f"{tensor!r}.shape()")

    def _renamed(self, name: Name) -> Name:
        renamed = self._spellings[name] = type(name)(next(self._numbers))
        return renamed

    def _spelled(self, argument: object) -> Any:
        if isinstance(argument, Name):
            return self._spellings.get(argument, argument)
        if isinstance(argument, Body):
            parameters = [self._renamed(name) for name in argument.parameters]
            calls = self._rewritten(argument.calls)
            return Body(parameters, calls, [self._spelled(x) for x in argument.returned])
        if not isinstance(argument, list):
            return argument
        if all(isinstance(x, Name) for x in argument) and tuple(argument) in self._shapes:
            return self._shapes[tuple(argument)]
        return [self._spelled(x) for x in argument]


def _with_bodies(calls: Iterable[Call]) -> Iterator[Call]:
    for call in calls:
        for body in leaves(call.args, Body):
            yield from _with_bodies(body.calls)
        yield call


def _bare_number(call: Call) -> complex | None:
    """The number that, as an operand, makes the same constant as this call. None if none does."""
    if call.method != "define_scalar" or not call.args:
        return None
    value: Any = call.args[0]
    dtype: Any = call.kwargs["dtype"]
    wanted, kinds = _NUMBER_TYPES.get(dtype), list(_NUMBER_TYPES.values())
    if wanted is None or kinds.index(type(value)) > kinds.index(wanted):
        return None
    number: complex = wanted(value)
    return number if type(value) is wanted or number == value else None


def _inlined_constants(calls: Sequence[Call]) -> set[Name]:
    """A constant keeps its line if no call uses it, or if one would treat a number differently."""
    numbers = {x.results[0]: number for x in calls if (number := _bare_number(x)) is not None}
    used, named = set[Name](), set[Name]()
    for call in calls if numbers else ():
        returned = [body.returned for body in leaves(call.args, Body)]
        operands = numbers.keys() & leaves([call.args, *call.kwargs.values(), returned], Name)
        used |= operands
        if call.method == "add_output":
            named |= operands
        elif call.method in ("ops.sdpfa_fwd", "ops.sdpfa_bwd"):
            # As `is_causal`, a scalar makes a mask, and a bool does not.
            named |= {name for name in operands if type(numbers[name]) is bool}
    return used - named
