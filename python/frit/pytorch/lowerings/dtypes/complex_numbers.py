"""The operators that take complex numbers apart, or put them together.

A `Value` holds a tensor's logical values, so a lazy conjugate is plain arithmetic here.
"""

from dataclasses import replace

from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.schemas import aten


@lowers(Kind.VIEW, aten.view_as_real.default)
def _view_as_real(b: Builder, z: Value) -> Value:
    return b.computed(b.ops.view_as_real(z.tensor))


@lowers(Kind.VIEW, aten.view_as_complex.default)
def _view_as_complex(b: Builder, pairs: Value) -> Value:
    return b.computed(b.ops.view_as_complex(pairs.tensor))


@lowers(Kind.VIEW, aten._conj.default)
@lowers(Kind.ARITHMETIC, aten.conj_physical.default, aten._conj_physical.default)
def _conj(b: Builder, z: Value | complex) -> Value:
    # Autograd conjugates the number in `x * 2j` as if it were a tensor.
    if not isinstance(z, Value):
        return b.full([], z.conjugate(), b.result.dtype)
    return replace(z, tensor=b.ops.conj(z.tensor))


@lowers(Kind.VIEW, aten._neg_view.default)
def _negated_view(b: Builder, x: Value) -> Value:
    return b.computed(b.ops.neg(b.widen(x)))


@lowers(Kind.EXACT, aten.angle)
def _angle(b: Builder, x: Value) -> Value:
    return b.computed(b.ops.angle(b.rounded(x).tensor))


@lowers(Kind.ARITHMETIC, aten.complex.default)
def _from_parts(b: Builder, re: Value, im: Value) -> Value:
    return b.computed(b.ops.complex(b.broadcastable(re).tensor, b.broadcastable(im).tensor))


@lowers(Kind.ARITHMETIC, aten.polar.default)
def _polar(b: Builder, modulus: Value, angle: Value) -> Value:
    r, theta = b.broadcastable(modulus).tensor, b.broadcastable(angle).tensor
    return b.computed(b.ops.complex(r * b.ops.cos(theta), r * b.ops.sin(theta)))
