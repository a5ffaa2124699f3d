"""Explaining a call for a GPU, which needs neither the GPU nor the tensors' memory."""

import subprocess
import sys

import driver
import emulator
import pytest
import torch
from device_array import DeviceArray
from fusions import define
from torch._subclasses import FakeTensorMode

import frit

X = torch.ones(8, 512)


def doubled(ops, x):
    return x + x


def load_width(report):
    (kernel,) = report.kernels
    (width,) = {access.vector_width for access in kernel.accesses if access.tensor == "in0"}
    return width


@pytest.mark.parametrize("architecture", [75, 80, 90, 100, 120])
def test_a_report_has_the_code_and_the_launches(architecture):
    report = define(doubled, X).explain([X], f"cuda:sm_{architecture}")
    assert report.target == f"cuda:sm_{architecture}"
    (kernel,) = report.kernels
    (launch,) = kernel.launches
    assert launch.name in kernel.source
    assert f".target sm_{architecture}" in kernel.ptx
    assert kernel.binary.startswith(b"\x7fELF")
    assert launch.registers > 0
    assert (launch.spill_bytes, launch.local_bytes) == (0, 0)
    row = [launch.name, str(launch.blocks), str(launch.threads), "0", "B", str(launch.registers)]
    assert row in [line.split()[:6] for line in str(report).splitlines()]


def test_a_kernel_that_has_run_is_reported_with_its_cubin():
    x = DeviceArray.copy_of(X)
    fd = define(lambda ops, x: x * 0.375, x)
    fd.execute([x])
    compiled = frit.stats().kernels_compiled
    assert fd.explain([x]).kernels[0].binary.startswith(b"\x7fELF")
    assert frit.stats().kernels_compiled == compiled


@pytest.mark.emulator
def test_the_default_gpu_is_the_inputs_or_else_the_current_one():
    fd = define(doubled, X)
    assert fd.explain([DeviceArray.copy_of(X, emulator.SM_75)]).target == "cuda:sm_75"
    assert fd.explain([X], "cuda").target == "cuda:sm_90"
    with driver.context_of(emulator.SM_80):
        assert fd.explain([X], "cuda").target == "cuda:sm_80"


def test_an_unknown_target_lists_the_known():
    fd = define(doubled, X)
    with pytest.raises(frit.Error, match=r"'sm_91'; the known ones are sm_70, sm_75, .* sm_120"):
        fd.explain([X], "cuda:sm_91")
    with pytest.raises(frit.Error, match="unknown target 'gpu'; use 'cpu', 'cuda', or"):
        fd.explain([X], "gpu")


@pytest.mark.parametrize(("device", "size"), [("cpu", 1 << 12), ("meta", 1 << 36)])
def test_a_tensor_is_as_aligned_as_its_offset(device, size):
    whole = torch.empty(size + 8, dtype=torch.float16, device=device)
    fd = define(lambda ops, x: ops.set(x), whole[:size], static=True)
    reports = [fd.explain([whole[k : k + size]], "cuda:sm_90") for k in (0, 2, 4)]
    assert [load_width(report) for report in reports] == [8, 2, 4]


def test_meta_tensors_overlap_only_if_they_share_a_storage():
    a, b = torch.empty(64, device="meta"), torch.empty(64, device="meta")
    with frit.FusionDefinition() as fd:
        target, other = fd.from_array(a), fd.from_array(b)
        fd.add_output(target + fd.ops.flip(other, [0]), alias_input=target)
    assert fd.explain([a, b], "cuda:sm_90").intermediate_bytes == 0
    assert fd.explain([a, a[:]], "cuda:sm_90").intermediate_bytes == 256


def test_fake_cuda_tensors_are_explained_for_a_gpu():
    with FakeTensorMode():
        x, scale = torch.empty(1 << 20, device="cuda"), torch.empty(())
    report = define(lambda ops, x, s: x * s, x, scale).explain([x, scale])
    assert report.target.startswith("cuda:sm_")
    assert {access.tensor for access in report.kernels[0].accesses} == {"in0", "out0"}


def test_info_shows_the_driver_the_gpus_and_nvrtc():
    lines = subprocess.check_output([sys.executable, "-m", "frit", "info"], text=True).splitlines()
    rows = dict(line.split(maxsplit=1) for line in reversed(lines))
    assert rows["CUDA"][0].isdigit()
    assert rows["GPU"].startswith("cuda:0, ")
    assert "libnvrtc" in rows["NVRTC"]
