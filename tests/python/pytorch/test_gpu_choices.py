"""What the backend leaves to PyTorch on a GPU, though it fuses it on a CPU."""

import pytest
import torch

import frit

pytestmark = pytest.mark.cuda


def reasons(fn, *inputs):
    return [entry.reason for entry in frit.explain(fn, *inputs, target="cuda:sm_90").fallbacks]


def test_a_long_scan_with_few_rows():
    assert reasons(lambda x: x.cumsum(-1) + 1, torch.ones(200, 500)) == []
    (reason,) = reasons(lambda x: x.cumsum(-1) + 1, torch.ones(2, 50_000))
    assert "rows are too few" in reason


def test_float_atomics_when_results_must_repeat():
    def add_rows(x, rows):
        return x.index_add(0, rows, x)

    inputs = torch.ones(4, 8), torch.zeros(4, dtype=torch.int64)
    assert reasons(add_rows, *inputs) == []
    torch.use_deterministic_algorithms(True)
    try:
        (reason,) = reasons(add_rows, *inputs)
    finally:
        torch.use_deterministic_algorithms(False)
    assert "deterministic" in reason
