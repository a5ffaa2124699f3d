"""A GEMM decodes a weight as it reads it, so the decoded weight is never in memory."""

import ctypes
import mmap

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


def test_no_word_is_read_past_the_last_byte(monkeypatch):
    def layer(x, words, scales):
        bits = torch.cat([(words[..., 3:] >> bit) & 1 for bit in range(8)], -1)
        return F.linear(x, bits.float().flatten(1) * scales)

    monkeypatch.setenv("FRIT_CPU", "like-znver3")
    size = 8 * mmap.PAGESIZE
    memory = torch.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), dtype=torch.uint8)
    end = ctypes.c_void_p(memory.data_ptr() + size)
    assert ctypes.CDLL(None).mprotect(end, mmap.PAGESIZE, 0) == 0
    words = memory[:size].view(-1, 128, 4).random_()
    inputs = whole(1, 1024), words, whole(len(words), 1)
    assert torch.equal(torch.compile(layer, backend="frit")(*inputs), layer(*inputs))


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


@pytest.mark.parametrize("junk", [torch.inf, -torch.inf, torch.nan, 3e38])
def test_an_activation_that_is_not_finite_gives_eagers_result(junk):
    weight_format = FORMATS["int4 in halves of a group"]

    def inputs():
        x = whole(1, K)
        x[0, 77] = junk
        return x, *weight_format.make(N, K)

    assert_fused(lambda x, *weight: F.linear(x, weight_format.decode(*weight)), inputs)


def int8(*shape, seed=0):
    """With the extremes, whose products overflow 16 bits in pairs."""
    levels = torch.randint(-128, 128, shape, generator=torch.Generator().manual_seed(seed))
    levels[0], levels[-1] = -128, 127
    return levels.to(torch.int8)


@pytest.mark.parametrize("cpu", ["", "like-znver5", "like-neoverse-n1", "like-aarch64"])
@pytest.mark.parametrize(("rows", "k"), [(1, K), (3, 77), (40, K), (200, 77)])
def test_integer_products_are_exact(rows, k, cpu, monkeypatch):
    monkeypatch.setenv("FRIT_CPU", cpu)
    assert_fused(
        lambda x, weight, other: (torch._int_mm(x, weight.T), torch._int_mm(x, other)),
        lambda: (int8(rows, k), int8(N, k, seed=1), int8(k, 50, seed=2)),
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_pytorchs_own_int8_layer(dtype):
    def inputs():
        return whole(3, K, dtype=dtype), int8(N, K), whole(N, dtype=dtype, seed=1)

    assert_fused(torch.ops.aten._weight_int8pack_mm, inputs)


def test_grouped_mm():
    def inputs():
        experts = whole(4, N, K, dtype=torch.bfloat16, seed=1).mT
        return whole(9, K, dtype=torch.bfloat16), experts, torch.tensor([2, 2, 8, 9]).int()

    assert_fused(lambda x, experts, ends: F.grouped_mm(x, experts, offs=ends), inputs)
