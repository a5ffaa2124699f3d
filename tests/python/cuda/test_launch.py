"""The path from `execute` to the driver: devices, contexts, arguments and memory."""

import gc
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_void_p

import driver
import emulator
import numpy as np
import pytest
import torch
from device_array import DeviceArray
from fusions import define

import frit

X = torch.arange(24.0).reshape(4, 6)


def doubled(ops, x):
    return x + x


def through_a_buffer(ops, x):
    return ops.segment_set(x + x) * x


def current_context():
    context = c_void_p()
    driver.call("cuCtxGetCurrent", byref(context))
    return context.value


def shifted(x, elements):
    """A copy of the 1-d `x` that starts `elements` past an aligned address."""
    whole = DeviceArray.copy_of(torch.cat([x.new_zeros(elements), x]))
    address = whole.address + elements * x.itemsize
    return DeviceArray(whole, 0, address, x.dtype, tuple(x.shape), (1,))


def test_outputs_are_the_librarys_and_launches_are_counted():
    x = DeviceArray.copy_of(X)
    before = frit.stats().launches
    (y,) = define(through_a_buffer, x).execute([x])
    assert torch.equal(y.cpu(), 2 * X * X)
    assert frit.stats().launches == before + 2


@pytest.mark.emulator
def test_a_launch_is_what_the_report_says():
    x = DeviceArray.copy_of(torch.ones(64, 256))
    fd = define(lambda ops, x: ops.softmax(x, -1), x)
    reported = [launch for kernel in fd.explain([x]).kernels for launch in kernel.launches]
    fd.execute([x])
    assert [(r.name.encode(), r.blocks, r.threads, r.shared_bytes) for r in reported] == [
        (made.name, made.grid[0], made.block[0], made.shared_bytes) for made in emulator.launches()
    ]


@pytest.mark.emulator
def test_gpus_that_are_alike_share_a_plan():
    fd = define(doubled, X)
    fd.execute([DeviceArray.copy_of(X, emulator.H100)])
    compiled = frit.stats().kernels_compiled
    (y,) = fd.execute([DeviceArray.copy_of(X, emulator.SECOND_H100)])
    assert frit.stats().kernels_compiled == compiled
    assert (y.device, y.cpu().tolist()) == (emulator.SECOND_H100, (2 * X).tolist())
    assert [launch.device for launch in emulator.launches()] == [0, 1]


@pytest.mark.emulator
@pytest.mark.parametrize("device", [emulator.H100, emulator.SECOND_H100])
def test_the_callers_context_stays_current(device):
    x = DeviceArray.copy_of(X)
    with driver.context_of(device):
        before = current_context()
        (y,) = define(through_a_buffer, x).execute([x])
        assert current_context() == before
    assert torch.equal(y.cpu(), 2 * X * X)


def test_threads_with_no_context_run_one_fusion_at_once():
    fd = define(through_a_buffer, X)

    def work(scale):
        x = DeviceArray.copy_of(X * scale)
        outputs = [fd.execute([x])[0] for _ in range(10)]
        return current_context(), all(torch.equal(y.cpu(), 2 * (X * scale) ** 2) for y in outputs)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [(None, True)] * 8


@pytest.mark.parametrize("device", ["cuda", "cuda:0", 0, torch.device("cuda", 0)])
def test_a_fusion_with_no_tensor_runs_where_it_is_told(device):
    (y,) = define(lambda ops, n: ops.iota(n), 5).execute([5], device=device)
    assert y.__dlpack_device__() == (2, 0)
    assert np.asarray(frit.Array.copy_of(y, "cpu")).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.bfloat16, torch.float64])
def test_a_cpu_tensor_of_rank_0_is_passed_by_value(dtype):
    x, scale = DeviceArray.copy_of(X), torch.ones((), dtype=dtype)
    fd = define(lambda ops, s, x, n: (x[:n] * s, ops.broadcast(s, [True])), scale, x, 3)
    for value in (-3, 0):
        scaled, repeated = fd.validate([scale.fill_(value), x, 3])
        assert scaled.cpu().tolist() == (X[:3] * scale).tolist()
        assert repeated.cpu().tolist() == [scale.item()]


def test_each_alignment_has_its_own_plan():
    values = torch.arange(4096.0)
    fd = define(doubled, values, static=True)
    for elements, width in [(0, 4), (1, 1), (2, 2), (4, 4), (1, 1)]:
        x = shifted(values, elements)
        assert torch.equal(fd.execute([x])[0].cpu(), 2 * values)
        (kernel,) = fd.explain([x]).kernels
        assert [a.vector_width for a in kernel.accesses if a.tensor == "in0"] == [width]


