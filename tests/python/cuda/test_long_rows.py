"""Rows of a vocabulary's length: aligned accesses however they start, and one pass to reduce."""

import math

import emulator
import pytest
import torch
from backends import on_cuda
from programs import TorchOps, as_list, cut, define, noise

import frit

on_gpus = pytest.mark.backends("cuda", "tiny")


def softmax(ops, x):
    return ops.softmax(x, -1)


def log_softmax(ops, x):
    return ops.log_softmax(x, -1)


def log_sum_exp(ops, x):
    """As PyTorch does, it shifts by 0 where the maximum is infinite."""
    top = ops.max(x, [-1], True)
    shift = ops.where(abs(top) == math.inf, 0.0, top)
    return ops.sum(ops.exp(x - shift), [-1]), shift


def layer_norm(ops, x):
    return ops.layer_norm(x, [ops.size(x, -1)])


def scaled_rms(ops, x, y):
    return x * ops.rsqrt(ops.mean(y * y, [-1], True)), ops.argmax(x, -1)


def check(program, *inputs, shapes=None, fd=None):
    fd = fd or define(program, inputs, shapes)
    exact = as_list(program(TorchOps, *(x.double() for x in inputs)))
    for ours, theirs in zip(fd.execute(inputs), exact, strict=True):
        rtol = max(torch.finfo(ours.dtype).eps, 1e-5) if ours.is_floating_point() else 0
        atol = 1e-30 if program is softmax else rtol
        torch.testing.assert_close(
            ours.double(), theirs.double(), rtol=rtol, atol=atol, equal_nan=True
        )
    return fd.explain(inputs)


def widths(kernel, tensor):
    """Of its accesses along the rows."""
    return {a.vector_width for a in kernel.accesses if a.tensor == tensor and a.pattern == "dense"}


@on_gpus
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("length", [131, 1023, 1025, 4098, 12_001])
@pytest.mark.parametrize("program", [softmax, layer_norm])
def test_a_row_of_odd_length_moves_in_whole_vectors(program, length, dtype):
    x = noise(max(9, 20_000 // length), length, dtype=dtype)
    (kernel,) = check(program, x).kernels
    assert widths(kernel, "in0") == widths(kernel, "out0") == {16 // dtype.itemsize}


@on_cuda
@pytest.mark.emulator
@pytest.mark.parametrize("length", [1025, 16_001, 25_001])
def test_a_peeled_row_is_held_with_no_bank_conflict(length):
    (kernel,) = check(softmax, noise(17, length)).kernels
    assert (kernel.launches[0].shared_bytes > 4 * length) == (length > 16_384)
    assert emulator.bank_conflicts() == 0


@on_cuda
def test_rows_that_all_start_one_element_late_are_peeled():
    def later(ops, x):
        return ops.sum(cut(ops, x, 1, 1), [1])

    (kernel,) = check(later, noise(40, 1024, dtype=torch.float64)).kernels
    assert widths(kernel, "in0") == {2}


@on_gpus
def test_tensors_whose_rows_start_differently():
    check(scaled_rms, noise(30, 1001), noise(30, 1004, seed=1)[:, 2:1003])


@on_cuda
def test_odd_lengths_share_a_kernel():
    fd = define(softmax, [noise(1, 1)], [[-1, -1]])
    before = frit.stats().kernels_compiled
    for length in (1031, 1302, 1999, 2047, 2050):
        (kernel,) = check(softmax, noise(20, length), fd=fd).kernels
        assert widths(kernel, "in0") == {4}
    assert frit.stats().kernels_compiled - before == 1


def awkward_rows(length):
    x = 10 * noise(9, length)
    x[1, : length - 5] = -math.inf
    x[2] = -math.inf
    x[3, length // 2] = math.inf
    x[4, length // 3] = math.nan
    x[5] = torch.linspace(-60, 0, length)
    x[6] = torch.finfo(x.dtype).min
    x[7, -1] = torch.finfo(x.dtype).max
    x[8] -= 1e6
    return x


@on_gpus
@pytest.mark.parametrize("program", [softmax, log_softmax, log_sum_exp])
@pytest.mark.parametrize("length", [20_003, 70_001])
def test_a_running_maximum_keeps_the_results_of_infinities_and_nans(program, length):
    x = awkward_rows(length)
    fd = define(program, [x])
    references = (as_list(program(TorchOps, each)) for each in (x, x.double()))
    for ours, eager, exact in zip(fd.execute([x]), *references, strict=True):
        # The logarithm of a sum near 1 shows that sum's last bit, which eager too may have wrong.
        expected = torch.where((ours - exact).abs() < (ours - eager).abs(), exact.float(), eager)
        torch.testing.assert_close(ours, expected, rtol=2e-5, atol=1e-30, equal_nan=True)
    assert "exp2f" in fd.explain([x]).kernels[0].source


@on_cuda
def test_a_few_long_rows_are_reduced_in_blocks_and_read_twice_in_all():
    x = noise(2, 151_665)
    report = check(softmax, x)
    assert report.kernels[0].launches[0].blocks >= 16
    assert report.bytes_moved < 3.05 * x.nbytes


@on_cuda
def test_a_shift_that_is_not_the_maximum_has_its_own_pass():
    def above_minimum(ops, x):
        return ops.sum(ops.exp(x - ops.min(x, [-1], True)), [-1])

    x = noise(2, 20_000)
    x[1, 7] = -math.inf
    check(above_minimum, x)


@on_gpus
@pytest.mark.parametrize("length", [30_001, 70_000])
def test_a_norm_in_one_pass_is_accurate_far_from_zero_and_keeps_nans(length):
    x = noise(6, length)
    x[1] += 1e5
    x[2, 0] = 1e4
    x[3, 0] = math.inf
    x[4, 5] = math.nan
    x[5] = 3
    report = check(layer_norm, x)
    assert report.bytes_moved < 3.1 * x.nbytes


@on_cuda
def test_a_variance_written_by_hand_is_one_pass():
    def by_hand(ops, x):
        deviation = x - ops.mean(x, [-1], True)
        return ops.mean(deviation * deviation, [-1])

    (kernel,) = check(by_hand, noise(2, 60_000) + 100).kernels
    assert [(a.tensor, a.vector_width) for a in kernel.accesses].count(("in0", 4)) == 1


@on_gpus
@pytest.mark.parametrize("shape", [(512, 518), (70_001,)])
def test_a_pointwise_kernel_whose_input_starts_misaligned_writes_each_element(shape):
    x = noise(*shape)
    fd = define(lambda ops, x: x[9:-1] * 2, [x], [shape])
    torch.testing.assert_close(fd.execute([x]), [x[9:-1] * 2])
