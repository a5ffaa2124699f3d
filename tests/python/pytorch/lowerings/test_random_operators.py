import pytest
import torch
import torch.nn.functional as F
from agreement import mm, noise, static_and_dynamic, table
from backends import on_both
from torch.utils.checkpoint import checkpoint

import frit
from frit.pytorch import backend

pytestmark = on_both

# Each function of ones, with the mean and the variance of its result.
DISTRIBUTIONS = {
    "rand": (lambda x: torch.rand(x.shape), 1 / 2, 1 / 12),
    "rand_like": (lambda x: torch.rand_like(x, dtype=torch.float64), 1 / 2, 1 / 12),
    "randn": (lambda x: torch.randn(x.shape), 0, 1),
    "randn_like": (lambda x: torch.randn_like(x.bfloat16()), 0, 1),
    "two draws are independent": (lambda x: torch.rand_like(x) - torch.rand_like(x), 0, 1 / 6),
    "bernoulli": (lambda x: torch.bernoulli(x / 4), 1 / 4, 3 / 16),
    "bernoulli of a number": (lambda x: torch.bernoulli(x.long(), 0.75), 3 / 4, 3 / 16),
    "bernoulli of a row": (lambda x: x.contiguous().bool().bernoulli_(x[0] / 2), 1 / 2, 1 / 4),
    "dropout": (lambda x: F.dropout(x, 0.2), 1, 1 / 4),
}


def draw_all(x):
    return [draw(x) for draw, _, _ in DISTRIBUTIONS.values()]


@static_and_dynamic
def test_draws_have_eagers_distribution_and_layout_and_follow_the_seed(dynamic):
    compiled, x = (
        torch.compile(draw_all, backend=backend, dynamic=dynamic),
        torch.ones(300, 200).t(),
    )
    torch.manual_seed(1)
    first, second = compiled(x), compiled(x)
    torch.manual_seed(1)
    torch.testing.assert_close(compiled(x), first, rtol=0, atol=0)
    for (name, (draw, mean, variance)), ours, later in zip(
        DISTRIBUTIONS.items(), first, second, strict=True
    ):
        eager = draw(x)
        assert (ours.dtype, ours.stride()) == (eager.dtype, eager.stride()), name
        assert not torch.equal(ours, later), name
        assert ours.double().mean() == pytest.approx(mean, abs=0.02), name
        assert ours.double().var() == pytest.approx(variance, rel=0.03), name


def test_draws_are_fused():
    assert frit.explain(draw_all, torch.ones(4, 8)).fallbacks == []


def test_the_ends_of_the_range():
    def fn(x):
        uniform = torch.rand_like(x.bfloat16())
        return uniform < 1, torch.bernoulli(x), 1 - torch.bernoulli(x - 1), 1 - F.dropout(x, 1)

    assert all(flags.all() for flags in torch.compile(fn, backend=backend)(torch.ones(10**4)))


def test_two_regions_read_one_draw():
    def fn(x):
        drawn = torch.rand_like(x)
        return mm(drawn + x, torch.eye(8)) - drawn

    torch.testing.assert_close(torch.compile(fn, backend=backend)(noise(8, 8)), noise(8, 8))


def noisy(x):
    return F.dropout(x, 0.5) * torch.rand(x.shape) * torch.bernoulli(torch.full_like(x, 0.5))


@table(
    {
        "by default": (noisy, 1.0),
        "when memory is short": (noisy, 0.01),
        "in a checkpoint": (lambda x: checkpoint(noisy, x, use_reentrant=False), 1.0),
    }
)
def test_the_gradient_sees_the_numbers_that_were_drawn(case):
    fn, memory_budget = case
    x = torch.ones(1000, requires_grad=True)
    with torch._functorch.config.patch(activation_memory_budget=memory_budget):
        y = torch.compile(fn, backend=backend)(x)
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], y)
