"""Rewrites a definition from an older version of the cache's file, so that it means what it meant.

Up to version 2, constants and extents had lines of their own. In version 1, dynamic slices also
clamped their starts, a constant that did not fit a dtype was cast to it, and reductions took
``axes=`` as well as ``dim=``.
``%`` and ``/`` need nothing, since they were stored as ``ops.mod`` and ``ops.div``.
"""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from frit.graph.dtypes import DataType
from frit.graph.values import Tensor
from frit.nvfuser.recording import Recording
from frit.nvfuser.replay import replay
from frit.support.errors import BadValueError, Error

_DYNAMIC_SLICE = re.compile(r"(fd\.ops\.dynamic_(?:update_)?slice\(.*)\)$", re.MULTILINE)
_UNUSED_AXES = re.compile(r", (?:axes|dim)=None")
_MISFIT = re.compile(r"which does not fit (\w+)")

# The parameters that took the dtype, and the operators in which they saturated.
_CONVERTED = {"operands", "min", "max", "fill_value", "value", "src", "init"}
_SATURATING = {"clamp", "clamp_min", "clamp_max", "threshold", "cummin", "cummax"}


def from_version_1(text: str) -> str:
    text = _DYNAMIC_SLICE.sub(r"\1, clamp=True)", text)
    text = _UNUSED_AXES.sub("", text).replace("axes=", "dim=")
    # Only making the calls shows which dtype each constant meets.
    casting = _CastingDefinition()
    return _reprinted(text, cast("Recording", casting), casting.definition)


def from_version_2(text: str) -> str:
    definition = Recording()
    return _reprinted(text, definition, definition)


def _reprinted(text: str, receiver: Recording, definition: Recording) -> str:
    """The present text of `definition`, once `receiver` has taken the calls of `text` for it."""
    try:
        replay(text.splitlines(), receiver)
    except Error:
        # The rest of the file still opens, and using this definition raises the error.
        return text
    return "\n".join(definition._lines())


class _CastingDefinition:
    """Stands for a definition and its `ops`, and casts the constants that they refuse."""

    def __init__(self) -> None:
        self.definition = Recording()
        self.ops = self

    def __getattr__(self, name: str) -> Callable[..., Any]:
        owner = self.definition if hasattr(Recording, name) else self.definition.ops
        return functools.partial(self._call, name, getattr(owner, name))

    def _call(self, name: str, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        except BadValueError as error:
            if not (misfit := _MISFIT.search(str(error))):
                raise
        ops, dtype = self.definition.ops, DataType(misfit[1])
        call = inspect.signature(method).bind(*args, **kwargs)
        if name == "define_scalar":
            return ops.cast(call.arguments["value"], dtype)
        if name == "iota":
            call.arguments["dtype"] = DataType.Double if "float" in dtype.value else DataType.Int
            return ops.cast(method(*call.args), dtype)

        def converted(x: Any) -> Any:
            if isinstance(x, tuple):
                is_condition = [name == "where"] + [False] * (len(x) - 1)
                return tuple(y if c else converted(y) for y, c in zip(x, is_condition, strict=True))
            if x is None or isinstance(x, Tensor):
                return x
            if name in _SATURATING and "int" in dtype.value:
                limits = np.iinfo(dtype.value)
                x = ops.minimum(ops.maximum(x, limits.min), limits.max)
            return ops.cast(x, dtype)

        for parameter in sorted(_CONVERTED.intersection(call.arguments)):
            call.arguments[parameter] = converted(call.arguments[parameter])
        return method(*call.args, **call.kwargs)
