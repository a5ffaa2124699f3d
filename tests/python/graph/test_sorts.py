"""Sorts and top-k, against PyTorch's stable sort."""

import math

import pytest
import torch
from backends import on_both_and_a_tiny_gpu, on_cpu
from fusions import define, run
from torch.testing import assert_close

import frit
from frit import DataType, FusionDefinition

pytestmark = on_both_and_a_tiny_gpu

EXACTLY = {"rtol": 0, "atol": 0, "equal_nan": True}


def with_ties(*shape, dtype=torch.float32, spread=6):
    """Floats also have NaNs of both signs, infinities and both zeros."""
    generator = torch.Generator().manual_seed(math.prod(shape))
    x = (torch.randn(shape, generator=generator) * spread).round()
    if not dtype.is_floating_point:
        return x.long().to(dtype)
    specials = torch.tensor([math.nan, -math.nan, math.inf, -math.inf, -0.0])
    picks = torch.randint(0, 100, shape, generator=generator)
    return torch.where(picks < 5, specials[picks % 5], x).to(dtype)


def assert_same(got, wanted):
    """The values bit for bit, so that each zero has kept its sign."""
    assert_close(got, wanted, **EXACTLY)
    if got[0].is_floating_point():
        is_number = ~wanted[0].isnan()
        assert torch.equal(got[0].signbit() & is_number, wanted[0].signbit() & is_number)


def first(x, k, dim=-1, descending=True):
    return tuple(y.narrow(dim, 0, k) for y in x.sort(dim=dim, descending=descending, stable=True))


@pytest.mark.parametrize(
    "name",
    [
        "bool",
        "uint8",
        "int8",
        "int16",
        "int32",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
    ],
)
def test_every_dtype_sorts_stably_with_nan_greatest(evaluate, name):
    x = with_ties(3, 70, dtype=getattr(torch, name))
    got = evaluate(lambda ops, x: (*ops.sort(x), *ops.sort(x, descending=True)), x)
    assert_same(got[:2], first(x, 70, descending=False))
    assert_same(got[2:], first(x, 70))


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_unsigned_integers_sort_with_their_top_bit_greatest(evaluate, dtype):
    largest = torch.iinfo(dtype).max
    x = torch.tensor([largest, 1, largest // 2 + 1, 0, largest // 2], dtype=dtype)
    values, indices = evaluate(lambda ops, x: ops.sort(x), x)
    assert (values.tolist(), indices.tolist()) == (sorted(x.tolist()), [3, 1, 4, 2, 0])


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_any_axis_of_any_layout_sorts(evaluate, dim):
    x = with_ties(9, 10, 5).permute(2, 0, 1)[:, :, ::2]
    got = evaluate(lambda ops, x: (*ops.topk(x, 3, dim), ops.argsort(x * 2, dim, True, True)), x)
    assert_same(got[:2], first(x, 3, dim))
    assert_close(got[2], x.argsort(dim=dim, descending=True, stable=True))


@pytest.mark.parametrize("largest", [False, True])
def test_one_definition_serves_any_length_and_any_k(largest):
    fd = define(lambda ops, x, k: ops.topk(x, k, largest=largest), with_ties(2, 9), 1)
    for length, k in (
        (1, 1),
        (9, 0),
        (24, 24),
        (25, 3),
        (300, 4),
        (300, 40),
        (2100, 7),
        (2100, 2100),
    ):
        x = with_ties(3, length, spread=length)
        assert_same(tuple(fd.execute([x, k])), first(x, k, descending=largest))
    with pytest.raises(
        ValueError, match="topk: k is 10, but must be from 0 to the axis's extent, 9"
    ):
        fd.execute([with_ties(3, 9), 10])


@on_cpu
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64, torch.float64])
@pytest.mark.parametrize("spread", [0, 50, 1e9])
def test_threads_share_a_long_row(dtype, spread):
    x = with_ties(100_003, dtype=dtype, spread=spread)
    for k in 100_003, 40_000, 5000, 50:
        assert_same(tuple(define(lambda ops, x, k=k: ops.topk(x, k), x).execute([x])), first(x, k))


@pytest.mark.parametrize("shape", [(), (0,), (0, 4), (4, 0), (1,)])
def test_tensors_with_few_elements(evaluate, shape):
    x = torch.ones(shape)
    assert_same(evaluate(lambda ops, x: ops.sort(x), x), tuple(x.sort()))


def test_a_sort_runs_in_a_loop(evaluate):
    x = with_ties(4, 30, dtype=torch.int32)
    got = evaluate(lambda ops, x: ops.for_loop(2, lambda i, y: -ops.sort(y)[0], x), x)
    assert_close(got, -(-x.sort()[0]).sort()[0])


def test_indices_alone_take_one_kernel():
    x = with_ties(4, 30)
    report = define(lambda ops, x: ops.argsort(x, -1), x).explain([x])
    assert ([kernel.label for kernel in report.kernels], report.intermediate_bytes) == (["sort"], 0)


def squared_distances(queries, points):
    norms = (queries * queries).sum(-1, keepdim=True) + (points * points).sum(-1)[..., None, :]
    return norms - 2 * (queries @ points.mT)


# On whole numbers, so that no order of a sum changes a tie.
SCORES = {
    "by a product": squared_distances,
    "by differences": lambda q, p: abs(q[..., None, :] - p[..., None, :, :]).sum(-1),
    "normalised": lambda q, p: (s := q @ p.mT) - s.sum(-1, keepdim=True),
}


@on_cpu
@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize(("batch", "own"), [((), ()), ((5,), ()), ((2,), (2,))])
def test_nearest_neighbours_store_only_a_chunk_of_the_distances(name, batch, own):
    points = with_ties(*own, 4099, 4, dtype=torch.int32).float()
    fd = None
    for count in 1001, 634, 5:
        queries = with_ties(*batch, count, 4, dtype=torch.int32).float()
        inputs = [queries, points]
        fd = fd or define(lambda ops, q, p: ops.topk(SCORES[name](q, p), 8, -1, False), *inputs)
        assert_same(tuple(fd.execute(inputs)), first(SCORES[name](*inputs), 8, descending=False))
        if count > 1000:
            assert fd.explain(inputs).intermediate_bytes < queries[..., 0].numel() * 4099


@on_cpu
def test_scores_that_are_returned_too_are_computed_whole():
    q, p = (with_ties(n, 4, dtype=torch.int32).float() for n in (1000, 3000))
    got = define(lambda ops, q, p: (*ops.topk(s := q @ p.T, 4), s), q, p).execute([q, p])
    assert_same(tuple(got), (*first(q @ p.T, 4), q @ p.T))


@on_cpu
def test_mistakes_are_named():
    with FusionDefinition() as fd:
        x = fd.define_tensor([4, 6])
        with pytest.raises(ValueError, match="topk: k is -1, but must be from 0 to"):
            fd.ops.topk(x, -1)
        with pytest.raises(TypeError, match="topk: the k must be an integer scalar"):
            fd.ops.topk(x, 2.0)
        with pytest.raises(IndexError, match="argsort: axis 2 is out of range for rank 2"):
            fd.ops.argsort(x, 2)
        with pytest.raises(frit.Error, match="sort: a row may have 2147483647 elements"):
            fd.ops.sort(fd.ops.full([2**31], 0, DataType.Float))
    assert run(lambda ops, x: ops.topk(x, 1)[1], torch.tensor([1.0, 3.0])).item() == 1
