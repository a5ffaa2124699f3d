"""Each elementwise operator against PyTorch, and the dtypes that they give."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from backends import on_both
from fusions import run

import frit
from frit import DataType, _core

pytestmark = on_both

Function = Callable[..., Any]

SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan]
ORDINARY = [0.1, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 3.0, -7.25, 20.0, -20.0]
FLOATS = [*SPECIAL, *ORDINARY, 1e-20, 200.0, -200.0, 1e30, -1e30]
INTEGERS = [0, 1, -1, 2, 3, -3, 7, -8, 31, 100, -128, 127]

REAL = {
    name: getattr(torch, name)
    for name in (
        *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "reciprocal"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
        *("asinh", "acosh", "atanh", "erf", "erfc", "erfinv", "lgamma", "sigmoid"),
    )
}
UNARY = {
    **REAL,
    **{
        name: getattr(torch, name)
        for name in (
            *("neg", "abs", "sign", "ceil", "floor", "trunc", "round", "relu", "real"),
            *("isnan", "isinf", "isposinf", "isneginf", "isfinite", "isreal", "signbit"),
            "logical_not",
        )
    },
    "set": torch.clone,
    "frac": lambda x: x - x.trunc(),
}
BINARY = {
    **{
        name: getattr(torch, name)
        for name in (
            *("add", "sub", "mul", "minimum", "maximum", "atan2", "clamp_min", "clamp_max"),
            *("eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or", "logical_xor"),
        )
    },
    "truediv": torch.true_divide,
}
DIVISIONS = {
    "div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "mod": torch.fmod,
    "fmod": torch.fmod,
    "remainder": torch.remainder,
    "floor_divide": torch.floor_divide,
}
BITWISE = {
    name: getattr(torch, name)
    for name in (
        *("bitwise_and", "bitwise_or", "bitwise_xor", "gcd"),
        *("bitwise_left_shift", "bitwise_right_shift"),
    )
}
ACTIVATIONS = {"silu": F.silu, "gelu": F.gelu, "gelu_tanh": lambda x: F.gelu(x, approximate="tanh")}
TERNARY = {
    "add_alpha": lambda a, b, alpha: a + alpha * b,
    "sub_alpha": lambda a, b, alpha: a - alpha * b,
    "lerp": torch.lerp,
    "clamp": torch.clamp,
    "threshold": lambda x, limit, value: torch.where(x <= limit, value, x),
}
TESTED_ALONE = {
    "erfcinv",
    "pow",
    "nextafter",
    "addcmul",
    "where",
    "bitwise_not",
    "logical_right_shift",
}


def samples(dtype: torch.dtype) -> torch.Tensor:
    return torch.tensor(FLOATS if dtype.is_floating_point else INTEGERS).to(dtype)


def check(name: str, reference: Function, *inputs: torch.Tensor) -> None:
    got = run(lambda ops, *values: getattr(ops, name)(*values), *inputs)
    torch.testing.assert_close(got, reference(*inputs), equal_nan=True)


def test_every_operator_has_a_test() -> None:
    tested = {*UNARY, *BINARY, *DIVISIONS, *BITWISE, *ACTIVATIONS, *TERNARY, *TESTED_ALONE}
    tested_with_complex_numbers = {"angle", "complex", "conj", "imag"}
    assert tested | tested_with_complex_numbers == {
        name for name, _ in _core.elementwise_operators()
    }


def test_the_cpp_header_declares_every_operator() -> None:
    header = (Path(__file__).parents[3] / "include/frit/elementwise.h").read_text()
    declared = re.findall(r'(\w+)\{"\1"\}', header)
    assert sorted(declared) == sorted(name for name, _ in _core.elementwise_operators())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int32], ids=str)
@pytest.mark.parametrize("name", UNARY)
def test_unary(name: str, dtype: torch.dtype) -> None:
    check(name, UNARY[name], samples(dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int8, torch.uint8], ids=str)
@pytest.mark.parametrize("name", BINARY)
def test_binary(name: str, dtype: torch.dtype) -> None:
    check(name, BINARY[name], samples(dtype)[:, None], samples(dtype))


@pytest.mark.parametrize("name", ["add", "mul", "minimum", "maximum", "lt", "eq"])
def test_arithmetic_on_bools(name: str) -> None:
    flags = torch.tensor([False, True])
    check(name, BINARY[name], flags[:, None], flags)


@pytest.mark.parametrize("dtype", [torch.float64, torch.int64, torch.uint8], ids=str)
@pytest.mark.parametrize("name", DIVISIONS)
def test_division(name: str, dtype: torch.dtype) -> None:
    values = samples(dtype)
    check(name, DIVISIONS[name], values[:, None], values[(values != 0) | dtype.is_floating_point])


def test_floor_divide_keeps_the_sign_of_a_zero_quotient() -> None:
    a, b = torch.tensor([0.0, -0.0, 1.0, -1.0]), torch.tensor([-2.0, -2.0, 2.0, -2.0])
    assert run(lambda ops, a, b: a // b, a, b).signbit().tolist() == [True, False, False, False]


@pytest.mark.parametrize("name", BITWISE)
def test_bitwise(name: str) -> None:
    check(name, BITWISE[name], samples(torch.int32)[:, None], samples(torch.int32))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int16], ids=str)
def test_bitwise_not(dtype: torch.dtype) -> None:
    check("bitwise_not", torch.bitwise_not, samples(dtype))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32, torch.int64], ids=str)
def test_logical_right_shift_brings_in_zeros(dtype: torch.dtype) -> None:
    width = 8 * dtype.itemsize
    values, counts = samples(dtype), [0, 1, width - 1, width]
    got = run(
        lambda ops, x, n: ops.logical_right_shift(x, n),
        values[:, None],
        torch.tensor(counts, dtype=dtype),
    )
    assert [[x % 2**width for x in row] for row in got.tolist()] == [
        [x % 2**width >> n for n in counts] for x in values.tolist()
    ]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name: str, dtype: torch.dtype) -> None:
    check(name, lambda x: ACTIVATIONS[name](x.double()).to(dtype), samples(dtype))


def test_gelu_takes_pytorchs_keyword() -> None:
    x = torch.linspace(-4, 4, 33)
    got = run(lambda ops, x: ops.gelu(x, approximate="tanh"), x)
    torch.testing.assert_close(got, F.gelu(x, approximate="tanh"))


@pytest.mark.parametrize("name", TERNARY)
def test_ternary(name: str) -> None:
    x = torch.tensor([*ORDINARY, math.nan], dtype=torch.float64)
    check(name, TERNARY[name], x[:, None, None], x[:, None], x)


def test_addcmul() -> None:
    a, b, c = torch.linspace(-3, 3, 24).reshape(3, 8)
    got = run(lambda ops, *values: ops.addcmul(*values), a, b, c, 0.3)
    torch.testing.assert_close(got, torch.addcmul(a, b, c, value=0.3))


def test_where() -> None:
    x = samples(torch.float16)
    check("where", torch.where, x[:, None] > 0, x, -x[:, None])


def test_nextafter() -> None:
    x = samples(torch.float32)
    got = run(lambda ops, a, b: ops.nextafter(a, b), x[:, None], x)
    torch.testing.assert_close(got, torch.nextafter(x[:, None], x), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 0.5, -0.5, -1, -2, 2.5])
def test_pow_by_a_constant(exponent: float) -> None:
    x = samples(torch.float32)
    torch.testing.assert_close(run(lambda ops, x: x**exponent, x), x**exponent, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
def test_pow_by_a_tensor(dtype: torch.dtype) -> None:
    check("pow", torch.pow, samples(dtype)[:, None], samples(dtype))


@pytest.mark.parametrize(("low", "high"), [(-1, 2.5), (None, 0), (0, None)])
def test_clamp_takes_either_bound(low: float | None, high: float | None) -> None:
    x = samples(torch.float16)
    got = run(lambda ops, x: ops.clamp(x, low, high), x)
    torch.testing.assert_close(got, x.clamp(low, high), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int64], ids=str)
@pytest.mark.parametrize("bound", [300, math.inf])
def test_a_bound_beyond_the_dtype_clamps_nothing(dtype: torch.dtype, bound: float) -> None:
    x = samples(dtype)
    assert torch.equal(run(lambda ops, x: ops.clamp(x, -bound, bound), x), x)


def test_a_product_is_rounded_before_it_is_added() -> None:
    x = torch.full([64], 1 + 2**-12)
    assert run(lambda ops, x, y: x * x - y, x, x * x).count_nonzero() == 0


@pytest.mark.parametrize("name", _core.DType.__members__)
def test_cast(name: str) -> None:
    x = torch.tensor([0.0, 0.4, 1.5, 99.99, 127.0])
    got = run(lambda ops, x: ops.cast(x, DataType(name)), x)
    torch.testing.assert_close(got, x.to(getattr(torch, name)), rtol=0, atol=0)


def test_bitcast() -> None:
    x = samples(torch.bfloat16)
    assert torch.equal(run(lambda ops, x: ops.bitcast(x, DataType.Int16), x), x.view(torch.int16))


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: (a + b) * 2 - (3 - a) + 2 * abs(-b) + (+a),
        lambda a, b: a // b + 7 // b + a**2 + 2 ** abs(b),
        lambda a, b: (a & b) | (5 ^ ~a) | (a << 2) | (b >> 1) | (1 << abs(b)),
        lambda a, b: (a < b) ^ (a >= 1) ^ (2 > a) ^ (a == b) ^ (b != 3) ^ (a <= b),  # noqa: SIM300
    ],
)
def test_pythons_operators(formula: Function) -> None:
    a, b = torch.arange(-4, 5)[:, None], torch.tensor([-3, -1, 2, 3])
    assert torch.equal(run(lambda ops, a, b: formula(a, b), a, b), formula(a, b))


def test_a_half_is_compared_with_a_number_rounded_to_its_dtype() -> None:
    x = torch.tensor([0.1, 0.2], dtype=torch.float16)
    assert run(lambda ops, x: x == 0.1, x).tolist() == [True, False]


Half, BFloat16, Float, Double = DataType.Half, DataType.BFloat16, DataType.Float, DataType.Double
Bool, Int32, Int = DataType.Bool, DataType.Int32, DataType.Int


@pytest.mark.parametrize(
    ("name", "operands", "result"),
    [
        ("add", [Half, Half], Float),
        ("neg", [BFloat16], Float),
        ("add", [DataType.UInt8, DataType.Int8], DataType.Int16),
        ("add", [Int, Half], Float),
        ("add", [Float, 2.0], Float),
        ("add", [Int32, 2], Int32),
        ("add", [Int32, 2.0], Double),
        ("add", [Bool, 2], Int),
        ("add", [Float, (Double,)], Float),
        ("add", [Int, (Double,)], Double),
        ("add", [(Float,), 2.0], Float),
        ("add", [(Float,), (Double,)], Double),
        ("div", [Int32, Int], Int),
        ("truediv", [Int, Int], Float),
        ("truediv", [1, 3], Double),
        ("sin", [Bool], Float),
        ("abs", [Half], Half),
        ("silu", [BFloat16], BFloat16),
        ("silu", [Int], Float),
        ("clamp", [Int32, 0.0, 2.0], Int32),
        ("where", [Bool, Half, 1.0], Half),
        ("where", [Bool, Half, BFloat16], Float),
        ("where", [Bool, 1.0, 0.0], Double),
        ("lt", [Half, Int], Bool),
    ],
    ids=str,
)
def test_promotion(name: str, operands: list[object], result: DataType) -> None:
    """A dtype stands for a vector, and one in a tuple for a tensor without axes."""
    fd = frit.FusionDefinition()

    def define(operand: object) -> object:
        if isinstance(operand, tuple):
            return fd.define_tensor([], dtype=operand[0])
        return fd.define_tensor([-1], dtype=operand) if isinstance(operand, DataType) else operand

    assert getattr(fd.ops, name)(*map(define, operands)).dtype() is result


def test_scalars_alone_give_a_scalar() -> None:
    fd = frit.FusionDefinition()
    assert isinstance(fd.ops.add(fd.define_scalar(), 1), frit.Scalar)
    assert isinstance(fd.ops.add(fd.define_scalar(), fd.define_tensor([])), frit.Tensor)
