"""What shows of the benchmarks' speed with no GPU: their code, and the memory that it asks for."""

import functools
import re
import shutil
import subprocess
from unittest import mock

import emulator
import mirror
import pytest
import torch
from backends import on_cuda
from device_array import DeviceArray
from programs import as_list

import frit
from benchmarks.workloads import GROUPS, Labels
from frit.runtime.program import Program

FULL_TOKENS = 4096
# The fewest with which a mask is a small part of the scores, and columns are summed in blocks.
FEW_TOKENS = {
    "softmax": 5 * 256,
    "layer_norm_backward": 256,
    "half_column_moments": 128,
}
ARCHITECTURES = [75, 80, 90, 100]
H100_PROCESSORS = 132
# Heads of 200 bytes start at multiples of 8, and their halves at multiples of 4.
UNALIGNED = {"head_size_100"}


def names_in(*groups):
    return [workload.name for group in groups for workload in GROUPS[group](0)]


ALIGNED_ROPES = [name for name in names_in("rope") if name not in UNALIGNED]
# The halves of a head of 160 bytes share a sector, which the loads of both ask for.
STREAMING = [
    *(n for n in ALIGNED_ROPES if n != "head_size_80"),
    *names_in("norm"),
    "transposed_add",
]


def find(name, tokens):
    return next(w for make in GROUPS.values() for w in make(tokens) if w.name == name)


@functools.cache
def reports_of(name):
    """At full size, by architecture. The program is traced once, since that takes longest."""
    workload = find(name, FULL_TOKENS)
    inputs = [
        torch.zeros(kind.count, dtype=torch.int64)
        if isinstance(kind, Labels)
        else torch.zeros(kind, dtype=workload.dtype)
        for kind in workload.inputs
    ]
    reports = {}
    explain = Program.explain

    def explain_for_all(program, inputs, target):
        assert not reports, "the program is one region"
        reports.update({sm: explain(program, inputs, f"cuda:sm_{sm}") for sm in ARCHITECTURES})
        return explain(program, inputs, target)

    with mock.patch.object(Program, "explain", explain_for_all):
        assert frit.explain(workload.program, *inputs, target="cuda:sm_90").fallbacks == []
    return reports


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", names_in(*GROUPS))
def test_no_kernel_spills(name, architecture):
    report = reports_of(name)[architecture]
    assert report.kernels
    for kernel in report.kernels:
        assert kernel.binary.startswith(b"\x7fELF")
        assert [launch.spill_bytes for launch in kernel.launches] == [0] * len(kernel.launches)


@pytest.mark.parametrize("name", names_in(*GROUPS))
def test_no_tensor_is_kept_in_local_memory(name):
    # The library's sine and cosine keep a few words there, to reduce huge arguments.
    allowed = 32 if name == "from_positions" else 0
    for kernel in reports_of(name)[90].kernels:
        assert max(launch.local_bytes for launch in kernel.launches) <= allowed


@pytest.mark.parametrize("name", names_in(*GROUPS))
def test_the_main_kernel_has_a_block_for_each_processor(name):
    main = max(reports_of(name)[90].kernels, key=lambda kernel: kernel.bytes_moved)
    assert [launch.blocks >= H100_PROCESSORS for launch in main.launches] == [True]


@pytest.mark.parametrize("name", names_in(*GROUPS))
def test_indices_are_32_bits_wide(name):
    for kernel in reports_of(name)[90].kernels:
        assert "const int thread = threadIdx.x;" in kernel.source


@pytest.mark.parametrize("name", ALIGNED_ROPES)
def test_rope_stores_16_bytes_at_a_time(name):
    (kernel,) = reports_of(name)[90].kernels
    assert set(re.findall(r"st\.global\.(\w+)\.[a-z](\d+)", kernel.ptx)) == {("v4", "32")}


