"""The first stage of a reduction leaves a bounded number of results, however long the axis."""

import numpy as np
import pytest
import torch
from backends import on_both_and_a_tiny_gpu
from fusions import define
from numpy.testing import assert_allclose

# Of float64, for a CPU and for an H100's 132 multiprocessors.
MOST_BYTES = {"cpu": 8 * 2**21, "cuda:sm_90": 8 * 64 * 132 * 1024}

REDUCTIONS = {
    "columns": lambda ops, a, b: ops.sum(ops.sin(a[:, None] * b), [1]),
    "rows": lambda ops, a, b: ops.sum(ops.sin(a[:, None] * b), [0]),
    "all": lambda ops, a, b: ops.sum(ops.sin(a[:, None] * b), [0, 1]),
    "maximum": lambda ops, a, b: ops.max(a[:, None] * b, [1]),
    "few columns": lambda ops, a, b: ops.sum(a[:300, None, None] * b[:, None] * b, [1, 2]),
    "short runs": lambda ops, a, b: ops.sum(a[:8, None, None] * b[:, None] * b, [0, 2]),
}


def meta(length):
    return torch.empty(length, device="meta")


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda:sm_90", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_partial_results_stay_few_as_one_definition_meets_longer_axes(name, target):
    fd = define(REDUCTIONS[name], meta(2), meta(2))
    for length in (10**3, 10**4, 10**5, 10**6, 10**7):
        report = fd.explain([meta(length), meta(length)], target)
        assert report.intermediate_bytes <= MOST_BYTES[target], length


@on_both_and_a_tiny_gpu
def test_blocks_that_have_grown_give_the_same_sums(backend):
    rows, length = (20_000, 4_000) if not backend.is_cuda else (1_500, 700)
    a, b = np.linspace(1, 2, rows, dtype=np.float32), np.linspace(0, 1, length, dtype=np.float32)
    (sums,) = define(lambda ops, a, b: ops.sum(a[:, None] * b, [1]), a, b).execute([a, b])
    assert_allclose(sums, a * b.sum(dtype=np.float64), rtol=1e-5)
