"""What `grouped_mm` computes, and that it reads each matrix where it lies."""

import itertools

import pytest
import torch
from backends import on_both, on_cpu
from fusions import define
from products import assert_exact, whole

import frit

pytestmark = on_both

K, N = 24, 40


def grouped(ops, *tensors):
    return ops.grouped_mm(*tensors)


def operands(sizes, spare=0):
    ends = torch.tensor(list(itertools.accumulate(sizes)), dtype=torch.int32)
    return [whole(sum(sizes) + spare, K), whole(len(sizes), K, N, seed=1), ends]


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize(
    ("sizes", "spare"),
    [([0, 1, 0, 1], 0), ([3, 0, 1], 0), ([50, 0, 7, 90], 0), ([0, 33], 5), ([0, 0], 3), ([0], 0)],
    ids=str,
)
def test_each_group_of_rows_has_its_own_matrix(sizes, spare, static):
    rows, matrices, _ = inputs = operands(sizes, spare)
    pieces = zip(rows.split([*sizes, spare]), [*matrices, torch.zeros(K, N)], strict=True)
    (ours,) = define(grouped, *inputs, static=static).execute(inputs)
    assert_exact(ours, torch.cat([part @ matrix for part, matrix in pieces]))


@pytest.mark.parametrize("sizes", [[0, 1, 0, 1], [50, 0, 7, 30]], ids=str)
def test_no_matrix_is_copied(sizes):
    inputs = operands(sizes)
    inputs[:2] = whole(sum(sizes), 500), whole(4, 500, 600)
    report = define(grouped, *inputs, static=True).explain(inputs)
    assert report.intermediate_bytes < inputs[1][0].nbytes


@on_cpu
@pytest.mark.parametrize("ends", [[3, 2], [-1, 2], [2, 5]], ids=str)
def test_offsets_that_do_not_fit_are_an_error(ends):
    inputs = [*operands([2, 2])[:2], torch.tensor(ends)]
    with pytest.raises(frit.Error, match="the offsets must not fall"):
        define(grouped, *inputs).execute(inputs)


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize(
    ("matrices", "message"),
    [
        (whole(1, K - 1, N), r"grouped_mm: .*\[1, 23, 40\]"),
        (whole(1, K, N).double(), "the rows are float32, but the matrices are float64"),
        (whole(0, K, N), "grouped_mm: there must be at least one matrix"),
    ],
    ids=["K", "dtype", "none"],
)
def test_matrices_that_do_not_fit_are_an_error(matrices, message, static):
    inputs = [whole(4, K), matrices, torch.tensor([4])[: len(matrices)]]
    with pytest.raises(frit.Error, match=message):
        define(grouped, *inputs, static=static).execute(inputs)


def test_other_ranks_are_refused():
    with pytest.raises(frit.Unsupported, match=r"not \[4, 24\] times \[24, 40\]"):
        define(grouped, whole(4, K), whole(K, N), torch.tensor([4]), static=True)
