import driver
import emulator
import pytest
import torch
from agreement import mm, noise
from torch._dynamo.testing import CompileCounter

import frit
from frit.pytorch import reporting


def test_a_fused_function_is_one_kernel():
    report = frit.explain(lambda x: (x.sin() + 1).t(), noise(8, 32))
    assert len(report.kernels) == 1
    assert (report.fallbacks, report.copies, report.cuts) == ([], [], [])
    assert report.intermediate_bytes == 0


def test_reports_merge_across_operators_and_graph_breaks():
    def fn(x):
        y = mm(x.sin(), x)
        torch._dynamo.graph_break()
        return y.median(0).values + 1

    report = frit.explain(fn, noise(8, 8))
    assert [kernel.name for kernel in report.kernels] == ["region0.kernel0", "region1.kernel0"]
    assert [remark.name for remark in report.fallbacks] == [
        "frit_tests.mm.default",
        "aten.median.dim",
    ]
    assert all(remark.reason for remark in report.fallbacks)
    assert [remark.bytes for remark in report.fallbacks] == [256, 8 * (4 + 8)]
    assert [cut.bytes for cut in report.cuts] == [report.intermediate_bytes] == [256]
    assert "frit_tests.mm.default" in str(report)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_an_update_is_reported_but_not_made(requires_grad):
    x = noise(4, 4).requires_grad_(requires_grad) * 1
    report = frit.explain(lambda x: x.mul_(2) + 1, x)
    # Autograd must see the update of a tensor that it tracks, so PyTorch makes that one.
    by_pytorch = [(copy.name, copy.bytes) for copy in report.copies if "PyTorch" in copy.reason]
    assert by_pytorch == ([("aten.copy_.default", 64)] if requires_grad else [])
    assert report.fallbacks == []
    assert torch.equal(x, noise(4, 4))


def test_a_modules_buffers_and_the_generator_are_left_as_they_were():
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(4), torch.nn.Dropout())
    x = noise(8, 4)

    def state():
        return [(b.clone(), b._version) for b in model.buffers()], torch.get_rng_state()

    before = state()
    assert frit.explain(model, x).fallbacks == []
    torch.testing.assert_close(state(), before, rtol=0, atol=0)


def decided_by_its_values(x):
    y = (x.sin() + torch.ones_like(x.t())).softmax(1)
    return y * 2 if y.sum().round() == len(x) else y @ y


@pytest.mark.cuda
@pytest.mark.parametrize("has_llvm", [True, False])
def test_cpu_tensors_are_explained_for_a_gpu_that_is_not_there(has_llvm, monkeypatch):
    def refuse(_inputs):
        raise frit.Unsupported("this build of Frit has no LLVM")

    if not has_llvm:
        monkeypatch.setattr(reporting, "launcher", lambda _fusion: refuse)
    report = frit.explain(decided_by_its_values, noise(8, 8), target="cuda:sm_100")
    assert (report.target, report.fallbacks) == ("cuda:sm_100", [])
    assert {kernel.name.partition(".")[0] for kernel in report.kernels} == {"region0", "region1"}
    assert all(".target sm_100" in kernel.ptx for kernel in report.kernels)
    assert not driver.is_emulated() or emulator.launches() == []


@pytest.mark.cuda
def test_a_product_is_explained_as_it_would_run_on_the_gpu():
    report = frit.explain(lambda x: (x @ x).relu(), noise(8, 8), target="cuda:sm_90")
    assert [remark.name for remark in report.fallbacks] == ["aten.mm.default"]
    assert [kernel.scheduler for kernel in report.kernels] == ["pointwise"]


def test_the_callers_compiled_function_is_not_disturbed():
    def fn(x):
        return x + 1

    counter = CompileCounter()
    compiled = torch.compile(fn, backend=counter)
    with torch._dynamo.config.patch(recompile_limit=2):
        compiled(noise(2))
        for length in (3, 4, 5):
            assert len(frit.explain(fn, noise(length)).kernels) == 1
        compiled(noise(2))
        assert counter.frame_count == 1
        compiled(noise(6))
        assert counter.frame_count == 2
