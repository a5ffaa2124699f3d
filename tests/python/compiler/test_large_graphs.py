"""Graphs whose size, and not whose shapes, could make a plan slow or large."""

import functools

import numpy as np
import pytest
from backends import on_both, on_cpu
from fusions import define

import frit

pytestmark = on_both

ROWS = np.arange(40 * 64, dtype=np.float32).reshape(40, 64) / 1000


def test_many_disjoint_slices_need_no_cut():
    with frit.FusionDefinition() as fd:
        y = fd.ops.exp(fd.from_array(ROWS, static_sizes=True))
        for row in range(len(ROWS)):
            fd.add_output(y[row] + row)
    fd.validate([ROWS])
    assert fd.explain([ROWS]).cuts == []


def test_a_chain_of_stencils_is_cut_with_its_reason():
    with frit.FusionDefinition() as fd:
        y = fd.from_array(ROWS, static_sizes=True)
        for _ in range(12):
            y = (y[:, :-2] + y[:, 1:-1] + y[:, 2:]) / 3
        fd.add_output(y)
    fd.validate([ROWS])
    report = fd.explain([ROWS])
    assert 2 <= len(report.kernels) <= 4
    assert all("different indices" in cut.reason for cut in report.cuts)


def test_each_step_of_a_large_stencil_is_computed_once():
    def smoothed(ops, y):
        for _ in range(4):
            y = (y[:-2, 1:-1] + y[2:, 1:-1] + y[1:-1, :-2] + y[1:-1, 2:]) / 4
        return y

    image = np.tile(ROWS, (5, 3))
    fd = define(smoothed, image, static=True)
    fd.validate([image])
    report = fd.explain([image])
    assert len(report.kernels) == 4
    assert all("a stencil" in cut.reason for cut in report.cuts)


@pytest.mark.parametrize(("count", "kernels"), [(10, 1), (400, 2)])
def test_a_costly_table_is_stored_if_it_is_gathered_many_times_over(count, kernels):
    inputs = [ROWS, np.arange(count) * 7 % len(ROWS)]
    fd = define(lambda ops, x, i: ops.index_select(ops.tanh(x), i, 0), *inputs, static=True)
    fd.validate(inputs)
    assert len(fd.explain(inputs).kernels) == kernels


@on_cpu
@pytest.mark.parametrize("projects", [False, True])
def test_an_unrolled_recurrence_has_no_more_distinct_kernels_for_more_steps(projects):
    def recurrence(length, ops, x, weight):
        steps = x @ weight if projects else x
        state = steps[0]
        for step in range(1, length):
            state = ops.tanh(state @ weight + steps[step])
        return state

    def distinct_kernels(length):
        inputs = [np.resize(ROWS, (length, 2, 16)), ROWS[:16, :16] / 10]
        fd = define(functools.partial(recurrence, length), *inputs, static=True)
        fd.validate(inputs)
        return len({kernel.source for kernel in fd.explain(inputs).kernels})

    assert distinct_kernels(60) == distinct_kernels(300) <= 4


@on_cpu
def test_a_program_that_works_in_chunks_stays_in_chunks():
    def nearest(ops, x, y):
        return ops.cat([ops.cumsum(x[k : k + 1024] @ y, -1)[:, -1] for k in range(0, 4096, 1024)])

    inputs = [np.resize(ROWS, (4096, 4)), np.resize(ROWS, (4, 4096))]
    fd = define(nearest, *inputs, static=True)
    kernels = [kernel.scheduler for kernel in fd.explain(inputs).kernels]
    assert kernels[:8] == ["matmul", "scan"] * 4


def test_cats_within_cats_become_one():
    with frit.FusionDefinition() as fd:
        joined = fd.from_array(ROWS, static_sizes=True)
        for _ in range(20):
            joined = fd.ops.cat([joined, -fd.from_array(ROWS, static_sizes=True)], 1)
        fd.add_output(joined)
    inputs = [ROWS + k for k in range(21)]
    fd.validate(inputs)
    assert len(fd.explain(inputs).kernels) == 1


def test_many_updates_share_a_few_kernels_and_need_no_buffer():
    inputs = [np.full(100, k, np.float32) for k in range(300)]
    with frit.FusionDefinition() as fd:
        for array in inputs:
            x = fd.from_array(array)
            fd.add_output(x * x + x, alias_input=x)
    compiled = frit.stats().kernels_compiled
    assert fd.execute(inputs) == []
    assert [array[-1] for array in inputs] == [k * k + k for k in range(300)]
    report = fd.explain(inputs)
    assert 2 <= len(report.kernels) <= 6
    assert frit.stats().kernels_compiled - compiled <= 3
    assert report.intermediate_bytes == 0
