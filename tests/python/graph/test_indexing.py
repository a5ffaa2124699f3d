"""Gathers and scatters, against PyTorch and NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import torch
from backends import on_both
from fusions import define
from torch.nn import functional
from torch.testing import assert_close

import frit

pytestmark = on_both

Evaluate = Callable[..., Any]

X = torch.arange(120.0).reshape(4, 5, 6)


def indices(*shape: int, below: int = 4) -> torch.Tensor:
    return torch.randint(below, shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("dim", [0, 1, -1])
@pytest.mark.parametrize("index", [indices(9), indices(3).int(), indices(), indices(0)])
def test_index_select_takes_whole_slices(evaluate: Evaluate, index: torch.Tensor, dim: int) -> None:
    got = evaluate(lambda ops, x, i: ops.index_select(x, i, dim), X, index)
    assert_close(got, X.index_select(dim, index))


@pytest.mark.parametrize("max_norm", [None, 30.0])
def test_embedding_looks_up_rows(evaluate: Evaluate, max_norm: float | None) -> None:
    index, weight = indices(2, 7), X[0]
    got = evaluate(lambda ops, i, w: ops.embedding_fwd(i, w, max_norm=max_norm), index, weight)
    assert_close(got, functional.embedding(index, weight.clone(), max_norm=max_norm))


@pytest.mark.parametrize("norm_type", [1.0, float("inf")])
def test_embedding_measures_rows_by_any_norm(evaluate: Evaluate, norm_type: float) -> None:
    index, weight, limit = indices(2, 7), X[0], {"max_norm": 9.0, "norm_type": norm_type}
    got = evaluate(lambda ops, i, w: ops.embedding_fwd(i, w, **limit), index, weight)
    assert_close(got, functional.embedding(index, weight.clone(), **limit))


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("shape", [(4, 9, 6), (2, 3, 1)])
def test_gather_and_scatter_take_a_smaller_index(
    evaluate: Evaluate, shape: tuple[int, ...], static: bool
) -> None:
    index, source = indices(*shape), -torch.arange(280.0).reshape(4, 10, 7)
    got = evaluate(
        lambda ops, x, i, s: (
            ops.gather(x, i, 1),
            ops.scatter(x, i, s, 1),
            ops.scatter(x, i, 0.5, 1),
            ops.scatter_add(x, i, s, 1),
        ),
        *(X, index, source),
        static=static,
    )
    scattered = X.scatter(1, index, source), X.scatter(1, index, 0.5)
    assert_close(got, (X.gather(1, index), *scattered, X.scatter_add(1, index, source)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
def test_scatters_multiply_and_keep_extrema(evaluate: Evaluate, dtype: torch.dtype) -> None:
    x, index, source = X.to(dtype), indices(4, 9, 6), (indices(4, 9, 6).flip(1) - 1.0)
    source[0, 0, 0] = torch.nan if dtype.is_floating_point else 0
    got = evaluate(
        lambda ops, *operands: tuple(
            scatter(*operands, 1) for scatter in (ops.scatter_mul, ops.scatter_min, ops.scatter_max)
        ),
        *(x, index, source.to(dtype)),
    )
    names = "prod", "amin", "amax"
    expected = [x.scatter_reduce(1, index, source.to(dtype), name) for name in names]
    assert_close(got, expected, equal_nan=True)


def test_take_along_axis_broadcasts_and_counts_from_the_end(evaluate: Evaluate) -> None:
    x, index = X[:1].numpy(), indices(3, 1, 8, below=12).numpy() - 6
    got = evaluate(lambda ops, x, i: ops.take_along_axis(x, i, 2), x, index)
    np.testing.assert_array_equal(got, np.take_along_axis(x, index, 2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int32, torch.bool])
def test_index_add_accumulates_repeated_indices(evaluate: Evaluate, dtype: torch.dtype) -> None:
    x, index, source = X.to(dtype), indices(9), indices(4, 9, 6).to(dtype)
    got = evaluate(lambda ops, x, i, s: ops.index_add(x, i, s, 1), x, index, source)
    assert_close(got, x.index_add(1, index, source))


def test_index_put_accumulate_broadcasts_and_counts_from_the_end(evaluate: Evaluate) -> None:
    index, value = indices(9, below=8) - 4, X[0]
    got = evaluate(lambda ops, x, i, v: ops.index_put_accumulate(x, i, v), X, index, value)
    assert_close(got, X.index_put([index], value, accumulate=True))


@pytest.mark.fails_a_kernel
@pytest.mark.parametrize("bad", [5, -6, 2**40])
@pytest.mark.parametrize(
    "body",
    [
        lambda ops, x, i: ops.index_select(x, i, 0),
        lambda ops, x, i: ops.take_along_axis(x, i, 0),
        lambda ops, x, i: ops.scatter(x, i, 1.0, 0),
        lambda ops, x, i: ops.index_add(x, i, x[:3], 0),
    ],
)
def test_an_index_out_of_range_is_quoted(
    evaluate: Evaluate, body: Callable[..., Any], bad: int
) -> None:
    message = f"index {bad} is out of range for an axis of extent 5"
    with pytest.raises(frit.BadIndexError, match=message):
        evaluate(body, torch.ones(5), torch.tensor([0, bad, 4]))


MISTAKES: dict[str, Callable[..., object]] = {
    "gather: the indices must be integers, not float32": lambda ops, x, i: ops.gather(x, x, 0),
    "gather: the indices [9] and the tensor [5, 6] differ in rank": (
        lambda ops, x, i: ops.gather(x, i[0], 0)
    ),
    "gather: the indices [2, 9] are longer than the tensor [5, 6] along axis 1": (
        lambda ops, x, i: ops.gather(x, i, 0)
    ),
    "index_select: the indices have the shape [2, 9], but must have rank 0 or 1": (
        lambda ops, x, i: ops.index_select(x, i, 0)
    ),
    "scatter: the updates are int64, but the tensor is float32; cast one of them": (
        lambda ops, x, i: ops.scatter(x, i, i, 1)
    ),
    "embedding: the weight has the shape [6], but must be a matrix": (
        lambda ops, x, i: ops.embedding(i, x[0])
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_explained(message: str) -> None:
    with pytest.raises(frit.Error) as raised:
        define(MISTAKES[message], X[0], indices(2, 9), static=True)
    assert str(raised.value) == message


def test_bytes_accumulate_to_the_end_of_a_tensor_of_odd_length(evaluate: Evaluate) -> None:
    x, index = torch.arange(5, dtype=torch.uint8), torch.tensor([4, 0, 4, 3, 4])
    got = evaluate(lambda ops, x, i: ops.scatter_add(x, i, x, 0), x, index)
    assert_close(got, x.scatter_add(0, index, x))


def test_a_sum_of_embeddings_loads_whole_rows() -> None:
    rows = np.arange(40 * 64, dtype=np.float32).reshape(40, 64) / 1000
    bags = np.arange(32 * 24).reshape(32, 24) % len(rows)
    with frit.FusionDefinition() as fd:
        indices, table = fd.from_array(bags), fd.from_array(rows)
        fd.add_output(fd.ops.sum(fd.ops.embedding(indices, table), [1]))
    fd.validate([bags, rows])
    (kernel,) = fd.explain([bags, rows]).kernels
    assert {access.pattern for access in kernel.accesses if access.tensor == "in1"} == {"dense"}
