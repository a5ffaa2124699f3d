"""The definition that nvFuser's free functions add to, when no argument shows which."""

import threading
import weakref
from typing import Any

from frit.graph.values import Scalar, Tensor
from frit.nvfuser.recording import Recording
from frit.support.errors import BadTypeError


class _Guarded(threading.local):
    def __init__(self) -> None:
        # From each guard to its definition, the innermost last.
        self.definitions = weakref.WeakKeyDictionary[object, weakref.ref[Recording]]()


_guarded = _Guarded()


def guard(owner: object, definition: Recording) -> None:
    """Makes `definition` current on this thread, until `owner` is released or freed."""
    _guarded.definitions[owner] = weakref.ref(definition)


def release(owner: object) -> None:
    _guarded.definitions.pop(owner, None)


def current_definition(operator: str, remedy: str) -> Recording:
    for reference in reversed(list(_guarded.definitions.values())):
        if (definition := reference()) is not None:
            return definition
    raise BadTypeError(f"{operator}: no definition is open; call {remedy}, or hold a FusionGuard")


def define_tensor(*args: Any, **kwargs: Any) -> Tensor:
    """`FusionDefinition.define_tensor`, of the current fusion."""
    return current_definition("define_tensor", "fd.define_tensor").define_tensor(*args, **kwargs)


def define_scalar(*args: Any, **kwargs: Any) -> Scalar:
    """`FusionDefinition.define_scalar`, of the current fusion."""
    return current_definition("define_scalar", "fd.define_scalar").define_scalar(*args, **kwargs)
