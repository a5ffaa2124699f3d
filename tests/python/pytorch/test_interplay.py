"""The backend beside PyTorch's other machinery."""

import numpy as np
import pytest
import torch
from agreement import assert_agrees, assert_fused, mm, noise, pair, watching
from torch.autograd import forward_ad

import frit
from frit.pytorch import backend, compiler


def test_a_function_written_in_numpy_is_fused():
    def forces(positions):
        offsets = positions[None] - positions[:, None]
        return np.sum(offsets * (np.sum(offsets**2, -1, keepdims=True) + 0.01) ** -1.5, 1)

    positions = noise(20, 3).double().numpy()
    with watching() as work:
        ours = torch.compile(forces, backend=backend)(positions)
    assert type(ours) is np.ndarray
    np.testing.assert_allclose(ours, forces(positions))
    assert (work.regions, work.left_to_pytorch) == (1, [])


def test_inference_mode():
    with torch.inference_mode():
        assert_fused(lambda x, y: (x.add_(y).softmax(1), y.t()), pair)


def test_gradients_of_each_sample_by_torch_func():
    assert_fused(torch.vmap(torch.func.grad(lambda x, y: (x * y).sin().softmax(0)[1])), pair)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*:FutureWarning")
def test_a_later_call_with_dual_tensors_keeps_their_tangents():
    square = torch.compile(lambda x: x * x, backend=backend)
    x = torch.arange(3.0)
    square(x)
    with forward_ad.dual_level():
        result = forward_ad.unpack_dual(square(forward_ad.make_dual(x, torch.ones(3))))
    assert [part.tolist() for part in result] == [[0, 1, 4], [0, 2, 4]]


def test_numbers_that_are_read_from_tensors():
    with torch._dynamo.config.patch(capture_scalar_outputs=True):
        assert_agrees(lambda x, y: x * y.max().item() + (y > 0).sum().item(), pair)


@torch.library.custom_op("frit_tests::increment", mutates_args=["x"])
def increment(x: torch.Tensor) -> None:
    x.add_(1)


def test_a_custom_operator_that_mutates_is_seen_only_by_later_reads():
    def fn(x, y):
        doubled = x * 2
        before = doubled.sin() + y
        increment(doubled[1:])
        increment(y)
        return before, doubled + y

    assert_agrees(fn, pair)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_the_report_lists_what_runs_between_regions_with_its_reason():
    def fn(x, y):
        totals = mm(x.sin(), y.t()).cos().logcumsumexp(-1)
        return torch.fft.rfft(totals * 2).chalf().cfloat().abs() + 1

    report = frit.explain(fn, *pair())
    assert [(remark.name, remark.reason) for remark in report.fallbacks] == [
        ("frit_tests.mm.default", "it is a custom operator"),
        ("aten.logcumsumexp.default", "Frit has no lowering for this operator"),
        ("aten._fft_r2c.default", "Frit has no lowering for this operator"),
        *[("aten._to_copy.default", "Frit has no dtype for torch.complex32")] * 2,
    ]
    assert len(report.kernels) == 4


def test_a_fault_in_compiling_the_gradients_is_not_hidden(monkeypatch):
    def fail(region):
        raise frit.InternalError("the definition went wrong")

    y = torch.compile(torch.sin, backend=backend)(noise(3).requires_grad_())
    monkeypatch.setattr(compiler, "define", fail)
    with pytest.raises(frit.InternalError, match="the definition went wrong"):
        y.sum().backward()


def test_a_fault_in_a_region_carries_a_script_that_runs_it(monkeypatch):
    def fail(*_):
        raise frit.InternalError("planted")

    with monkeypatch.context() as patches:
        patches.setattr(compiler, "open_profilers", [None])
        patches.setattr(compiler, "profiled", fail)
        with pytest.raises(frit.InternalError, match="planted") as raised:
            torch.compile(lambda x: x.sin().sum(0), backend=backend)(noise(3, 4))
    launches = frit.stats().launches
    assert "aten.sin" in raised.value.script
    exec(raised.value.script, {})
    assert frit.stats().launches > launches
