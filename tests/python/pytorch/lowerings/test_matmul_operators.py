import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, noise, static_and_dynamic, table
from backends import on_both

import frit
from frit.pytorch.lowerings import matmul


@pytest.fixture(autouse=True)
def without_a_matrix_unit(monkeypatch):
    monkeypatch.setattr(matmul, "_has_matrix_unit", lambda dtype: False)


def operands(dtype=torch.float32):
    shapes = [(2, 5, 6), (2, 6, 7), (7,)]
    return tuple(noise(*shape, dtype=dtype, seed=seed) / 4 for seed, shape in enumerate(shapes))


def products(x, y, bias):
    return x[0] @ y[0], x @ y, x @ y[1], x[0] @ y, y[0] @ bias, bias @ bias, x[0, 0] @ y


def scaled_sums(x, y, bias):
    return (
        F.linear(x, y[0].t(), bias),
        torch.addmm(bias, x[0], y[0], beta=0.5, alpha=3),
        torch.baddbmm(bias, x, y, alpha=0.25),
        torch.addmv(x[0, 0], y[0], bias, beta=2),
    )


@table({"products": products, "scaled sums": scaled_sums})
@static_and_dynamic
def test_products_and_their_gradients(case, dynamic):
    assert_fused(case, operands, dynamic=dynamic, gradients=True, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64], ids=str)
def test_other_dtypes_round_once(dtype):
    exact = scaled_sums(*(x.double() for x in operands(dtype)))
    results = torch.compile(scaled_sums, backend="frit")(*operands(dtype))
    torch.testing.assert_close(results, tuple(x.to(dtype) for x in exact))


def test_a_beta_of_zero_ignores_the_bias():
    def fn(x, y, bias):
        return torch.baddbmm(bias * torch.nan, x, y, beta=0)

    assert_fused(fn, operands)


def test_no_terms():
    assert_fused(F.linear, lambda: (noise(3, 0), noise(4, 0), noise(4)))


def heads(x, weight, bias):
    y = F.gelu(F.linear(x, weight, bias))
    return y.view(2, -1, 12, 64).transpose(1, 2).contiguous()


@on_both
@table({"gelu": lambda *inputs: F.gelu(F.linear(*inputs)), "heads": heads})
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.sweep(every=3)
def test_linear_and_its_epilogue_are_one_kernel(case, dtype):
    def inputs(tokens):
        shapes = [(2, tokens, 768), (768, 768), (768,)]
        return lambda: tuple(noise(*shape, dtype=dtype) / 16 for shape in shapes)

    tolerance = 1e-4 if dtype == torch.float32 else 2e-2
    launches = frit.stats().launches
    assert_fused(case, inputs(9), inputs(70), dynamic=True, rtol=tolerance, atol=tolerance)
    assert frit.stats().launches == launches + 2
    report = frit.explain(case, *inputs(70)())
    assert [kernel.scheduler for kernel in report.kernels] == ["matmul"]
    assert (report.fallbacks, report.cuts) == ([], [])


def test_integers_are_left_to_pytorch():
    work = assert_agrees(lambda x: x @ x + 1, lambda: (noise(4, 4, dtype=torch.int64),))
    assert work.left_to_pytorch == ["mm"]


def test_a_cpu_with_a_matrix_unit_leaves_halves_to_pytorch(monkeypatch):
    monkeypatch.setattr(matmul, "_has_matrix_unit", lambda dtype: dtype == torch.bfloat16)
    (fallback,) = frit.explain(lambda x: (x @ x).relu(), noise(32, 32).bfloat16()).fallbacks
    assert fallback.name == "aten.mm.default"
    assert "AMX" in fallback.reason
