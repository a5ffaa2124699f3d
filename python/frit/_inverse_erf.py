"""The inverse error functions, by Newton's method on the forward ones."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, cast, overload

from frit._dtypes import DataType
from frit._recorder import Recorder

if TYPE_CHECKING:
    from frit._operators import Operators
    from frit._values import Operand, Result, Scalar, ScalarLike, Tensor

_HALF_ROOT_PI = math.sqrt(math.pi) / 2

# The constant of Winitzki's approximation, which is within 0.4% of erfinv.
_WINITZKI = 0.147


class InverseErfOperators(Recorder):
    """These compute in float64, and their relative error there is below 1e-14."""

    @overload
    def erfinv(self, arg: Tensor, /) -> Tensor: ...
    @overload
    def erfinv(self, arg: ScalarLike, /) -> Scalar: ...
    def erfinv(self, arg: Operand, /) -> Result:
        """The ``y`` for which ``erf(y)`` is `arg`, or NaN outside [-1, 1]."""
        x, dtype = self._as_double(arg, "erfinv")
        return _invert(cast("Operators", self), x, 1 - abs(x), dtype)

    @overload
    def erfcinv(self, arg: Tensor, /) -> Tensor: ...
    @overload
    def erfcinv(self, arg: ScalarLike, /) -> Scalar: ...
    def erfcinv(self, arg: Operand, /) -> Result:
        """The ``y`` for which ``erfc(y)`` is `arg`, or NaN outside [0, 2]."""
        ops = cast("Operators", self)
        q, dtype = self._as_double(arg, "erfcinv")
        return _invert(ops, 1 - q, ops.minimum(q, 2 - q), dtype)

    def _as_double(self, arg: Operand, operator: str) -> tuple[Result, DataType]:
        """Also gives the dtype that a float-valued function of `arg` has."""
        ops = cast("Operators", self)
        x = self._wrap(self._operand(arg, operator, "operand 0"))
        return ops.cast(x, DataType.Double), ops.erf(x).dtype()


def _invert(ops: Operators, x: Result, tail: Result, dtype: DataType) -> Result:
    """`erfinv(x)`. `tail` is ``1 - abs(x)``, with the digits that this difference would lose."""
    # Each step doubles the correct digits, of which a guess has two.
    steps = 3 if dtype is DataType.Double else 2
    far = ops.sign(x) * _from_tail(ops, tail, steps)
    return ops.cast(ops.where(abs(x) < 0.5, _near_zero(ops, x, steps), far), dtype)


def _near_zero(ops: Operators, x: Result, steps: int) -> Result:
    y = _HALF_ROOT_PI * x * (1 + math.pi / 12 * x * x)
    for _ in range(steps):
        y = y - (ops.erf(y) - x) * _HALF_ROOT_PI * ops.exp(y * y)
    return y


def _from_tail(ops: Operators, tail: Result, steps: int) -> Result:
    """Solves ``log(erfc(y)) = log(tail)``, which is nearly a parabola however small `tail` is."""
    target = ops.log(tail)
    spread = target + ops.log(2 - tail)
    middle = 2 / (math.pi * _WINITZKI) + spread / 2
    y = ops.sqrt(ops.sqrt(middle * middle - spread / _WINITZKI) - middle)
    for _ in range(steps):
        reached = ops.log(ops.erfc(y))
        step = (reached - target) * _HALF_ROOT_PI * ops.exp(y * y + reached)
        y = ops.where(ops.isfinite(step), y + step, y)
    return ops.where(tail == 0, math.inf, y)
