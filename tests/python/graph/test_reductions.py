"""Reductions, scans and normalisations, against PyTorch."""

import math
from collections.abc import Callable
from typing import Any

import pytest
import torch
from backends import on_both_and_a_tiny_gpu
from fusions import define
from torch.nn import functional
from torch.testing import assert_close

import frit
from frit import DataType

pytestmark = on_both_and_a_tiny_gpu

Evaluate = Callable[..., Any]


def randn(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    generator = torch.Generator().manual_seed(math.prod(shape))
    return (torch.randn(shape, generator=generator) * 2).to(dtype)


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.float64, torch.bfloat16, torch.int16, torch.bool]
)
def test_totals_and_extremes_have_pytorchs_values_and_dtypes(
    evaluate: Evaluate, dtype: torch.dtype
) -> None:
    x = randn(5, 3, 7).round().to(dtype)
    names = "sum", "max", "min", "any", "all"
    got = evaluate(lambda ops, x: tuple(getattr(ops, name)(x, [1]) for name in names), x)
    assert_close(got, (x.sum(1), x.amax(1), x.amin(1), x.any(1), x.all(1)))
    assert_close(evaluate(lambda ops, x: ops.prod(x, 1), x), x.prod(1))


@pytest.mark.parametrize("dims", [[0], [-1], [2, 0], [0, 1, 2]])
@pytest.mark.parametrize("keepdim", [False, True])
def test_any_axes_reduce(evaluate: Evaluate, dims: list[int], keepdim: bool) -> None:
    x = randn(5, 3, 37)
    got = evaluate(
        lambda ops, x: (ops.mean(x, dims, keepdim), *ops.var_mean(x, dims, 1, keepdim)), x
    )
    assert_close(got, (x.mean(dims, keepdim), *torch.var_mean(x, dims, keepdim=keepdim)))


def test_sum_has_each_of_nvfusers_signatures(evaluate: Evaluate) -> None:
    x = randn(4, 6)
    got = evaluate(
        lambda ops, x: (
            ops.sum(x),
            ops.sum(x, DataType.Double),
            ops.sum(x, dim=1, dtype=DataType.Int32),
            ops.sum(x, dim=[0], keepdim=True, dtype=DataType.Null),
        ),
        x,
    )
    assert_close(got, (x.sum(), x.double().sum(), x.sum(1, dtype=torch.int32), x.sum(0, True)))


def test_a_tensor_without_axes_reduces_to_itself(evaluate: Evaluate) -> None:
    x = torch.tensor(3.0)
    got = evaluate(lambda ops, x: (ops.sum(x), ops.argmax(x), ops.cumsum(x, 0)), x)
    assert_close(got, (x, torch.tensor(0), x))


@pytest.mark.parametrize("static", [False, True])
def test_an_empty_axis_gives_the_identity(evaluate: Evaluate, static: bool) -> None:
    got = evaluate(
        lambda ops, x: (ops.sum(x, 1), ops.prod(x, 1), ops.max(x, 1), *ops.var_mean(x, 1)),
        torch.empty(2, 0),
        static=static,
    )
    wanted = [torch.full([2], x) for x in (0.0, 1.0, -math.inf, math.nan, math.nan)]
    assert_close(got, wanted, equal_nan=True)


def test_an_expanded_axis_counts_in_full(evaluate: Evaluate) -> None:
    x = randn(3, 1)
    got = evaluate(lambda ops, x: ops.welford(ops.expand(x, [3, 5]), [0, 1]), x)
    assert_close(got, (x.mean(), 15 * x.var(correction=0), torch.tensor(15)))


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("dim", [0, 1, None])
def test_argmax_finds_the_first_extreme_or_nan(
    evaluate: Evaluate, dim: int | None, static: bool
) -> None:
    x = randn(9, 40).round()
    x[2, 7] = x[2, 30] = x[5, 7] = math.nan
    got = evaluate(lambda ops, x: (ops.argmax(x, dim), ops.argmin(x, dim)), x, static=static)
    assert_close(got, (x.argmax(dim), x.argmin(dim)))


@pytest.mark.parametrize("static", [False, True])
def test_argmax_of_nothing_is_an_error(evaluate: Evaluate, static: bool) -> None:
    with pytest.raises(frit.BadIndexError, match=r"^argmax: "):
        evaluate(lambda ops, x: ops.argmax(x, 1), torch.empty(2, 0), static=static)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_variance_is_accurate_around_a_large_mean(evaluate: Evaluate, dtype: torch.dtype) -> None:
    x = randn(3, 5000, dtype=dtype) + 1e5
    got = evaluate(lambda ops, x: ops.var(x, [1]), x)
    assert_close(got.double(), x.double().var(1), rtol=1e-7, atol=0)


