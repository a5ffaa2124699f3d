"""Python numbers beside tensors: at the limits of each dtype, beyond 64 bits, and symbolic."""

import pytest
import torch
import torch.nn.functional as F
from agreement import EXACTLY, assert_agrees, assert_fused, assert_refused, noise, table

import frit
from frit.pytorch import backend

INTEGERS = [torch.uint8, torch.int8, torch.int32, torch.int64]


def limits(dtype):
    info = torch.iinfo(dtype)
    return torch.tensor([info.min, info.min + 1, 0, 5, info.max - 1, info.max], dtype=dtype)


@pytest.mark.parametrize("dtype", INTEGERS[:-1], ids=str)
def test_a_bound_beyond_the_dtype_clamps_nothing(dtype):
    low, high = torch.iinfo(dtype).min - 1, torch.iinfo(dtype).max + 1

    def fn(x):
        return x.clamp(0, high), x.clamp(low, 5), x.clamp_min(low), x.clamp_max(high + 1000)

    assert_fused(fn, lambda: (limits(dtype),))


def test_a_symbolic_bound_may_pass_the_dtype_in_a_later_call():
    calls = [lambda n=n: (limits(torch.uint8), n) for n in (7, 255, 256, 1000, 9)]
    assert_fused(lambda x, n: (x.clamp(1, n), F.hardtanh(x, 1, n)), *calls, dynamic=True)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_an_integer_operand_wraps_as_in_eager(dtype):
    def fn(x):
        numbers = 300, -129, 2**32 + 5, 2**63 + 3, 0x9E3779B97F4A7C15
        return [(x + n, x * n, x ^ n, x // n, x % n, x > n, x == n) for n in numbers]

    assert_fused(fn, lambda: (limits(dtype)[1:],))


def test_an_unsigned_64_bit_number_beside_floats():
    assert_fused(lambda x: (x * 2**63, x * 1e19 < 2**63 + 5), lambda: (noise(9),))


def test_a_real_tensor_is_compared_with_a_complex_number():
    assert_fused(lambda x: (x.round() == 2 + 0j, x.round() == 2 + 1j), lambda: (noise(40),))


@pytest.mark.filterwarnings("ignore:.*Complex.* experimental")
def test_pytorch_compares_a_half_with_a_complex_number():
    work = assert_agrees(lambda x: x.round() == 2 + 0j, lambda: (noise(40).half(),))
    assert work.left_to_pytorch == ["eq"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_rounding_to_more_decimals_than_a_float_has(dtype):
    def fn(x):
        return [x.round(decimals=n) for n in (30, 40, 308, 400, -40, -400)]

    assert_fused(fn, lambda: (noise(9, dtype=dtype),))


@table(
    {
        "a remainder": lambda x, n: x * (n * 6364136223846793005 % 1000),
        "a power of an extent": lambda x, n: x + x.size(0) ** 20 // 3 % 7,
        "a shift": lambda x, n: x.roll(n * n * n % 5),
        "an operand": lambda x, n: x * (n * 2**40),
    }
)
def test_symbolic_integers_do_not_wrap(case):
    calls = [lambda n=n: (noise(n % 17 + 2), n) for n in (1, 3, 11, 2**23 + 1, 2)]
    assert_agrees(case, *calls, dynamic=True)


def test_ordinary_arithmetic_on_extents_stays_fused_within_marked_bounds():
    x = noise(6, 8)
    torch._dynamo.mark_dynamic(x, 0, min=2, max=1 << 40)
    torch._dynamo.mark_dynamic(x, 1, min=2)

    def fn(x):
        return x.flatten()[: x.numel() // 2], x.long().clamp(max=x.size(1)), x.half() / x.size(0)

    assert_fused(fn, lambda: (x,), dynamic=None)
    work = assert_agrees(lambda x: x.half().clamp(max=x.size(1)), lambda: (x,), dynamic=None)
    assert work.left_to_pytorch == ["clamp"]


@table(
    {
        "a fill": lambda x, n: x.half().masked_fill(x > 0, n * 30000),
        "a byte": lambda x, n: torch.full_like(x, n * 100, dtype=torch.uint8),
        "an exponent": lambda x, n: x.long() ** (2 - n),
    }
)
def test_a_symbolic_number_is_refused_from_the_call_in_which_it_does_not_fit(case):
    compiled = torch.compile(case, backend=backend, dynamic=True, fullgraph=True)
    x = noise(5)
    torch.testing.assert_close(compiled(x, 2), case(x, 2), **EXACTLY)
    assert_refused(case, lambda: (x, 3), compiled=compiled)
    torch.testing.assert_close(compiled(x, 2), case(x, 2), **EXACTLY)


def test_the_norm_of_one_element_is_its_magnitude():
    def fn(x):
        return [torch.linalg.vector_norm(x, order, -1) for order in (2, 3, -2, 0)]

    assert_fused(fn, lambda: (torch.tensor([[1e20], [-1e-30], [0.0]]),), **EXACTLY)


@table(
    {
        "a number": lambda x: torch.empty_like(x).bernoulli_(1e-12),
        "a tensor": lambda x: torch.bernoulli(x + 1e-12),
        "dropout": lambda x: F.dropout(x + 1, 1 - 1e-12),
    }
)
def test_a_rare_outcome_is_rarer_than_a_float32_can_tell(case):
    """A uniform float32 is 0 once in 2**24 draws, and so about eight times here."""
    torch.manual_seed(0)
    zeros = torch.zeros(()).expand(1 << 27)
    assert torch.compile(lambda x: case(x).any(), backend=backend)(zeros).item() is False


def test_explain_passes_keywords_on():
    report = frit.explain(lambda x, *, scale: x * scale, noise(4), scale=noise(4))
    assert {tensor.label for tensor in report.tensors} >= {"x", "scale"}


def test_hardtanh_truncates_its_bounds_for_integers():
    def fn(x):
        return torch.nn.functional.hardtanh(x, -2.5, 0.5)

    assert_fused(fn, lambda: (noise(9, dtype=torch.int32),))


def test_an_exponent_that_is_nearly_whole_is_not_taken_as_whole():
    assert_agrees(lambda x: (x**1e-50, x ** (2 + 1e-9)), lambda: (torch.tensor([-2.0, 0, 3]),))