def test_an_update_is_stored_as_its_input_is_aligned():
    values = torch.arange(4096.0)
    x = shifted(values, 1)
    with frit.FusionDefinition() as fd:
        target = fd.from_array(x, static_sizes=True)
        fd.add_output(target + 1, alias_input=target)
    assert fd.validate([x]) == []
    assert torch.equal(x.cpu(), values + 1)


def test_overlapping_and_separate_calls_of_one_shape_alternate():
    values = torch.arange(64.0)
    with frit.FusionDefinition() as fd:
        target, other = fd.from_array(values), fd.from_array(values)
        fd.add_output(target + fd.ops.flip(other, [0]), alias_input=target)
    for overlaps in (False, True, False, True):
        x = DeviceArray.copy_of(values)
        fd.execute([x, x if overlaps else DeviceArray.copy_of(values)])
        assert x.cpu().tolist() == [63] * 64


def test_arguments_beyond_4_kb_go_in_a_table():
    values = [torch.tensor([float(k)]) for k in range(520)]
    pieces = [DeviceArray.copy_of(value) for value in values]
    fd = define(lambda ops, *xs: sum(xs[1:], xs[0]), *pieces)
    assert fd.execute(pieces)[0].cpu().tolist() == [sum(range(520))]
    assert any("table" in kernel.source for kernel in fd.explain(pieces).kernels)


def test_a_kernel_may_have_more_than_48_kb_of_shared_memory():
    x = DeviceArray.copy_of(torch.linspace(-1, 1, 16 * 20_000).reshape(16, -1))
    fd = define(lambda ops, x: ops.softmax(x, -1), x, static=True)
    launches = [launch for kernel in fd.explain([x]).kernels for launch in kernel.launches]
    assert max(launch.shared_bytes for launch in launches) > 48 << 10
    fd.validate([x])


@pytest.mark.emulator
def test_calls_leave_no_memory_behind():
    x = DeviceArray.copy_of(X)
    fd = define(lambda ops, x: ops.sum(ops.segment_set(x + x), [0]), x)
    gc.collect()
    before = emulator.live_bytes()
    outputs = fd.execute([x])
    assert emulator.live_bytes() == before + 6 * 4
    del outputs
    assert emulator.live_bytes() == before


def test_validate_compares_on_the_host():
    x = DeviceArray.copy_of(X.T)
    fd = define(doubled, x)
    fd.validate([x], [DeviceArray.copy_of(2 * X.T)])
    with pytest.raises(frit.Error, match=r"differs in 23 of 24 elements: at \[0, 1\] it is 12"):
        fd.validate([x], [x])


def test_frits_own_arrays_give_their_own_kind():
    x = frit.Array.copy_of(X.numpy()[::-1, ::2], "cuda")
    (y,) = define(doubled, x).validate([x])
    assert repr(y) == "frit.Array(shape=(4, 3), dtype='float32', device='cuda:0')"
    np.testing.assert_array_equal(y, 2 * X.numpy()[::-1, ::2])


def test_a_producer_is_told_the_stream_even_if_it_predates_versioned_capsules():
    x, asked = DeviceArray.copy_of(X), []

    class Producer:
        __dlpack_device__ = x.__dlpack_device__

        def __dlpack__(self, *, stream):
            asked.append(stream)
            return x.__dlpack__()

    np.testing.assert_array_equal(define(doubled, x).execute([Producer()])[0], 2 * X)
    assert asked == [1]


@pytest.mark.emulator
def test_a_call_waits_only_if_it_updates_another_librarys_array():
    def waits(x, is_updated):
        with frit.FusionDefinition() as fd:
            given = fd.from_array(x)
            fd.add_output(given + 1, alias_input=given if is_updated else None)
        fd.execute([x])
        emulator.reset()
        fd.execute([x])
        return emulator.calls().waits

    assert waits(DeviceArray.copy_of(X), is_updated=False) == 0
    assert waits(DeviceArray.copy_of(X), is_updated=True) == 1
    assert waits(frit.Array.copy_of(X, "cuda"), is_updated=True) == 0


def test_a_consumer_may_take_an_output_on_its_own_stream():
    x, stream = frit.Array.copy_of(X, "cuda"), c_void_p()
    (y,) = define(doubled, x).execute([x])
    with driver.context_of(0):
        driver.call("cuStreamCreate", byref(stream), 1)
        capsule = y.__dlpack__(stream=stream.value)
        driver.call("cuStreamDestroy_v2", stream)

    class Taken:
        def __dlpack__(self):
            return capsule

    del y
    assert torch.equal(DeviceArray.from_dlpack(Taken()).cpu(), 2 * X)
