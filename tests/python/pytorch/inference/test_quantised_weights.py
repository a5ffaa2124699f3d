"""A GEMM decodes a weight as it reads it, so the decoded weight is never in memory."""

import pytest
import torch
import torch.nn.functional as F
from agreement import EXACTLY, assert_fused, assert_refused, table
from products import whole
from programs import schedulers
from weight_formats import FORMATS

import frit
from frit.pytorch.lowerings import matmul

N, K = 304, 384


@pytest.fixture(autouse=True)
def with_products_in_frit(monkeypatch):
    monkeypatch.setattr(matmul, "_has_matrix_unit", lambda dtype: False)


def assert_decodes_in_place(weight_format, rows, dtype=torch.float32):
    def layer(x, *weight):
        return F.linear(x, weight_format.decode(*weight).to(dtype))

    def inputs():
        return whole(rows, K, dtype=dtype), *weight_format.make(N, K)

    assert_fused(layer, inputs, **EXACTLY)
    report = frit.explain(layer, *inputs())
    assert schedulers(report) == ["matmul"], str(report)
    assert report.intermediate_bytes == 0


@table(FORMATS)
@pytest.mark.parametrize("rows", [1, 5, 40, 200])
def test_each_format_is_one_kernel(case, rows):
    assert_decodes_in_place(case, rows)


@table({name: FORMATS[name] for name in ("int8 by group", "int4 in halves of a group")})
@pytest.mark.parametrize("rows", [1, 40, 200])
def test_bfloat16(case, rows):
    assert_decodes_in_place(case, rows, torch.bfloat16)


@table(FORMATS)
@pytest.mark.parametrize("cpu", ["x86-64-v3", "like-znver5", "like-neoverse-n1"])
def test_the_schedules_of_other_cpus(case, cpu, monkeypatch):
    if cpu == "x86-64-v3" and not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("needs AVX2")
    monkeypatch.setenv("FRIT_CPU", cpu)
    assert_decodes_in_place(case, 2)


def test_a_nibble_beyond_its_table_is_an_error():
    decode = FORMATS["a table of 16"].decode

    def inputs():
        packed, entries, scales = FORMATS["a table of 16"].make(N, K)
        return whole(1, K), packed, entries[:15], scales

    assert_refused(lambda x, *weight: F.linear(x, decode(*weight)), inputs)


def chosen_experts(x, experts, choices):
    return x @ experts[choices].mT


@pytest.mark.parametrize("rows", [1, 20])
def test_chosen_experts_are_read_where_they_lie(rows):
    def inputs():
        return whole(2, rows, K), whole(8, N, K, seed=1), torch.tensor([5, -1])

    assert_fused(chosen_experts, inputs, **EXACTLY)
    assert frit.explain(chosen_experts, *inputs()).intermediate_bytes < 100


def test_an_expert_that_does_not_exist_is_an_error():
    assert_refused(chosen_experts, lambda: (whole(2, 1, K), whole(8, N, K), torch.tensor([5, 8])))
