"""Each table is compiled as one function, since tracing costs far more than an operator."""

import math

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, noise, static_and_dynamic, table
from backends import on_both

pytestmark = on_both

SPECIAL = [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, 3, -3, 30, -30, math.inf, -math.inf, math.nan]
FLOATS = [torch.float32, torch.float64, torch.bfloat16, torch.float16]
INTEGERS = [torch.int64, torch.int32, torch.int8, torch.uint8]


def from_torch(names):
    return {name: getattr(torch, name) for name in names.split()}


def all_of(functions):
    return lambda *args: {name: fn(*args) for name, fn in functions.items()}


def values(dtype, seed=0):
    x = noise(64, dtype=dtype, seed=seed)
    return torch.cat([x, torch.tensor(SPECIAL, dtype=dtype)]) if dtype.is_floating_point else x


UNARY = {
    **from_torch("abs neg sign sgn ceil floor trunc round reciprocal sqrt rsqrt square"),
    **from_torch("exp exp2 expm1 log log2 log10 log1p erf erfc lgamma sigmoid relu"),
    **from_torch("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh deg2rad rad2deg"),
    **from_torch("isnan isinf isposinf isneginf isfinite signbit logical_not nan_to_num"),
    **{f"pow {n}": lambda x, n=n: x**n for n in (0, 1, 2, 3, 4, -1.0, -2.0, 1.75)},
    # Of negative zero and infinity, eager takes the roots differently for each dtype.
    "roots": lambda x: (x.abs() ** 0.5, x.abs() ** -0.5),
    "power of a number": lambda x: 2.0**x,
    "number minus": lambda x: 3 - x,
    "add a float": lambda x: x + 0.5,
    "divide by a number": lambda x: x / 3,
    "floor divide by a number": lambda x: x // 4,
    "remainder of a number": lambda x: x % 4,
    "clamp": lambda x: x.clamp(1, 2),
    "clamp to floats": lambda x: x.clamp(max=1.5),
    "clamp with crossed bounds": lambda x: x.clamp(2, 1),
    "equal to a float": lambda x: x == 2.5,
    "below a negative number": lambda x: x < -1,
    "where with numbers": lambda x: torch.where(x > 1, 1.5, 2),
    "masked_fill": lambda x: x.masked_fill(x > 1, 7),
}

BINARY = {
    **from_torch("add sub mul div atan2 minimum maximum fmin fmax copysign xlogy"),
    **from_torch("eq ne lt le gt ge logical_and logical_or logical_xor clamp_min clamp_max"),
    "add with alpha": lambda x, y: torch.add(x, y, alpha=2),
    "sub with alpha": lambda x, y: torch.sub(x, y, alpha=2),
    "addcmul": lambda x, y: torch.addcmul(x, x, y, value=2),
    "where": lambda x, y: torch.where(x > y, x, y),
}

DIVISIONS = {
    **from_torch("floor_divide remainder fmod"),
    "floor": lambda x, y: torch.div(x, y, rounding_mode="floor"),
    "trunc": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
}

FLOAT_ONLY = {
    **from_torch("pow logaddexp logaddexp2 hypot nextafter heaviside"),
    "of one tensor": lambda x, y: (x.erfinv(), x.sinc(), torch.special.entr(x)),
    "xlog1py": torch.special.xlog1py,
    "frac": lambda x, y: x.frac(),
    "round to decimals": lambda x, y: x.round(decimals=1) + y.round(decimals=-1),
    "lerp": lambda x, y: torch.lerp(x, y, 0.75),
    "lerp by a tensor": lambda x, y: torch.lerp(x, y, y.sigmoid()),
    "addcdiv": lambda x, y: torch.addcdiv(x, x, y, value=0.5),
}

BITS = {
    **from_torch("bitwise_and bitwise_or bitwise_xor add mul minimum maximum eq lt"),
    "not": lambda x, y: ~x,
    "with a number": lambda x, y: (x & True) | (y * True),
}

ACTIVATIONS = {
    **{
        name: getattr(F, name)
        for name in [
            *("relu", "relu6", "leaky_relu", "elu", "celu", "selu", "gelu", "silu", "mish"),
            *("sigmoid", "tanh", "logsigmoid", "softplus", "softsign", "softshrink"),
            *("hardshrink", "hardsigmoid", "hardswish", "hardtanh", "tanhshrink"),
        ]
    },
    "gelu tanh": lambda x: F.gelu(x, approximate="tanh"),
    "elu in place": lambda x: F.elu(x * 2, 0.5, inplace=True),
    "softplus with a threshold": lambda x: F.softplus(x, 2, 1),
    "threshold": lambda x: F.threshold(x, 0.5, -2),
    "prelu": lambda x: F.prelu(x, x.new_full([1], 0.25)),
    "logit": lambda x: torch.logit(x / 8),
    "logit with a margin": lambda x: torch.logit(x / 8, 0.125),
    "glu": lambda x: F.glu(x[:64]),
}


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS], ids=str)
def test_operators_on_one_tensor(dtype):
    assert_fused(all_of(UNARY), lambda: (values(dtype),))


@table(
    {
        "float32": (torch.float32, torch.float32),
        "bfloat16": (torch.bfloat16, torch.bfloat16),
        "int64": (torch.int64, torch.int64),
        "the two halves": (torch.float16, torch.bfloat16),
        "signed and unsigned": (torch.int8, torch.uint8),
        "integer and float": (torch.int64, torch.float32),
        "float32 and float64": (torch.float32, torch.float64),
    }
)
def test_operators_on_two_tensors_promote_and_broadcast(case):
    assert_fused(all_of(BINARY), lambda: (values(case[0])[:, None], values(case[1], seed=1)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.uint8], ids=str)
