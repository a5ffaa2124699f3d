"""Evaluates scalars that come from constants alone, where a size needs their values.

The extension follows only integer arithmetic, but nvFuser takes ``cast(2.5 * 7, Int)`` as a size.
"""

from collections.abc import Iterable

from frit._definition import FusionDefinition
from frit._replay import replay
from frit._values import Scalar, Value


def folded(arguments: Iterable[object]) -> list[object]:
    """The arguments of a call, with a constant in place of each such scalar."""
    return [folded(x) if isinstance(x, list | tuple) else _constant(x) for x in arguments]


def _constant(scalar: object) -> object:
    if not isinstance(scalar, Scalar) or scalar.is_symbolic():
        return scalar
    ops, probe, values = scalar._ops, FusionDefinition(), dict[str, Value]()
    replay((call.line for call in ops._transcript.calls_behind([scalar.index])), probe, values)
    probe.add_output(values[repr(scalar._name)])
    (result,) = probe._finish().executable.interpret([], 0)
    return ops._as_scalar(ops._fusion.constant(result.item(), scalar._handle.dtype))
