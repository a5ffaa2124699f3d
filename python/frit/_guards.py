"""The definition that nvFuser's free functions add to, when no argument shows which."""

from __future__ import annotations

import threading
import weakref
from typing import TYPE_CHECKING, Any

from frit._arguments import wrong_type
from frit._errors import BadTypeError
from frit._inspection import Fusion

if TYPE_CHECKING:
    from typing_extensions import Self

    from frit._definition import FusionDefinition
    from frit._values import Scalar, Tensor


class _Guarded(threading.local):
    def __init__(self) -> None:
        # From each guard to its definition, the innermost last.
        self.definitions = weakref.WeakKeyDictionary[object, "weakref.ref[FusionDefinition]"]()


_guarded = _Guarded()


def guard(owner: object, definition: FusionDefinition) -> None:
    """Makes `definition` current on this thread, until `owner` is released or freed."""
    _guarded.definitions[owner] = weakref.ref(definition)


def release(owner: object) -> None:
    _guarded.definitions.pop(owner, None)


def current_definition(operator: str, remedy: str) -> FusionDefinition:
    for reference in reversed(list(_guarded.definitions.values())):
        if (definition := reference()) is not None:
            return definition
    raise BadTypeError(f"{operator}: no definition is open; call {remedy}, or hold a FusionGuard")


class FusionGuard:
    """Makes a fusion the current one while the guard lives, or until its ``with`` block ends."""

    def __init__(self, fusion: Fusion) -> None:
        if not isinstance(fusion, Fusion):
            raise wrong_type("FusionGuard", "the fusion", "a frit.Fusion", fusion)
        self._fusion = fusion
        guard(self, fusion._definition)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        release(self)


def define_tensor(*args: Any, **kwargs: Any) -> Tensor:
    """`FusionDefinition.define_tensor`, of the current fusion."""
    definition = current_definition("define_tensor", "fd.define_tensor")
    tensor: Tensor = definition.define_tensor(*args, **kwargs)
    return tensor


def define_scalar(*args: Any, **kwargs: Any) -> Scalar:
    """`FusionDefinition.define_scalar`, of the current fusion."""
    return current_definition("define_scalar", "fd.define_scalar").define_scalar(*args, **kwargs)