def test_a_tensor_without_axes_promotes_only_to_a_higher_category(dtype):
    assert_fused(all_of(BINARY), lambda: (values(dtype), torch.tensor(2.5, dtype=torch.float64)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.int8], ids=str)
def test_divisions_round_as_named(dtype):
    divisors = torch.tensor([-7, -2, -1, 1, 3, 5], dtype=dtype)
    assert_fused(all_of(DIVISIONS), lambda: (values(dtype)[:, None], divisors))


def test_permuted_operands_give_eagers_strides():
    def fn(x, y):
        functions = from_torch("copysign floor_divide logaddexp logical_and heaviside xlogy")
        return all_of(functions)(x, y), x // 2, y.div(2, rounding_mode="floor")

    assert_fused(fn, lambda: (noise(5, 1, 6).permute(2, 1, 0), noise(5, 6, seed=1).t()))


def test_a_range_of_integers_truncates_its_step():
    def fn(x):
        return [x + torch.arange(1, 1 + 4 * step, step, dtype=x.dtype) for step in (0.5, 1.5)]

    assert_fused(fn, lambda: (torch.arange(4),))


def test_operators_on_floats_alone():
    x, y = values(torch.float64), values(torch.float64, seed=1)
    assert_fused(all_of(FLOAT_ONLY), lambda: (x[:, None], y))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int16], ids=str)
def test_operators_on_bits(dtype):
    assert_fused(all_of(BITS), lambda: (values(dtype), values(dtype, seed=1)))


def test_shifts_and_integer_powers():
    def fn(x, n):
        return x << n, x >> n, torch.bitwise_left_shift(x, 2), x**n, torch.gcd(x, n), x.lcm(n)

    assert_fused(fn, lambda: (values(torch.int32)[:, None], torch.arange(5, dtype=torch.int32)))


@pytest.mark.parametrize("alpha", [-1, 0, 256])
def test_a_sum_of_bools_takes_its_factor_as_a_bool(alpha):
    flags = torch.tensor([False, True])
    assert_fused(lambda x, y: torch.add(x, y, alpha=alpha), lambda: (flags[:, None], flags.clone()))


def test_what_follows_isin_has_eagers_strides():
    def fn(x, members):
        return ~torch.isin(x, members)

    assert_agrees(fn, lambda: (noise(4, 9).round().T, torch.tensor([0.0, 1.0])))


def test_activations_at_special_values():
    assert_fused(all_of(ACTIVATIONS), lambda: (values(torch.float64),))


def test_gradients_of_activations():
    def fn(*inputs):
        return [activation(x) for activation, x in zip(ACTIVATIONS.values(), inputs, strict=True)]

    def inputs():
        finite = values(torch.float64)[:-3]
        return [finite.clone() for _ in ACTIVATIONS]

    assert_fused(fn, inputs, gradients=True, rtol=1e-6, atol=1e-6)


def test_every_cast():
    dtypes = [*FLOATS, *INTEGERS, torch.int16, torch.bool]

    def fn(*inputs):
        return [x.to(dtype) for x in inputs for dtype in dtypes]

    assert_fused(fn, lambda: [(noise(32).abs() * 5).to(dtype) for dtype in dtypes], rtol=0, atol=0)


@static_and_dynamic
def test_factories(dynamic):
    def fn(x):
        n, m = x.shape
        return (
            torch.arange(n) + torch.arange(3, 3 + 2 * n, 2),
            torch.arange(m, 0, -1, dtype=torch.int32),
            torch.arange(0.5, 4, 0.25),
            torch.full((m, n), 2.75, dtype=torch.int32),
            torch.full((2,), n),
            torch.eye(n, m),
            torch.zeros(n, 0),
            torch.ones(()),
            torch.ones_like(x.t(), dtype=torch.bool),
            torch.full_like(x, -math.inf),
            x.new_zeros(m) + x.new_ones(n, 1),
            torch.tensor([1.0, 2.0]) * 2,
        )

    assert_fused(fn, lambda: (noise(4, 6),), lambda: (noise(7, 3),), dynamic=dynamic)


@static_and_dynamic
def test_sizes_and_python_numbers_as_operands(dynamic):
    def fn(x, count, scale):
        n = x.shape[-1]
        return x * n**-0.5, x / n + count, x * scale, x.long() < n / 2, x.clamp(max=n), x > count

    assert_fused(fn, lambda: (noise(4, 6), 2, 0.5), lambda: (noise(5, 9), 3, 1.5), dynamic=dynamic)


@pytest.mark.parametrize("exponent", [2**32 + 5, 2.0**24 + 1, 2**32 + 4])
def test_a_large_exponent_keeps_its_parity(exponent):
    assert_agrees(lambda x: x**exponent, lambda: (torch.tensor([-1.0, -2.0, 1.0]),))


@pytest.mark.parametrize("name", ["elu", "hardshrink", "hardswish", "hardtanh", "softshrink"])
def test_an_activation_has_eagers_gradient_at_nan(name):
    def gradient(function):
        x = torch.full([64], torch.nan, requires_grad=True)
        return torch.autograd.grad(function(x), x, torch.ones(64))

    function = getattr(F, name)
    compiled = torch.compile(function, backend="frit", fullgraph=True)
    torch.testing.assert_close(gradient(compiled), gradient(function), equal_nan=True)
