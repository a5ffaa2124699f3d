"""Arithmetic, mathematical functions, comparisons and operators on bits."""

import math
import sys
from typing import Any

import numpy as np
import torch
from torch import fx
from torch._inductor import inductor_prims

from frit.graph.builder import GraphBuilder
from frit.graph.dtypes import DataType
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.elementwise import (
    Formula,
    Operand,
    arithmetic,
    lower_arithmetic,
    lower_exact,
)
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import example, is_inexact, widened
from frit.pytorch.schemas import aten


def _call(name: str) -> Formula:
    return lambda ops, *operands: getattr(ops, name)(*operands)


def _namesakes(names: str) -> dict[Any, Formula]:
    """Operators that have the same name and meaning in ATen and in Frit."""
    return {getattr(aten, name): _call(name) for name in names.split()}


def _scaled(x: Operand, factor: Operand) -> Operand:
    return x if isinstance(factor, (int, float)) and factor == 1 else x * factor


def _div(ops: GraphBuilder, x: Operand, y: Operand, rounding_mode: str | None = None) -> Operand:
    if rounding_mode == "floor":
        return ops.floor_divide(x, y)
    quotient = ops.div(x, y)
    return ops.trunc(quotient) if rounding_mode == "trunc" else quotient


@lowers(Kind.ARITHMETIC, aten.abs)
def _abs(b: Builder, x: Value) -> Value:
    """Unlike the others, it cannot convert its operand to the result's dtype, which is real."""
    return b.computed(b.ops.abs(b.widen(x)))


def _clamp_in_dtype(b: Builder, x: Value, low: Any = None, high: Any = None) -> Any:
    """Clamps the bounds to the range of an integer dtype first, so that they do not wrap."""
    if not b.result.is_floating_point() and b.result.dtype != torch.bool:
        limits = torch.iinfo(b.result.dtype)
        if isinstance(low, (int, torch.SymInt)):
            low = torch.sym_max(low, limits.min)
        if isinstance(high, (int, torch.SymInt)):
            high = torch.sym_min(high, limits.max)
    return arithmetic(GraphBuilder.clamp, b, x, low, high)


lowers(Kind.ARITHMETIC, aten.clamp, aten.clamp_min)(_clamp_in_dtype)
lowers(Kind.ARITHMETIC, aten.clamp_max)(lambda b, x, high: _clamp_in_dtype(b, x, None, high))


@lowers(Kind.ARITHMETIC, aten.hardtanh)
def _hardtanh(b: Builder, x: Value, low: Any = -1, high: Any = 1) -> Any:
    """Unlike `clamp` it keeps an integer dtype, and truncates its bounds."""
    if not b.result.is_floating_point():
        low, high = (int(n) if isinstance(n, float) else n for n in (low, high))
    return _clamp_in_dtype(b, x, low, high)


def _logaddexp(ops: GraphBuilder, x: Operand, y: Operand, base_2: bool = False) -> Operand:
    exp, scale = (ops.exp2, math.log2(math.e)) if base_2 else (ops.exp, 1)
    total = ops.maximum(x, y) + _scaled(ops.log1p(exp(-abs(x - y))), scale)
    return ops.where(ops.isinf(x) & ops.eq(x, y), x, total)


def _hypot(ops: GraphBuilder, x: Operand, y: Operand) -> Operand:
    """Scaled, so that no square overflows. An infinity wins even over NaN."""
    long, short = ops.maximum(abs(x), abs(y)), ops.minimum(abs(x), abs(y))
    ratio = ops.where(short == 0, 0.0, short / long)
    return ops.where(ops.isinf(x) | ops.isinf(y), math.inf, long * ops.sqrt(1 + ratio * ratio))


def _lcm(ops: GraphBuilder, x: Operand, y: Operand) -> Operand:
    divisor = ops.gcd(x, y)
    return abs(ops.div(x, ops.where(divisor == 0, 1, divisor)) * y)


def _nextafter(ops: GraphBuilder, x: Operand, y: Operand) -> Operand:
    """Frit's would take a half only to the next float32, so this steps its bits."""
    dtype = x.dtype()
    if dtype not in (DataType.Half, DataType.BFloat16):
        return ops.nextafter(x, y)
    step = ops.cast(ops.where(ops.eq(x < y, x > 0), 1, -1), DataType.Int16)
    bits = ops.where(
        x == 0,
        ops.bitcast(y, DataType.Int16) & -(1 << 15) | 1,
        ops.bitcast(x, DataType.Int16) + step,
    )
    moved = ops.where(ops.isnan(x), x, ops.bitcast(bits, dtype))
    return ops.where(ops.eq(x, y) | ops.isnan(y), y, moved)


