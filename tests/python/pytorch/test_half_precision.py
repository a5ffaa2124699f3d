import pytest
import torch
import torch.nn.functional as F
from agreement import EXACTLY, assert_agrees, assert_fused, noise, table
from backends import on_both
from torch.utils.checkpoint import checkpoint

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


@table(
    {
        "a result": lambda x, y: (t := x / y, t * 3),
        "a result's copy": lambda x, y: ((t := x / y).flip(0), t * 3),
        "a cast's operand": lambda x, y: (t := x / y).float() - t,
        "a maximum's operand": lambda x, y: (m := (t := x / y).amax(), t - m),
        "a tensor that is written in place": lambda x, y: (x.div_(y) * 3, x.zero_()),
    }
)
@halves
def test_all_readers_see_a_rounded_tensor_rounded(case, dtype):
    def inputs():
        return noise(256, dtype=dtype), noise(256, dtype=dtype, seed=1)

    assert_fused(case, inputs, **EXACTLY)


@halves
def test_kahan_summation_keeps_small_steps(dtype):
    def step(weight, carry, change):
        before = weight.clone()
        weight.add_(carry.add_(change))
        carry.add_(before - weight)

    weight, carry, change = (torch.full([8], x, dtype=dtype) for x in (1.0, 0.0, 2.0**-13))
    compiled = torch.compile(step, backend=backend)
    for _ in range(256):
        compiled(weight, carry, change)
    assert weight.tolist() == [1 + 2.0**-5] * 8


def in_checkpoint(block):
    return lambda x: checkpoint(block, x, use_reentrant=False)


@table(
    {
        "a maximum": lambda x: x.amax(-1),
        "an infinity norm": lambda x: torch.linalg.vector_norm(x, torch.inf, -1),
        "a median": torch.median,
    }
)
@pytest.mark.parametrize("around", ["nothing", "the operand", "both"])
@pytest.mark.sweep(every=3)
def test_the_gradient_of_an_extremum_finds_it(case, around):
    def operand(x):
        return x.softmax(-1).sqrt() * 0.7 + x / 3

    fn = {
        "nothing": lambda x: case(operand(x)),
        "the operand": lambda x: case(in_checkpoint(operand)(x)),
        "both": in_checkpoint(lambda x: case(operand(x))),
    }[around]
    inputs = noise(16, 9, dtype=torch.bfloat16)
    assert_agrees(fn, lambda: (inputs.clone(),), gradients=True, rtol=0.05, atol=0.05)


@halves
def test_an_option_rounds_after_every_operator(dtype):
    def fn(x, y):
        return (x + y) / 3 * y - x

    x, y = noise(256, dtype=dtype), noise(256, dtype=dtype, seed=1)
    compiled = torch.compile(fn, backend=backend, options={"emulate_precision_casts": True})
    torch.testing.assert_close(compiled(x, y), fn(x, y), **EXACTLY)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@table(
    {
        "nextafter": lambda x: torch.nextafter(x[:, None], x),
        "remainder": lambda x: x % 0.1,
        "fmod": lambda x: x.fmod(0.1),
    }
)
def test_an_operator_that_depends_on_the_last_bit_of_a_half_is_exact(case, dtype):
    values = [0.0, -0.0, 1.0, -2.5, 3.25, 6e-8, torch.inf, -torch.inf, torch.nan]
    assert_fused(case, lambda: (torch.tensor(values, dtype=dtype),), **EXACTLY)
