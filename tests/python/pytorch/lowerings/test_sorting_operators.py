"""Sorts, nearest neighbours, and sampling from the most likely tokens."""

import math

import pytest
import torch
from agreement import assert_fused, assert_refused, floats, noise, static_and_dynamic, table

import frit


@static_and_dynamic
@table(
    {
        "sort": lambda x: (x * 2).sort(0, descending=True),
        "argsort": lambda x: x.gather(1, x.argsort()) + 1,
        "routing": lambda x: (x.softmax(-1).topk(2).values * 3, x.topk(2).indices),
        "k from a size": lambda x: x.topk(x.shape[1] // 3, largest=False),
    }
)
def test_a_sort_and_its_gradient_are_fused(case, dynamic):
    assert_fused(case, floats((5, 9)), floats((7, 40)), dynamic=dynamic, gradients=True)


def test_halves_are_rounded_before_they_are_ordered():
    def order(x):
        return (x / 64 + 1).sort(stable=True)

    assert_fused(order, lambda: [noise(3, 50, dtype=torch.bfloat16)], rtol=0, atol=0)


def test_too_large_a_k_is_refused():
    assert_refused(lambda x: x.topk(7), floats((3, 6)))


@pytest.mark.parametrize("p", [1, 2])
def test_nearest_neighbours_store_only_a_chunk_of_the_distances(p):
    def nearest(queries, points):
        return torch.cdist(queries, points, p).topk(8, largest=False).values

    inputs = floats((1500, 6), (3000, 6))
    assert_fused(nearest, inputs, rtol=1e-3, atol=1e-3)
    assert frit.explain(nearest, *inputs()).intermediate_bytes < 1500 * 3000


def test_a_slice_within_rows_is_chunked_too():
    def best(queries, keys):
        return (queries @ keys)[:, 1:].flip(1).topk(4).values

    inputs = floats((1500, 6), (6, 3000))
    assert_fused(best, inputs, rtol=1e-4, atol=1e-4)
    assert frit.explain(best, *inputs()).intermediate_bytes < 1500 * 3000


@pytest.mark.cuda
def test_a_gpu_leaves_only_long_sorts_to_pytorch():
    def both(x):
        return x.topk(50), x[:, :1024].sort(), x.sort()

    report = frit.explain(both, noise(2, 3000), target="cuda:sm_90")
    assert ["long rows" in x.reason for x in report.fallbacks] == [True]


def compiled(function):
    return torch.compile(function, backend="frit", fullgraph=True)


def assert_frequencies(draws, probabilities):
    frequencies = draws.bincount(minlength=len(probabilities)) / len(draws)
    deviations = (probabilities * (1 - probabilities) / len(draws)).sqrt()
    assert ((frequencies - probabilities).abs() <= 5 * deviations).all()


def test_multinomial_draws_by_weight_and_never_twice():
    torch.manual_seed(0)
    weights = torch.tensor([2.0, 0, 5, 1, 2]).expand(20_000, 5)
    draw = compiled(lambda x: (x.multinomial(1), x.multinomial(3)))
    assert frit.explain(lambda x: x.multinomial(3), weights).fallbacks == []
    one, three = draw(weights)
    assert_frequencies(one[:, 0], weights[0] / 10)
    assert_frequencies(three[:, 0], weights[0] / 10)
    assert_frequencies(three[three[:, 0] == 2, 1], torch.tensor([0.4, 0, 0, 0.2, 0.4]))
    assert (three.sort().values.diff() > 0).all()
    assert (three != 1).all()


@pytest.mark.parametrize("bad", [[1, -1], [1, math.nan], [1, math.inf], [0, 0]])
def test_multinomial_refuses_what_is_no_distribution(bad):
    assert_refused(lambda x: x.multinomial(1), lambda: [torch.tensor([[1.0, 2.0], bad])])


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_exponential_draws_have_their_rate_and_are_never_zero(dtype):
    torch.manual_seed(0)
    draws = compiled(lambda x: torch.empty_like(x).exponential_(4))(torch.ones(50_000, dtype=dtype))
    edges = torch.tensor([0, 0.1, 0.25, 0.5, 1, math.inf])
    assert_frequencies(torch.bucketize(draws.float(), edges) - 1, -(-4 * edges).exp().diff())
    assert draws.min() > 0
