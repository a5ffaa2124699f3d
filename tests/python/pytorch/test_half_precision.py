import pytest
import torch
import torch.nn.functional as F
from agreement import EXACTLY, assert_agrees, assert_fused, noise, table
from backends import on_both

from frit.pytorch import backend

pytestmark = on_both

halves = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)


@table(
    {
        "arithmetic": lambda x, y: (x + y) / 3 - y,
        "through views": lambda x, y: (x / y).t()[1:] - y.t()[:-1],
        "through a cat": lambda x, y: torch.cat([x / y, y]) / 7,
        "through a pad and a where": lambda x, y: F.pad(torch.where(x > 0, x / y, y), (1, 1)) / 7,
    }
)
@halves
def test_a_chain_rounds_once(case, dtype):
    x, y = noise(16, 16, dtype=dtype), noise(16, 16, dtype=dtype, seed=1)
    once = case(x.float(), y.float()).to(dtype)
    assert not torch.equal(once, case(x, y))
    torch.testing.assert_close(torch.compile(case, backend=backend)(x, y), once, **EXACTLY)


@halves
def test_the_users_casts_round(dtype):
    def fn(x):
        narrow = x.to(dtype)
        return x - narrow.float(), (narrow / 3).float(), (narrow * 100).long()

    assert_fused(fn, lambda: (noise(256),), **EXACTLY)


@halves
def test_comparisons_see_rounded_values(dtype):
    def fn(x, y):
        return x / 3 == y, torch.full_like(x, 0.1) == 0.1

    x = noise(256, dtype=dtype)
    assert_fused(fn, lambda: (x, x / 3))


@halves
def test_moving_data_keeps_every_bit(dtype):
    def fn(x, y):
        return torch.cat([x.flip(0).roll(3), y * 2])

    bits = torch.arange(-(2**15), 2**15).to(torch.int16)
    moved = torch.compile(fn, backend=backend)(bits.view(dtype), noise(4, dtype=dtype))
    assert torch.equal(moved[:-4].view(torch.int16), bits.flip(0).roll(3))


@halves
def test_a_cast_that_pytorch_inserts_does_not_round(dtype):
    def fn(x, scale):
        return x * scale - x

    x = noise(256, dtype=dtype)
    result = torch.compile(fn, backend=backend, dynamic=True)(x, 1 + 2**-12)
    torch.testing.assert_close(result, x * 2**-12, **EXACTLY)


def test_autocast():
    def fn(x, w):
        with torch.autocast("cpu", torch.bfloat16):
            return F.linear(x, w).relu() + x

    assert_agrees(fn, lambda: (noise(4, 8), noise(8, 8, seed=1)), gradients=True)
