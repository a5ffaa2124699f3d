"""A reduction reads its input once, in full vectors, and stores at most a few partial results."""

import math

import pytest
import torch
from backends import on_both_and_a_tiny_gpu
from programs import (
    assert_one_kernel,
    assert_passes_over,
    assert_vectorised,
    define,
    noise,
    planned,
    schedulers,
)

pytestmark = on_both_and_a_tiny_gpu

HUGE = 10**7


def summed(axes):
    return lambda ops, x: ops.sum(x, axes)


@pytest.mark.parametrize("axes", [[2], [0], [1], [0, 2], [1, 2], [0, 1, 2]], ids=str)
def test_a_small_sum_over_any_axes_is_one_kernel(axes, backend):
    report = planned(summed(axes), noise(7, 9, 67))
    # For the tiny GPU, all of it is too much for one block.
    if backend.name != "tiny" or len(axes) < 3:
        assert_one_kernel(report, "reduction")
    assert_vectorised(report.kernels[0], "in0", on_gpu=1)


@pytest.mark.parametrize("shape", [(100_000, 3), (5000, 33), (512, 4099)], ids=str)
def test_many_rows_are_one_kernel(shape):
    x = noise(*shape)
    report = planned(summed([1]), x, shapes=[[-1, -1]])
    assert_one_kernel(report, "reduction")
    assert report.bytes_moved == x.nbytes + 4 * shape[0]


@pytest.mark.parametrize(
    ("shape", "axes"), [((HUGE,), [0]), ((3, 10**6), [1]), ((8192, 256), [0])], ids=str
)
def test_few_long_rows_or_long_columns_take_two_stages(shape, axes, backend):
    x = noise(*shape) + 1
    report = planned(summed(axes), x)
    # Three rows are enough to fill the tiny GPU.
    if backend.name != "tiny" or shape[0] != 3:
        assert schedulers(report) == ["reduction"] * 2, str(report)
        assert report.cuts
    assert_passes_over(report, x, 1)
    assert_vectorised(report.kernels[0], "in0")


def several(ops, x):
    return ops.sum(x, [1]), ops.mean(x * x, [1]), ops.max(x, [1]), ops.any(x > 3, [1])


def consumed(ops, x):
    return ops.rsqrt(ops.max(x, [1]) - ops.min(x, [1]))


def welford(ops, x):
    return ops.welford(x, [1])[:2]


@pytest.mark.parametrize("program", [several, consumed, welford])
def test_reductions_of_the_same_rows_share_one_pass(program):
    x = noise(64, 1000)
    report = planned(program, x)
    assert_one_kernel(report, "reduction")
    assert_passes_over(report, x, 1)


@pytest.mark.parametrize("axis", [0, 1])
def test_argmax_gives_the_first_of_a_tie_and_the_first_nan(axis):
    x = noise(40, 67).round()
    x[0, [21, 66]], x[[9, 30], 5], x[1], x[:, 2] = math.nan, math.nan, -math.inf, 0
    report = planned(lambda ops, x: (ops.argmax(x, axis), ops.argmin(x, axis)), x)
    assert_one_kernel(report, "reduction", "normalization")


def test_a_reshape_that_mixes_reduced_and_kept_axes():
    def program(ops, x):
        return ops.sum(ops.reshape(ops.sin(x), [4, 90]), [1])

    assert_one_kernel(planned(program, noise(6, 60)), "reduction")


def test_a_sum_over_an_axis_of_one_element():
    report = planned(lambda ops, x: ops.sin(ops.sum(x, [1])), noise(50, 1))
    assert_one_kernel(report, "pointwise", "reduction")


def test_a_sum_over_an_empty_axis():
    report = planned(lambda ops, x: ops.cos(ops.sum(x, [1])), noise(50, 0))
    assert_one_kernel(report, "pointwise", "reduction")


def test_a_sum_over_an_expanded_axis_counts_every_repeat():
    report = planned(lambda ops, x: ops.sum(ops.expand(x, [50, 37]), [1]), noise(50, 1))
    assert_one_kernel(report, "pointwise", "reduction")


def cheap_chain(ops, x):
    return -abs(x)


def summed_apart(ops, y):
    """The second sum needs all of the first, so they are in two kernels."""
    return ops.sum(y * ops.sum(y, [0], keepdim=True), [1])


def test_a_chain_that_two_kernels_use_is_recomputed_in_each():
    x = noise(512, 512)
    report = planned(lambda ops, x: summed_apart(ops, cheap_chain(ops, x)), x)
    assert len(report.kernels) >= 2
    assert_passes_over(report, x, 2)


def test_a_chain_that_is_also_an_output_is_read_back():
    def program(ops, x):
        y = cheap_chain(ops, x)
        return y, summed_apart(ops, y)

    x = noise(512, 512)
    report = planned(program, x)
    readers = [k for k in report.kernels if any(access.tensor == "in0" for access in k.accesses)]
    assert len(readers) == 1, str(report)
    assert_passes_over(report, x, 3)


def test_a_scan_fuses_with_its_producer():
    assert_one_kernel(planned(lambda ops, x: ops.cumsum(ops.sin(x), 1), noise(20, 300)), "scan")


def test_a_scatter_fuses_with_its_updates():
    def program(ops, base, index, x):
        return ops.scatter_add(base, index, ops.sin(x), 0)

    index = (noise(50, 20, seed=1) * 10).long() % 7
    report = planned(program, noise(7, 20), index, noise(50, 20))
    assert schedulers(report)[-1] == "scatter", str(report)
    assert report.intermediate_bytes == 0, str(report)


def test_opposite_layouts_are_transposed_in_tiles():
    report = planned(lambda ops, x, y: x + ops.transpose(y, 0, 1), noise(515, 260), noise(260, 515))
    assert_one_kernel(report, "transpose")


def errors_against_float64(program, eager, x):
    """The largest of Frit's, and the largest that is as good as eager's.

    Either may be lucky in its last bits, so that is twice eager's, and two units in the last place.
    """
    exact = eager(x.double())
    ours = define(program, [x]).execute([x])[0]
    last_place = torch.finfo(torch.float32).eps * exact.abs().max()
    return (ours - exact).abs().max(), 2 * (eager(x) - exact).abs().max() + 2 * last_place


ACCURACY_CASES = {
    "sum": (summed([0]), torch.sum, (HUGE,), 1),
    "layer norm": (
        lambda ops, x: ops.layer_norm(x, [HUGE]),
        lambda x: torch.layer_norm(x, [HUGE]),
        (HUGE,),
        1,
    ),
    "variance of rows": (lambda ops, x: ops.var_mean(x, [1]), lambda x: x.var(1), (8, 5000), 1e5),
    "variance of columns": (
        lambda ops, x: ops.var_mean(x, [0]),
        lambda x: x.var(0),
        (10**5, 16),
        1e5,
    ),
}


@pytest.mark.parametrize("case", ACCURACY_CASES.values(), ids=ACCURACY_CASES.keys())
def test_float32_is_as_accurate_as_eagers(case):
    program, eager, shape, mean = case
    ours, allowed = errors_against_float64(program, eager, noise(*shape) + mean)
    assert ours <= allowed
