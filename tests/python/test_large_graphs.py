"""Graphs whose size, and not whose shapes, could make a plan slow or large."""

import numpy as np
from backends import on_both, on_cpu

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


@on_cpu
def test_an_update_leaves_views_of_other_inputs_free():
    counter = np.zeros(1, np.int64)
    with frit.FusionDefinition() as fd:
        count, rows = fd.from_array(counter), fd.from_array(ROWS)
        fd.add_output(count + 1, alias_input=count)
        doubled = rows * 2
        for output in (fd.ops.permute(rows, [1, 0]), doubled, doubled[1:]):
            fd.add_output(output)
    turned, whole, tail = fd.execute([counter, ROWS])
    assert counter[0] == 1
    assert np.shares_memory(turned, ROWS)
    assert np.shares_memory(tail, whole)
    np.testing.assert_array_equal(tail, ROWS[1:] * 2)


def test_a_sum_of_embeddings_loads_whole_rows():
    bags = np.arange(32 * 24).reshape(32, 24) % len(ROWS)
    with frit.FusionDefinition() as fd:
        indices, table = fd.from_array(bags), fd.from_array(ROWS)
        fd.add_output(fd.ops.sum(fd.ops.embedding(indices, table), [1]))
    fd.validate([bags, ROWS])
    (kernel,) = fd.explain([bags, ROWS]).kernels
    assert {access.pattern for access in kernel.accesses if access.tensor == "in1"} == {"dense"}
