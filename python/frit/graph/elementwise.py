"""The elementwise operators. A table in the extension defines their dtypes and semantics."""

# Each second overload is for the arguments that the first rejects, which types cannot express.
# mypy: disable-error-code="empty-body, overload-overlap"

from typing import Any, Literal, Protocol, TypeAlias, overload

from frit import _core
from frit.graph.dtypes import DataType
from frit.graph.primitives import Primitives, primitive
from frit.graph.values import Operand, Result, Scalar, ScalarLike, Tensor, Unary, Value
from frit.support.arguments import is_beyond_int64
from frit.support.errors import BadValueError

_Approximation: TypeAlias = Literal["none", "tanh"]


class Binary(Protocol):
    @overload
    def __call__(self, a: ScalarLike, b: ScalarLike, /) -> Scalar: ...
    @overload
    def __call__(self, a: Operand, b: Operand, /) -> Tensor: ...


class Ternary(Protocol):
    @overload
    def __call__(self, a: ScalarLike, b: ScalarLike, c: ScalarLike, /) -> Scalar: ...
    @overload
    def __call__(self, a: Operand, b: Operand, c: Operand, /) -> Tensor: ...


class Quaternary(Protocol):
    @overload
    def __call__(self, a: ScalarLike, b: ScalarLike, c: ScalarLike, d: ScalarLike, /) -> Scalar: ...
    @overload
    def __call__(self, a: Operand, b: Operand, c: Operand, d: Operand, /) -> Tensor: ...


class ElementwiseOperators(Primitives):
    """These take tensors, scalars and numbers, by position. Scalars alone give a scalar.

    Those that are only declared here are added below, and include/frit/elementwise.h defines them.
    """

    # Arithmetic, in which halves widen to Float.
    neg: Unary
    add: Binary
    sub: Binary
    mul: Binary
    pow: Binary
    nextafter: Binary
    minimum: Binary
    maximum: Binary
    div: Binary
    mod: Binary
    fmod: Binary
    floor_divide: Binary
    remainder: Binary
    add_alpha: Ternary
    sub_alpha: Ternary
    addcmul: Quaternary

    # Real functions.
    exp: Unary
    exp2: Unary
    expm1: Unary
    log: Unary
    log2: Unary
    log10: Unary
    log1p: Unary
    sin: Unary
    cos: Unary
    tan: Unary
    asin: Unary
    acos: Unary
    atan: Unary
    sinh: Unary
    cosh: Unary
    tanh: Unary
    asinh: Unary
    acosh: Unary
    atanh: Unary
    erf: Unary
    erfc: Unary
    erfinv: Unary
    erfcinv: Unary
    lgamma: Unary
    sigmoid: Unary
    sqrt: Unary
    rsqrt: Unary
    reciprocal: Unary
    truediv: Binary
    atan2: Binary
    lerp: Ternary

    # Halves stay halves.
    abs: Unary
    sign: Unary
    ceil: Unary
    floor: Unary
    trunc: Unary
    round: Unary
    frac: Unary
    relu: Unary
    silu: Unary
    gelu_tanh: Unary
    clamp_min: Binary
    clamp_max: Binary
    threshold: Ternary
    where: Ternary
    set: Unary

    # For complex numbers. All but `imag` take real ones too.
    real: Unary
    imag: Unary
    conj: Unary
    angle: Unary
    complex: Binary

    # These give Bool.
    eq: Binary
    ne: Binary
    lt: Binary
    le: Binary
    gt: Binary
    ge: Binary
    isnan: Unary
    isinf: Unary
    isposinf: Unary
    isneginf: Unary
    isfinite: Unary
    isreal: Unary
    signbit: Unary
    logical_not: Unary
    logical_and: Binary
    logical_or: Binary
    logical_xor: Binary

    # For integers.
    bitwise_not: Unary
    bitwise_and: Binary
    bitwise_or: Binary
    bitwise_xor: Binary
    bitwise_left_shift: Binary
    bitwise_right_shift: Binary
    logical_right_shift: Binary
    gcd: Binary

    @overload
    def cast(self, arg: Tensor, dtype: DataType) -> Tensor: ...
    @overload
    def cast(self, arg: ScalarLike, dtype: DataType) -> Scalar: ...
    @primitive
    def cast(self, arg: Operand, dtype: DataType) -> Result:
        """Floats round to nearest, or towards zero to become integers; integers wrap.

        A complex number that becomes a real one loses its imaginary part.
        """

    @overload
    def bitcast(self, arg: Tensor, dtype: DataType) -> Tensor: ...
    @overload
    def bitcast(self, arg: ScalarLike, dtype: DataType) -> Scalar: ...
    @primitive
    def bitcast(self, arg: Operand, dtype: DataType) -> Result:
        """The same bits, as another dtype. One of another width rescales the last axis."""

    @primitive
    def view_as_real(self, arg: Tensor) -> Tensor:
        """Adds a last axis of extent 2, for the real and the imaginary part."""

    @primitive
    def view_as_complex(self, arg: Tensor) -> Tensor:
        """Takes the last axis, of extent 2, as the real and the imaginary part."""

    @overload
    def clamp(
        self, arg: Tensor, min: Operand | None = None, max: Operand | None = None
    ) -> Tensor: ...
    @overload
    def clamp(
        self, arg: ScalarLike, min: ScalarLike | None = None, max: ScalarLike | None = None
    ) -> Scalar: ...
    def clamp(self, arg: Operand, min: Operand | None = None, max: Operand | None = None) -> Result:
        """The bounds must fit the dtype of `arg`, unless they are too wide to bound it."""
        if min is None:
            return self._apply("set", arg) if max is None else self._apply("clamp_max", arg, max)
        if max is None:
            return self._apply("clamp_min", arg, min)
        return self._apply("clamp", arg, min, max)

    @overload
    def gelu(self, arg: Tensor, approximate: _Approximation = "none") -> Tensor: ...
    @overload
    def gelu(self, arg: ScalarLike, approximate: _Approximation = "none") -> Scalar: ...
    def gelu(self, arg: Operand, approximate: _Approximation = "none") -> Result:
        if approximate not in ("none", "tanh"):
            raise BadValueError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}")
        return self._apply("gelu" if approximate == "none" else "gelu_tanh", arg)

    def _apply(self, operator: str, *operands: Any) -> Result:
        handles = [
            x._handle
            if isinstance(x, Value) and x._ops is self
            else self._large_constant(x)
            if is_beyond_int64(x) and any(map(_is_uint64, operands))
            else self._operand(x, operator, f"operand {k}")
            for k, x in enumerate(operands)
        ]
        return self._wrap(self._add_elementwise(operator, handles))

    def _add_elementwise(self, operator: str, operands: list[_core.Value]) -> _core.Value:
        return _core.apply(operator, operands)


def _is_uint64(x: object) -> bool:
    return isinstance(x, Value) and x.dtype() is DataType.UInt64


def _add_method(name: str, arity: int) -> None:
    def method(self: ElementwiseOperators, *operands: Operand) -> Result:
        return self._apply(name, *operands)

    method.__name__ = name
    method.__qualname__ = f"Operators.{name}"
    method.__doc__ = f"{name}({', '.join('abcd'[:arity])}), elementwise."
    setattr(ElementwiseOperators, name, method)


for _name, _arity in _core.elementwise_operators():
    if not hasattr(ElementwiseOperators, _name):
        _add_method(_name, _arity)
