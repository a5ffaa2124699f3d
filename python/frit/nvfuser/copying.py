"""Pickles and copies a definition, by making the calls of its transcript again."""

import functools
import weakref
from collections.abc import Sequence
from typing import Any, TypeVar

from frit.nvfuser.definition import Definition
from frit.nvfuser.replay import replay
from frit.nvfuser.transcript import NamedValue, leaves
from frit.runtime.schedule import Stage
from frit.support.errors import BadTypeError

_Definition = TypeVar("_Definition", bound=Definition)


class Copyable(Definition):
    """A copy has the calls and a subclass's attributes, but no kernels and no history."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Not `_lines`: a `definition` method that has not run is left for the copy to call.
        with self._finishing:
            lines = self.ops._transcript.lines()
        # The attributes are restored after the calls, so they may hold this definition's values.
        return rebuild, (type(self), lines), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: x for name, x in vars(self).items() if name not in _own_attributes()}
        for name, x in attributes.items():
            if any(leaves([x], Stage)):
                raise BadTypeError(
                    f"{type(self).__name__}: cannot pickle or copy the manual schedule in "
                    f"`{name}`; delete that attribute, and call make_schedule on the copy"
                )
        return attributes


def rebuild(kind: type[_Definition], lines: Sequence[str]) -> _Definition:
    """Pickles refer to this function by name. It runs none of a subclass's methods."""
    plain = Definition()
    values: dict[str, Any] = {}
    replay(lines, plain, values)
    copy = kind.__new__(kind)
    vars(copy).update(vars(plain))
    copy.ops._owner = weakref.ref(copy)
    copy.ops._original_names = {
        name: x.index for name, x in values.items() if isinstance(x, NamedValue)
    }
    return copy


@functools.cache
def _own_attributes() -> frozenset[str]:
    # A copy has the annotations that a `multidevice_schedule` made, and must not make them again.
    return frozenset(vars(Definition())) - {"_returns_shardings"}