def test_infinities_spoil_the_variance_but_not_the_mean(evaluate: Evaluate) -> None:
    x = torch.tensor([[math.inf, 1], [1, -math.inf], [math.nan, 1]])
    got = evaluate(lambda ops, x: ops.var_mean(x, [1]), x)
    assert_close(got, (torch.full([3], math.nan), x.mean(1)), equal_nan=True)


def test_std_does_not_overflow_where_the_variance_would(evaluate: Evaluate) -> None:
    x = randn(100) * 1e30
    assert_close(evaluate(lambda ops, x: ops.std(x), x), x.double().std().float())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int32])
@pytest.mark.parametrize("dim", [0, -1])
def test_scans_keep_the_dtype(evaluate: Evaluate, dtype: torch.dtype, dim: int) -> None:
    x = randn(6, 5).round().to(dtype)
    names = "cumsum", "cumprod", "cummin", "cummax"
    got = evaluate(lambda ops, x: tuple(getattr(ops, name)(x, dim) for name in names), x)
    totals = x.cumsum(dim, dtype=dtype), x.cumprod(dim, dtype=dtype)
    assert_close(got, (*totals, x.cummin(dim).values, x.cummax(dim).values))


def test_a_long_scan_does_not_drift_from_its_start(evaluate: Evaluate) -> None:
    x = torch.full([100_000], 0.1)
    got = evaluate(lambda ops, x: ops.cumsum(x, 0, init=5), x)
    assert_close(got, (x.double().cumsum(0) + 5).float(), rtol=1e-7, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("dim", [0, 1])
def test_softmax_handles_large_and_masked_scores(
    evaluate: Evaluate, dtype: torch.dtype, dim: int
) -> None:
    x = randn(7, 50, dtype=dtype) + 200
    x[1, ::2] = x[3] = -math.inf
    got = evaluate(lambda ops, x: (ops.softmax(x, dim), ops.log_softmax(x, dim)), x)
    wanted = x.float().softmax(dim).to(dtype), x.float().log_softmax(dim).to(dtype)
    assert_close(got, wanted, equal_nan=True)


@pytest.mark.parametrize("shape", [[20], [3, 20]])
def test_layer_norm_and_rms_norm_match_pytorch(evaluate: Evaluate, shape: list[int]) -> None:
    x, w, b = randn(4, 3, 20), randn(*shape), randn(*shape).flip(0)
    got = evaluate(
        lambda ops, x, w, b: (ops.layer_norm(x, shape, w, b), ops.rms_norm(x, shape, w)), x, w, b
    )
    assert_close(got, (functional.layer_norm(x, shape, w, b), functional.rms_norm(x, shape, w)))


@pytest.mark.parametrize("wrong", [0, 1], ids=["input", "weight"])
@pytest.mark.parametrize("rows", [5, 0])
def test_a_norm_refuses_extents_in_another_order(wrong: int, rows: int) -> None:
    inputs = [torch.ones(rows, 2, 3), torch.ones(2, 3)]
    fd = define(lambda ops, x, weight: ops.layer_norm(x, [2, 3], weight), *inputs)
    fd.execute(inputs)
    inputs[wrong] = inputs[wrong].mT
    with pytest.raises(frit.Error, match=r"layer_norm: a tensor has the shape \[(\d, )?3, 2\]"):
        fd.execute(inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_center_gives_the_parts_of_a_norm(evaluate: Evaluate, dtype: torch.dtype) -> None:
    x = randn(4, 3, 20, dtype=dtype)
    got = evaluate(lambda ops, x: ops.center(x, [0, -1], 0.25), x)
    variance, mean = torch.var_mean(x.float(), [0, -1], correction=0, keepdim=True)
    assert_close(got, (x - mean, mean, (variance + 0.25).rsqrt()))


def test_layer_norm_is_accurate_around_a_large_mean(evaluate: Evaluate) -> None:
    x = randn(4, 4096) + 1e5
    got = evaluate(lambda ops, x: ops.layer_norm(x, [4096]), x)
    assert_close(got, functional.layer_norm(x.double(), [4096]).float())


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("channels_last", [False, True])
def test_batch_norm_matches_pytorch(
    evaluate: Evaluate, training: bool, channels_last: bool
) -> None:
    x, (w, b, mean, var) = randn(4, 3, 5, 6), randn(4, 3).abs()
    wanted_running = mean.clone(), var.clone()
    wanted = functional.batch_norm(x, *wanted_running, w, b, training, 0.25, 1e-3)
    if channels_last:
        x, wanted = x.movedim(1, -1), wanted.movedim(1, -1)
    output, _, _, *updated = evaluate(
        lambda ops, *values: ops.batch_norm(*values, 0.25, 1e-3, training, channels_last),
        *(x, w, b, mean, var),
    )
    assert_close(output, wanted)
    assert_close(updated or (mean, var), wanted_running)


def test_a_batch_too_small_for_a_statistic_leaves_the_running_one() -> None:
    x, mean, var = torch.full((2, 3), 4.0), torch.full((3,), 2.0), torch.ones(3)
    fd = define(
        lambda ops, x, *running: ops.batch_norm(x, None, None, *running, 0.5, 1e-5, True),
        *(x, mean, var),
    )
    for rows, wanted in enumerate([(2, 1), (3, 1), (3.5, 0.5)]):
        fd.execute([x[:rows], mean, var])
        assert (mean[0], var[0]) == wanted


def test_a_scans_start_must_fit_a_sum_but_saturates_in_a_minimum(evaluate: Evaluate) -> None:
    x = torch.tensor([1, 100], dtype=torch.int8)
    totals, least = evaluate(lambda ops, x: (ops.cumsum(x, 0, 100), ops.cummin(x, 0, 200)), x)
    assert (totals.tolist(), least.tolist()) == ([101, 201 - 256], [1, 1])
    with pytest.raises(frit.Error, match="the initial value is 200, which does not fit int8"):
        evaluate(lambda ops, x: ops.cumsum(x, 0, 200), x)


def test_validate_allows_for_the_order_of_a_sum_and_no_more() -> None:
    x = randn(100_000) * 100
    x -= x.mean()
    fd = define(lambda ops, x: ops.sum(x), x)
    fd.validate([x])
    fd.validate([x], [x.sum()])
    with pytest.raises(frit.BadValueError, match="output 0 differs in 1 of 1 elements"):
        fd.validate([x], [x.sum() + 200])


MISTAKES: dict[str, Callable[..., object]] = {
    "sum: there are no axes to reduce; name some of those of [4, 6]": lambda ops, x: ops.sum(x, []),
    "sum: axis 2 is out of range for rank 2": lambda ops, x: ops.sum(x, 2),
    "min: axis 1 appears twice in [1, -1]": lambda ops, x: ops.min(x, [1, -1]),
    "max: takes no dtype, but was given DataType.Int; cast the argument": (
        lambda ops, x: ops.max(x, DataType.Int)
    ),
    "mean: the dtype must be floating or complex, not int64": lambda ops, x: ops.mean(
        x, DataType.Int
    ),
    "var: the correction is -1, but cannot be negative": lambda ops, x: ops.var(x, [0], -1),
    "layer_norm: the input has the shape [4, 6], not [4, 5]": lambda ops, x: ops.layer_norm(x, [5]),
    "rms_norm: the weight has the shape [4, 6], not [6]": lambda ops, x: ops.rms_norm(x, [6], x),
    "batch_norm: only an input can be overwritten, not the result of select": (
        lambda ops, x: ops.batch_norm(x, None, None, x[0], x[1], 0.1, 1e-5, True)
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_explained(message: str) -> None:
    with pytest.raises(frit.Error) as raised:
        define(MISTAKES[message], randn(4, 6), static=True)
    assert str(raised.value) == message


def test_the_forward_forms_of_norms_give_their_statistics(evaluate: Evaluate) -> None:
    x, mean, var = randn(5, 6), torch.zeros(6), torch.ones(6)
    got = evaluate(lambda ops, x: ops.layer_norm_forward(x, [6]), x)
    assert_close(got, torch.native_layer_norm(x, [6], None, None, 1e-5))
    got = evaluate(lambda ops, x: ops.rms_norm_forward(x, [6], eps=0.5), x)
    assert_close(
        got, (functional.rms_norm(x, [6], eps=0.5), (x.pow(2).mean(1, True) + 0.5).rsqrt())
    )

    def training(ops: Any, x: Any, mean: Any, var: Any) -> Any:
        return ops.batch_norm_forward(x, None, None, mean, var, 0.1, 1e-5, True)

    expected = torch.ops.aten._native_batch_norm_legit_functional(
        x, None, None, mean, var, True, 0.1, 1e-5
    )
    assert_close(evaluate(training, x, mean, var), expected)
    assert (mean.tolist(), var.tolist()) == ([0] * 6, [1] * 6)
