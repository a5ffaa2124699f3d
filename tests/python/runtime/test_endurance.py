"""Very large, very many and very long: what only shows at scale."""

import ctypes
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from fusions import define, run

import frit
from frit.pytorch import backend

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
MIB = 2**20


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * PAGE_BYTES


class HeapUsage(ctypes.Structure):
    """The C library's `struct mallinfo2`."""

    _fields_ = (
        ("before", ctypes.c_size_t * 7),
        ("bytes_in_use", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def bytes_held():
    """By three measures, since a leak first fills the pages that earlier tests have freed."""
    heap_usage = ctypes.CDLL(None).mallinfo2
    heap_usage.restype = HeapUsage
    least_object_bytes = sys.getallocatedblocks() * 16
    return np.array([resident_bytes(), heap_usage().bytes_in_use, least_object_bytes])


def growth_over(calls, warm_up):
    """Caches fill during the first calls."""
    for count, _ in enumerate(calls):
        if count == warm_up:
            before = bytes_held()
    return max(bytes_held() - before)


@pytest.mark.exhaustive
def test_memory_stays_flat_over_a_million_calls():
    x = np.ones((4, 8), np.float32)
    fd = define(lambda ops, x: ops.softmax(x, 1), x)
    assert growth_over((fd.execute([x]) for _ in range(10**6)), warm_up=1000) < MIB


def distinct_shapes():
    return np.random.default_rng(0).permutation(list(np.ndindex(24, 24, 24)))[:12_000] + 2


def test_memory_stays_flat_over_ten_thousand_shapes():
    x = np.ones((30, 30, 30), np.float32)
    fd = define(lambda ops, x: ops.sum(x, [0, 2]), x)
    calls = (fd.execute([x[:a, :b, :c]]) for a, b, c in distinct_shapes())
    assert growth_over(calls, warm_up=2000) < 2 * MIB


def test_memory_stays_flat_over_ten_thousand_shapes_under_torch_compile():
    total = torch.compile(lambda x: x.sum([0, 2]), backend=backend, dynamic=True, fullgraph=True)
    calls = (total(torch.ones(shape)) for shape in distinct_shapes().tolist())
    assert growth_over(calls, warm_up=2000) < 2 * MIB


def test_machine_code_is_freed_with_its_definition():
    def mapped_code():
        lines = (line.split() for line in Path("/proc/self/maps").read_text().splitlines())
        spans = (fields[0].split("-") for fields in lines if "x" in fields[1] and len(fields) == 5)
        return sum(int(end, 16) - int(start, 16) for start, end in spans)

    x = np.ones(8, np.int32)
    before = mapped_code()
    definitions = [define(lambda ops, x, k=k: x * (9000 + k), x) for k in range(20)]
    assert [fd.execute([x])[0][0] for fd in definitions] == list(range(9000, 9020))
    held = mapped_code()
    assert held > before
    definitions.clear()
    assert mapped_code() <= held - 20 * PAGE_BYTES


def test_a_chain_of_a_hundred_thousand_operators_runs():
    def chain(ops, x):
        for _ in range(50_000):
            x = ~x ^ 5
        return x

    x = np.arange(8, dtype=np.int32)
    fd = define(chain, x)
    assert fd.validate([x])[0].tolist() == x.tolist()
    assert repr(fd).count("fd.ops.") == 100_000
    assert fd.explain([x]).kernels


def test_a_chain_of_scalars_too_deep_to_be_a_size_is_still_a_number():
    def chain(ops, x, count):
        for _ in range(2500):
            count = ops.maximum(count - 1, x.size(0))
        with pytest.raises(frit.Unsupported, match="is not too long"):
            ops.iota(count)
        return x * count

    assert run(chain, np.ones(1), 2600).tolist() == [100]


@pytest.mark.skipif(os.sysconf("SC_PHYS_PAGES") * PAGE_BYTES < 12 << 30, reason="needs 12 GiB")
@pytest.mark.exhaustive
def test_a_tensor_may_have_over_four_billion_elements():
    x = np.zeros((2**16 + 1, 2**16), np.int8)
    x[-1, -3], x[2**15, 1] = 7, 2
    fd = define(lambda ops, x: (x + 1, ops.sum(x, [0, 1]), ops.argmax(x)), x)
    more, total, greatest = fd.execute([x])
    assert (total, greatest) == (9, x.size - 3)
    assert (more[-1, -4:].tolist(), more[2**15, :2].tolist()) == ([1, 8, 1, 1], [1, 3])


@pytest.mark.parametrize("library", [np, torch], ids=["numpy", "pytorch"])
def test_an_allocation_that_fails_raises_and_harms_no_later_call(library):
    x = library.ones(1)
    fd = define(lambda ops, x, count: ops.expand(x, [count]) + 1, x, 1)
    with pytest.raises(RuntimeError, match="allocate"):
        fd.execute([x, 2**50])
    assert fd.execute([x, 3])[0].tolist() == [2, 2, 2]


def test_an_intermediate_that_cannot_be_allocated_raises():
    def body(ops, x, count):
        return ops.segment_set(ops.expand(x, [count]) + 1)[:2] * 2

    with pytest.raises(frit.Error, match=r"out of memory: cannot allocate \d+ bytes"):
        run(body, np.ones(1), 2**50)
