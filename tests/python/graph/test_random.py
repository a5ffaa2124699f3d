"""Random numbers: their distributions, and what makes them repeat."""

import subprocess
import sys
from collections.abc import Callable
from typing import Any

import pytest
import torch
from backends import on_both, on_cpu
from fusions import define, run

import frit
from frit import DataType

pytestmark = on_both

Evaluate = Callable[..., Any]

COUNT = 100_000


def distance_from(cdf: Callable[[torch.Tensor], torch.Tensor], samples: torch.Tensor) -> float:
    """Kolmogorov's statistic. For COUNT true samples it is above 0.01 once in 10^8 times."""
    ranks = torch.arange(COUNT, dtype=torch.float64) / COUNT
    return float((cdf(samples.double().sort().values) - ranks).abs().max())


@pytest.mark.parametrize("dtype", [DataType.Float, DataType.Double, DataType.Half])
def test_samples_follow_their_distributions(evaluate: Evaluate, dtype: DataType) -> None:
    flat, bell = evaluate(
        lambda ops: (
            ops.uniform(-1, 3, [COUNT], dtype=dtype),
            ops.normal(1, 2, [COUNT], dtype=dtype),
        )
    )
    assert flat.dtype == bell.dtype == getattr(torch, dtype.value)
    assert -1 <= flat.min() <= flat.max() < 3
    assert distance_from(lambda x: (x + 1) / 4, flat) < 0.01
    assert distance_from(lambda x: torch.special.ndtr((x - 1) / 2), bell) < 0.01


def test_a_narrow_dtype_never_rounds_up_to_one(evaluate: Evaluate) -> None:
    samples = evaluate(lambda ops, x: ops.rand_like(x), torch.empty(COUNT, dtype=torch.bfloat16))
    assert samples.max() == 1 - 2**-8


def test_each_operator_and_each_call_draws_anew() -> None:
    x = torch.empty(64)
    fd = define(lambda ops, x: (ops.rand_like(x), ops.rand_like(x)), x)
    draws = [*fd.execute([x]), *fd.execute([x])]
    assert len({tuple(draw.tolist()) for draw in draws}) == 4


@pytest.mark.parametrize("manual_seed", [torch.manual_seed, frit.manual_seed])
def test_seeding_repeats_a_run_whatever_the_layout(manual_seed: Callable[[int], object]) -> None:
    def noisy(x: torch.Tensor) -> Any:
        manual_seed(7)
        return run(lambda ops, x: x + ops.randn_like(x), x)

    assert torch.equal(noisy(torch.zeros(20, 33)), noisy(torch.zeros(33, 20).T))


@on_cpu
def test_seeding_works_without_pytorch() -> None:
    script = """
import sys, frit
with frit.FusionDefinition() as fd:
    fd.add_output(fd.ops.uniform(0, 1, [8]))
def draws(seed):
    frit.manual_seed(seed)
    return [fd.execute([])[0].tolist() for _ in range(2)]
assert draws(1) == draws(1) != draws(2) and draws(1)[0] != draws(1)[1]
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


FORKS = """
import multiprocessing, sys, frit
exec(sys.argv[1])
with frit.FusionDefinition() as fd:
    fd.add_output(fd.ops.uniform(0, 1, [8]))

def draw(prepare=lambda: None):
    prepare()
    return tuple(fd.execute([])[0].tolist())

def in_child(work):
    results = multiprocessing.SimpleQueue()
    multiprocessing.get_context("fork").Process(target=lambda: results.put(work())).start()
    return results.get()

def family():
    frit.manual_seed(1)
    return [in_child(draw), in_child(draw), in_child(lambda: in_child(draw)), draw()]

assert len(set(family())) == 4 and family() == family()
assert family()[-1] == draw(lambda: frit.manual_seed(1))
for reseed in (lambda: frit.manual_seed(1), lambda: manual_seed(2)):
    assert in_child(lambda: draw(reseed)) == draw(reseed)
"""


@on_cpu
@pytest.mark.parametrize("library", ["frit", "torch"])
def test_each_forked_child_draws_its_own_numbers_until_it_is_seeded(library: str) -> None:
    subprocess.run([sys.executable, "-c", FORKS, f"from {library} import manual_seed"], check=True)


def test_an_explicit_key_decides_the_numbers_and_draws_no_seed(evaluate: Evaluate) -> None:
    def draw(seed: int, offset: int) -> Any:
        return evaluate(
            lambda ops, s, o: ops.uniform(0, 1, [8], rng_seed=s, rng_offset=o), seed, offset
        ).tolist()

    state = torch.get_rng_state()
    assert draw(1, 0) != draw(0, 0) == draw(0, 0) != draw(0, 1)
    # The first word of Philox's published answer for zeros.
    assert draw(0, 0)[0] == 0x6627E8D5 % 2**24 / 2**24
    assert torch.equal(torch.get_rng_state(), state)


def test_inputs_may_follow_a_random_operator_and_validate_draws_once() -> None:
    with frit.FusionDefinition() as fd:
        noise = fd.ops.uniform(0, 1, [50])
        fd.add_output(noise + fd.define_tensor([-1]))
    (output,) = fd.validate([torch.full([50], 10.0)])
    assert 10 <= output.min() < output.max() <= 11
    with pytest.raises(frit.BadValueError, match="the fusion takes 1 input, but was given 0"):
        fd.execute([])


def test_a_mistake_is_explained() -> None:
    with pytest.raises(frit.BadTypeError, match="rand_like: the dtype must be floating, not int64"):
        define(lambda ops, x: ops.rand_like(x), torch.arange(3))
    with pytest.raises(frit.BadValueError, match="give both rng_seed and rng_offset, or neither"):
        define(lambda ops: ops.normal(0, 1, [3], rng_seed=1))
