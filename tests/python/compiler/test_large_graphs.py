"""Graphs whose size, and not whose shapes, could make a plan slow or large."""

import numpy as np
from backends import on_both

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
