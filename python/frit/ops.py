"""The operators as functions: ``ops.add(x, y)`` is ``fd.ops.add(x, y)`` for the ``fd`` of `x`.

A call with no tensor or scalar goes to the innermost open definition or `FusionGuard`.
"""

from collections.abc import Callable
from typing import Any

from frit.nvfuser.guards import current_definition
from frit.nvfuser.operators import Operators
from frit.nvfuser.transcript import values_in


def __getattr__(name: str) -> Callable[..., Any]:
    if name.startswith("_") or not hasattr(Operators, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def apply(*args: object, **kwargs: object) -> Any:
        for value in values_in([*args, *kwargs.values()]):
            return getattr(value._ops, name)(*args, **kwargs)
        return getattr(current_definition(name, f"fd.ops.{name}").ops, name)(*args, **kwargs)

    return apply