def _why_pytorch_raises_to_power(node: fx.Node) -> str | None:
    """A negative base has a sign, or is NaN, by whether the exponent is odd, even or neither."""
    exponent = node.args[1]
    dtype = widened(example(node).dtype)
    if not isinstance(exponent, (int, float)) or dtype != torch.float32 or abs(exponent) > 2**64:
        return None
    rounded = float(np.float32(exponent))
    is_changed = rounded.is_integer() and rounded % 2 != exponent % 2
    return "float32 cannot tell its exponent from an even or an odd number" if is_changed else None


def _may_have_negative_exponent(node: fx.Node) -> bool:
    return (
        isinstance(node.args[1], fx.Node)
        and node.target is aten.pow.Tensor_Scalar
        and not is_inexact(example(node).dtype)
    )


def _entropy(ops: GraphBuilder, x: Operand) -> Operand:
    return ops.where(x < 0, -math.inf, ops.where(x == 0, 0.0, -x * ops.log(x)))


def _times_log(ops: GraphBuilder, x: Operand, y: Operand, log: Operand) -> Operand:
    return ops.where(ops.eq(x, 0) & ops.eq(y, y), 0.0, x * log)


def _round(ops: GraphBuilder, x: Operand, decimals: float = 0) -> Operand:
    if decimals == 0:
        return ops.round(x)
    power = math.inf if abs(decimals) > sys.float_info.max_10_exp else 10.0 ** abs(decimals)
    scale = ops.cast(power, x.dtype())
    return ops.round(x * scale) / scale if decimals > 0 else ops.round(x / scale) * scale


lower_arithmetic(
    {
        **_namesakes("neg sign ceil floor trunc frac reciprocal sqrt rsqrt"),
        **_namesakes("exp exp2 expm1 log log2 log10 log1p erf erfc erfinv lgamma"),
        **_namesakes("sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"),
        **_namesakes("mul minimum maximum gcd lerp"),
        aten.add: lambda ops, x, y, alpha=1: x + _scaled(y, alpha),
        aten.sub: lambda ops, x, y, alpha=1: x - _scaled(y, alpha),
        aten.rsub: lambda ops, x, y, alpha=1: y - _scaled(x, alpha),
        aten.true_divide: _div,
        aten.sgn: _call("sign"),
        aten.round: _round,
        aten.addcmul: lambda ops, x, y, z, value=1: x + _scaled(y, value) * z,
        aten.addcdiv: lambda ops, x, y, z, value=1: x + _scaled(y, value) / z,
        # Dynamo writes this where the factor of `add_` or `addcmul_` is a tensor.
        inductor_prims.fma: lambda ops, x, y, z: x * y + z,
        aten.fmax: lambda ops, x, y: ops.where(ops.isnan(y) | (x > y), x, y),
        aten.fmin: lambda ops, x, y: ops.where(ops.isnan(y) | (x < y), x, y),
        aten.copysign: lambda ops, x, y: ops.where(ops.signbit(y), -abs(x), abs(x)),
        aten.logaddexp: _logaddexp,
        aten.logaddexp2: lambda ops, x, y: _logaddexp(ops, x, y, base_2=True),
        aten.hypot: _hypot,
        aten.lcm: _lcm,
        aten.sinc: lambda ops, x: ops.where(x == 0, 1.0, ops.sin(math.pi * x) / (math.pi * x)),
        aten.special_entr: _entropy,
        aten.xlogy: lambda ops, x, y: _times_log(ops, x, y, ops.log(y)),
        aten.special_xlog1py: lambda ops, x, y: _times_log(ops, x, y, ops.log1p(y)),
        aten.deg2rad: lambda ops, x: x * (math.pi / 180),
        aten.rad2deg: lambda ops, x: x * (180 / math.pi),
    }
)

lower_arithmetic(
    _namesakes("pow"), declines=_why_pytorch_raises_to_power, may_raise=_may_have_negative_exponent
)


def _divides_integers(node: fx.Node) -> bool:
    return not is_inexact(example(node).dtype)


def _remainder(name: str) -> Formula:
    return lambda ops, x, y: ops.cast(getattr(ops, name)(x, y), x.dtype())


lower_arithmetic({**_namesakes("floor_divide"), aten.div: _div}, may_raise=_divides_integers)

# A remainder magnifies any difference in the rounding of its operands.
lower_exact(
    {aten.fmod: _remainder("fmod"), aten.remainder: _remainder("remainder")},
    may_raise=_divides_integers,
)

lower_exact(
    {
        **_namesakes("eq ne lt le gt ge isnan isinf isneginf isposinf signbit"),
        aten.nextafter: _nextafter,
        aten.heaviside: lambda ops, x, y: ops.where(x == 0, y, ops.cast(x > 0, y.dtype())),
        **_namesakes("bitwise_not bitwise_and bitwise_or bitwise_xor"),
        **_namesakes("bitwise_left_shift bitwise_right_shift"),
        aten.__lshift__: _call("bitwise_left_shift"),
        aten.__rshift__: _call("bitwise_right_shift"),
    }
)

lower_exact(
    {**_namesakes("logical_not logical_and logical_or"), aten.logical_xor: _call("ne")}, torch.bool
)
