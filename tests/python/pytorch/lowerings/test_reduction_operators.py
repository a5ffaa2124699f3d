import math

import pytest
import torch
from agreement import assert_fused, noise, table
from backends import on_both
from torch.linalg import vector_norm

from frit.pytorch import backend

pytestmark = on_both

F64 = torch.float64
ORDERS = (2, 1, 0, 3, -1.5, math.inf, -math.inf)

# Each takes [a, b, c].
CASES = {
    "sums": lambda x: (x.sum(), x.sum(1), x.sum((0, -1), keepdim=True), x.sum([], dtype=F64)),
    "means": lambda x: (x.mean(), x.mean(-1, keepdim=True), x.mean((0, 1), dtype=F64)),
    "extrema": lambda x: (x.amax(1), x.amin((0, 2), keepdim=True), x.max(), x.min(), x.amax()),
    "positions": lambda x: (*x.max(1), *x.min(-1, True), x.argmax(), x.argmin(keepdim=True)),
    "moments": lambda x: (
        x.var(),
        x.std(1, correction=0),
        *torch.var_mean(x, (0, 2), keepdim=True),
        *torch.std_mean(x, -1, correction=0.5),
    ),
    "logsumexp": lambda x: (x.logsumexp(1), x.logsumexp((0, 2), keepdim=True)),
    "vector norms": lambda x: [x.norm(), *(vector_norm(x, order, 1) for order in ORDERS)],
    "cumsum": lambda x: (x.cumsum(0), x.cumsum(-1, dtype=F64)),
    "products": lambda x: (x.prod(1), (x / 3).prod(), x.cumprod(2), x.prod(0, True, dtype=F64)),
}

SHAPES = (lambda: (noise(3, 5, 8),), lambda: (noise(4, 7, 19),))
LOOSELY = {"rtol": 1e-4, "atol": 1e-4}


def quantifiers(x):
    return (x > 4).any(1), (x > -4).all((0, 2), True), x.all(), x.any(())


def of_ties_and_nans(x):
    x = x.round().where(x < 5, math.nan)
    return *x.cummax(2), *x.cummin(0), *x.aminmax(dim=1), x.nansum(1), x.count_nonzero((0, 2))


def everything(x):
    return [case(x) for case in (*CASES.values(), quantifiers, of_ties_and_nans)]


@table(CASES)
def test_values_and_gradients(case):
    assert_fused(case, SHAPES[0], gradients=True, **LOOSELY)


def test_dynamic_shapes():
    assert assert_fused(everything, *SHAPES, dynamic=True, **LOOSELY).graphs == 1


def test_results_have_eagers_strides():
    assert_fused(everything, lambda: (noise(8, 3, 5).permute(1, 2, 0),), **LOOSELY)


def test_integers_and_flags_promote_as_in_eager():
    def fn(*inputs):
        return [
            (x.sum(0), x.prod(0), x.sum(dtype=x.dtype), x.cumsum(1), x.amin(1), *x.max(0), x.any(1))
            for x in inputs
        ]

    dtypes = (torch.bool, torch.uint8, torch.int8, torch.int32)
    assert_fused(fn, lambda: [noise(3, 37, dtype=dtype) for dtype in dtypes])


def test_a_tensor_without_axes_has_an_axis_zero():
    def fn(x):
        return x.sum(0), x.amax(), *x.max(-1), x.cumsum(0), x.logsumexp(0), x.softmax(0), x.any()

    assert_fused(fn, lambda: (noise(),))


def test_nans_infinities_and_ties():
    def fn(x):
        return *x.max(1), *x.min(1), x.argmax(), x.sum(1), x.logsumexp(1), x.var(1), x.any(1)

    x = noise(5, 35).round()
    x[0, [7, 30]], x[1], x[2, 34], x[3] = math.nan, -math.inf, math.inf, 0
    assert_fused(fn, lambda: (x,))


def test_an_empty_axis_gives_the_identity():
    def fn(x):
        return x.sum(1), x.prod(1), x.mean(1), x.all(1), x.logsumexp(1), x.norm(), x.amax(0)

    assert_fused(fn, lambda: (noise(3, 0),))


@table({"max": torch.max, "amin": lambda x: x.amin(1), "argmax": lambda x: x.argmax(1)})
def test_an_empty_axis_has_no_extremum(case):
    with pytest.raises((RuntimeError, IndexError), match=r"zero[- ]size|numel\(\) == 0"):
        torch.compile(case, backend=backend)(noise(3, 0))


def test_an_axis_that_becomes_empty_has_no_extremum():
    compiled = torch.compile(lambda x: x[2:].max(), backend=backend, dynamic=True)
    assert compiled(torch.arange(5.0)) == 4
    with pytest.raises(RuntimeError, match=r"numel\(\) == 0"):
        compiled(torch.arange(2.0))


def test_a_deviation_survives_a_variance_out_of_range():
    x = noise(3, 100) * torch.tensor([[1e30], [1e-30], [1]])
    assert_fused(lambda x: x.std(1), lambda: (x,), rtol=1e-5, atol=0)


def test_halves_accumulate_in_float32():
    def fn(x):
        return (x / 3).sum(), (x / 3).mean(), (x / 3).cumsum(0)

    x = torch.ones(3000, dtype=torch.bfloat16)
    expected = [result.bfloat16() for result in fn(x.float())]
    torch.testing.assert_close(torch.compile(fn, backend=backend)(x), expected)


def test_halves_that_round_to_one_number_tie():
    x = torch.tensor([0.0, 1.0, 2.0, 3.0], dtype=torch.bfloat16)
    assert_fused(lambda x: ((x + 4096).argmax(), *(x + 4096).max(0)), lambda: (x,))


def test_the_gradient_of_a_half_maximum_finds_its_element():
    x, y = (noise(64, 16, dtype=torch.bfloat16, seed=seed).requires_grad_() for seed in (0, 1))
    maxima = torch.compile(lambda x, y: ((x + y).sin() / 3).amax(1), backend=backend)(x, y)
    (gradient,) = torch.autograd.grad(maxima.sum(), x)
    assert gradient.isfinite().all()
    assert gradient.any(1).all()