@pytest.fixture
def large_tensors(monkeypatch):
    """Gives, for the calls so far, the bytes and the traffic of each tensor that is not a table."""
    seen = []
    copy_back, on_host = mirror.Mirror.copy_back, mirror.Mirror.on_host

    def note(array):
        size = torch.Size(array.shape).numel() * array.dtype.itemsize
        seen.append((size, emulator.traffic(array)))

    def note_inputs(self, updated):
        for array in self.inputs:
            note(array)
        copy_back(self, updated)

    def note_output(self, output):
        note(DeviceArray.from_dlpack(output))
        return on_host(self, output)

    monkeypatch.setattr(mirror.Mirror, "copy_back", note_inputs)
    monkeypatch.setattr(mirror.Mirror, "on_host", note_output)
    return lambda: [entry for entry in seen if 5 * entry[0] >= max(size for size, _ in seen)]


def run_reduced(name, tokens=64):
    workload = find(name, FEW_TOKENS.get(name, tokens))
    inputs = workload.make_inputs("cpu")
    torch.compiler.reset()
    actual = torch.compile(workload.program, backend="frit", dynamic=False)(*inputs)
    exact = workload.program(*(x.double() if x.is_floating_point() else x for x in inputs))
    rounding = 4 * max(torch.finfo(workload.dtype).eps, 1e-5)
    for ours, theirs in zip(as_list(actual), as_list(exact), strict=True):
        scale = float(theirs.abs().max())
        torch.testing.assert_close(ours.double(), theirs.double(), rtol=0, atol=rounding * scale)


@on_cuda
@pytest.mark.emulator
@pytest.mark.parametrize("name", STREAMING)
def test_each_sector_is_asked_for_about_once(name, large_tensors):
    run_reduced(name)
    tensors = large_tensors()
    sectors = sum(traffic.load_sectors + traffic.store_sectors for _, traffic in tensors)
    assert 1 <= sectors * emulator.SECTOR_BYTES / sum(size for size, _ in tensors) <= 1.15
    assert emulator.bank_conflicts() == 0
    if name in ALIGNED_ROPES:
        for _, traffic in tensors:
            assert not any([*traffic.load_bytes[:-1], *traffic.store_bytes[:-1]])


@pytest.mark.backends("cuda", "tiny")
@pytest.mark.emulator
@pytest.mark.parametrize("name", names_in("long"))
def test_long_rows_are_read_once_for_their_sums_and_16_bytes_at_a_time(name, large_tensors):
    """An H100 takes so few rows in blocks, and the tiny GPU takes them whole."""
    run_reduced(name, tokens=20)
    (size, read), *written = large_tensors()
    assert read.load_sectors * emulator.SECTOR_BYTES <= 1.15 * size * (1 + len(written))
    assert read.load_bytes[-1] >= 0.98 * sum(read.load_bytes)
    for size, traffic in written:
        assert traffic.store_sectors * emulator.SECTOR_BYTES <= 1.15 * size
        assert traffic.store_bytes[-1] >= 0.99 * size


def test_the_partial_sums_of_columns_are_a_small_part_of_their_input():
    report = reports_of("half_column_moments")[90]
    assert 50 * report.intermediate_bytes < report.bytes_moved
    assert {a.vector_width for a in report.kernels[0].accesses if a.tensor.endswith("in0")} == {8}


@pytest.mark.parametrize("name", names_in("long"))
def test_no_loop_starts_at_a_threads_own_index(name):
    for kernel in reports_of(name)[90].kernels:
        assert set(re.findall(r"for \(int i\d+ = (\w+);", kernel.source)) <= {"0"}


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_group_norm_does_not_spill_under_nvcc_either(tmp_path):
    (kernel,) = reports_of("group_norm")[90].kernels
    (tmp_path / "kernel.cu").write_text(kernel.source)
    command = ["nvcc", "-arch=sm_90", "--fmad=false", "-cubin", "-Xptxas=-v", "kernel.cu"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert " 0 bytes spill stores" in log


@on_cuda
@pytest.mark.parametrize(
    "name", [name for name in names_in(*GROUPS) if name not in STREAMING + names_in("long")]
)
def test_the_other_workloads_are_right(name):
    run_reduced(name)
