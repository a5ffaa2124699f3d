import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, mm, noise, static_and_dynamic, table

import frit
from frit.pytorch import backend, compiler


@torch.library.custom_op("frit_tests::triple", mutates_args=())
def triple(x: torch.Tensor) -> torch.Tensor:
    return 3 * x


triple.register_fake(torch.empty_like)


def square():
    return noise(6, 6), noise(6, 6, seed=1) / 8


@table(
    {
        "independent chains": (lambda x, w: (x.sin(), w.cos()), 1, []),
        "chains behind operators": (lambda x, w: (mm(x, w).sin(), mm(w, x).cos()), 1, ["mm"] * 2),
        "chains before operators": (lambda x, w: (mm(x.sin(), w), mm(w.cos(), x)), 1, ["mm"] * 2),
        "a path around an operator": (lambda x, w: (y := x.sin()) + mm(y, w), 2, ["mm"]),
        "views alone": (lambda x, w: mm(x.t(), w[:, 1:]).flatten(), 0, ["mm"]),
        "softmax": (lambda x, w: (x * 2).softmax(-1) + w, 1, []),
        "norm": (lambda x, w: F.layer_norm(x + w, [6]).relu(), 1, []),
        "gather": (lambda x, w: x[(w[0] > 0).long()] * 2, 1, []),
        "several indices": (lambda x, w: x[(i := (w[0] > 0).long()), i] * 2, 1, []),
        "several results": (lambda x, w: sum(x.kthvalue(2)) * 2, 1, ["kthvalue"]),
        "custom operator": (lambda x, w: triple(x + w) - w, 2, ["triple"]),
        "other dtype": (lambda x, w: x.to(torch.float8_e5m2fnuz).float() + w, 1, ["_to_copy"] * 2),
        "complex numbers": (lambda x, w: (x.cfloat() * 2j).imag + w, 1, []),
        "a sort": (lambda x, w: sum(x.sort(0)) * 2, 1, []),
        "strided views": (lambda x, w: (x * w).diagonal() + x.unfold(0, 6, 1), 1, []),
        "views that Frit lacks": (lambda x, w: (x * w)[:, :2].as_strided([6], [2]) + x, 2, []),
        "control flow": (
            lambda x, w: torch.cond(w[0, 0] > 0, torch.sin, torch.cos, (x * 2,)) + 1,
            2,
            ["cond"],
        ),
        "random numbers that PyTorch draws": (
            lambda x, w: (torch.randint_like(mm(x, w) + 1, 9) * 2, torch.randperm(6) + w),
            2,
            ["mm", "randint_like", "randperm"],
        ),
    }
)
@static_and_dynamic
def test_regions_are_few_and_other_operators_stay_whole(case, dynamic):
    fn, regions, left_to_pytorch = case
    work = assert_agrees(fn, square, dynamic=dynamic)
    assert (work.regions, work.left_to_pytorch) == (regions, left_to_pytorch)


def test_work_on_inputs_waits_for_its_reader(monkeypatch):
    regions, define = [], compiler.define
    monkeypatch.setattr(compiler, "define", lambda region: regions.append(region) or define(region))
    assert_agrees(lambda x, w: mm(x.sin(), w) * w.cos() + torch.ones(6), square)
    assert [len(region.outputs) for region in regions] == [1, 1]


def test_other_devices_stay_in_pytorch():
    report = frit.explain(lambda x: x + 1, torch.empty(3, device="meta"))
    assert not report.kernels
    assert "device meta" in report.fallbacks[0].reason


def test_sizes_that_depend_on_data_stay_in_pytorch():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        work = assert_agrees(lambda x, w: ((x > 0).nonzero() * 2, w + 1), square)
    assert work.left_to_pytorch == ["nonzero", "mul"]


@pytest.mark.exhaustive
def test_a_long_chain_is_one_region():
    def fn(x, w):
        for _ in range(300):
            x = x.t() * 0.5 + w
        return x

    assert_fused(fn, square)


def test_a_fault_in_frit_is_not_hidden(monkeypatch):
    def fail(region):
        raise frit.InternalError("the definition went wrong")

    monkeypatch.setattr(compiler, "define", fail)
    with pytest.raises(RuntimeError, match="the definition went wrong"):
        torch.compile(torch.sin, backend=backend)(noise(3))


@pytest.mark.fails_a_kernel
def test_integer_division_by_zero_raises():
    with pytest.raises(frit.Error, match="zero"):
        torch.compile(lambda x: 5 // x, backend=backend)(torch.arange(3))


@pytest.mark.parametrize(("rows", "regions"), [(8, 2), (1200, 4)])
def test_large_chunks_are_made_one_at_a_time(rows, regions):
    def fn(x, w):
        return torch.cat([(chunk * w).kthvalue(2).values for chunk in x.chunk(3)])

    assert assert_agrees(fn, lambda: (noise(3 * rows, 1), noise(1000, seed=1))).regions == regions


@table(
    {
        "a merge": (lambda x: x.sin().flatten(1), False),
        "a merged stack": (lambda x: torch.stack([x, -x], -1).flatten(2), False),
        "other factors": (lambda x: x.sin().view(4, 6), True),
        "beside its base": (lambda x: ((y := x.sin()).flatten(), y), True),
    }
)
def test_a_region_writes_a_merged_result_in_its_final_shape(case):
    fn, needs_a_view = case
    x, compiled = noise(2, 3, 4), torch.compile(fn, backend=backend)
    torch.testing.assert_close(compiled(x), fn(x))
    with torch.profiler.profile() as profile:
        compiled(x)
    assert any("view" in event.name for event in profile.events()) == needs_a_view
