"""A reduction that needs its row's maximum or mean reads a long row in the same pass as that."""

import math

import pytest
import torch
from backends import on_both, on_cpu
from fusions import define

import frit

pytestmark = on_both

LENGTH = 70_001


def noise(rows=3, length=LENGTH):
    return 3 * torch.randn(rows, length, generator=torch.Generator().manual_seed(0))


def with_special_values():
    x = noise(8)
    x[0] = x[1, :-1] = x[2, 5000:] = -math.inf
    x[3, [4096, 60_000]] = math.inf
    x[4, [9000, LENGTH - 1]] = math.nan
    x[5] = 7
    x[6] += torch.arange(LENGTH) / 100
    return x


def log_sum_exp(ops, x):
    peak = ops.max(x, [1], keepdim=True)
    shift = ops.where(ops.eq(ops.abs(peak), math.inf), 0.0, peak)
    return ops.log(ops.sum(ops.exp(x - shift), [1], keepdim=True)) + shift


def variance(ops, x):
    deviations = x - ops.mean(x, [1], keepdim=True)
    return ops.mean(deviations * deviations, [1])


# Each with its reference, and with how often it must read a row.
PROGRAMS = {
    "softmax": (lambda ops, x: ops.softmax(x, 1), lambda x: x.softmax(1), 2),
    "one log-probability": (
        lambda ops, x: ops.log_softmax(x, 1)[:, 9],
        lambda x: x.log_softmax(1)[:, 9],
        1,
    ),
    "logsumexp": (log_sum_exp, lambda x: x.logsumexp(1, keepdim=True), 1),
    "argmax": (lambda ops, x: ops.argmax(x, 1), lambda x: x.argmax(1), 1),
    "argmin": (lambda ops, x: ops.argmin(x, 1), lambda x: x.argmin(1), 1),
    "variance": (variance, lambda x: x.var(1, correction=0), 1),
}


def assert_close(fd, reference, x):
    (ours,) = fd.execute([x])
    expected = reference(x.double()).to(ours.dtype)
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-9, equal_nan=True)


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_row_is_read_once_for_all_its_reductions(name, static):
    program, reference, reads = PROGRAMS[name]
    x = noise()
    fd = define(program, x, static=static)
    assert_close(fd, reference, x)
    written = x.nbytes if name == "softmax" else 0
    assert fd.explain([x]).bytes_moved - written < (reads + 0.1) * x.nbytes


@pytest.mark.parametrize("name", PROGRAMS)
def test_infinities_nans_and_ties(name):
    program, reference, _ = PROGRAMS[name]
    x = with_special_values()
    assert_close(define(program, x), reference, x)


@on_cpu
@pytest.mark.parametrize("name", ["softmax", "argmax"])
def test_one_plan_serves_whole_and_partial_blocks(name):
    program, reference, _ = PROGRAMS[name]
    fd = define(program, noise())
    assert_close(fd, reference, noise())
    compiled = frit.stats().kernels_compiled
    for length in (LENGTH + 4, 20 * 4096 + 1):
        assert_close(fd, reference, noise(length=length))
    assert frit.stats().kernels_compiled == compiled
    assert_close(fd, reference, noise(length=20 * 4096))
