"""What a call raises when a GPU is missing, unfit or misused, and when a kernel meets an error."""

import contextlib
import os
import subprocess
import sys

import emulator
import numpy as np
import pytest
import torch
from device_array import DeviceArray
from fusions import define

import frit

X = torch.arange(6.0)
TOO_OLD = 4
ASSERTION_FAILED = 710

PRELUDE = """
import os, numpy as np, frit
with frit.FusionDefinition() as fd:
    fd.add_output(fd.ops.iota(fd.define_scalar(dtype=frit.DataType.Int)) // 2)

def attempt():
    try:
        print(np.asarray(fd.execute([4], device="cuda")[0]), flush=True)
    except frit.Error as error:
        print(error, flush=True)
"""


def printed_by(script, **environment):
    """The lines from a process of its own, which must end quietly."""
    command = [sys.executable, "-c", PRELUDE + script]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def added(ops, a, b):
    return a + b


def test_without_a_driver_only_running_fails(tmp_path):
    script = "attempt(); frit.synchronize(); print(fd.explain([4], 'cuda').target)"
    complaint, target = printed_by(script, FRIT_CUDA_DRIVER=str(tmp_path / "missing.so"))
    assert complaint.startswith("no CUDA driver was found (")
    assert target == "cuda:sm_90"


def test_a_library_that_is_no_driver_is_refused():
    (complaint,) = printed_by("attempt()", FRIT_CUDA_DRIVER="libm.so.6")
    assert complaint.startswith("the CUDA driver libm.so.6 lacks cuInit")


def test_a_missing_nvrtc_is_named(tmp_path):
    (complaint,) = printed_by("attempt()", FRIT_NVRTC=str(tmp_path / "missing.so"))
    assert "NVRTC" in complaint
    assert "missing.so" in complaint


def test_nothing_is_loaded_before_it_is_needed():
    script = (
        "print([line for line in open('/proc/self/maps') if 'cuda' in line or 'nvrtc' in line])"
    )
    assert printed_by("frit.synchronize();" + script) == ["[]"]


def test_a_forked_child_is_refused_and_both_end_cleanly():
    script = """
import warnings; warnings.simplefilter("ignore")
kept = fd.execute([4], device="cuda")
if os.fork() == 0:
    attempt()
else:
    assert os.wait()[1] == 0
    attempt()
"""
    child, parent = printed_by(script)
    assert child.startswith("CUDA cannot be used in a process that was forked")
    assert parent == "[0 0 1 1]"


@pytest.mark.emulator
def test_an_old_gpu_is_refused():
    x = DeviceArray.copy_of(X, TOO_OLD)
    with pytest.raises(frit.Unsupported, match=r"cuda:4, .*sm_6\d\) is too old: Frit needs sm_70"):
        define(added, x, x).execute([x, x])


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(frit.Error, match=r"there is no device cuda:99: the driver finds \d+ GPU"):
        define(lambda ops, n: ops.iota(n), 5).execute([5], device="cuda:99")


@pytest.mark.emulator
def test_tensors_on_two_gpus_are_both_named():
    a, b = DeviceArray.copy_of(X, 0), DeviceArray.copy_of(X, 1)
    fd = define(added, a, b)
    fd.execute([a, a])
    with pytest.raises(frit.Error, match="input 0 is on cuda:0, but input 1 is on cuda:1"):
        fd.execute([a, b])


def test_tensors_on_the_cpu_and_a_gpu_are_both_named():
    x = DeviceArray.copy_of(X)
    with pytest.raises(frit.Error, match="input 0 is on cpu, but input 1 is on cuda:0"):
        define(added, x, x).execute([X, x])


def test_a_named_device_must_be_the_tensors():
    x = DeviceArray.copy_of(X)
    fd = define(added, x, x)
    fd.execute([x, x], device="cuda")
    with pytest.raises(frit.Error, match="the device is cpu, but input 0 is on cuda:0"):
        fd.execute([x, x], device="cpu")
    with pytest.raises(frit.Error, match="the device is cuda:0, but input 0 is on cpu"):
        fd.execute([X, X], device="cuda:0")


def test_a_gpu_does_not_update_a_cpu_tensor():
    x, total = DeviceArray.copy_of(X), torch.zeros(())
    with frit.FusionDefinition() as fd:
        terms, target = fd.from_array(x), fd.from_array(total)
        fd.add_output(fd.ops.sum(terms, [0]), alias_input=target)
    with pytest.raises(frit.Error, match="input 1 is updated in place, but is on cpu"):
        fd.execute([x, total])


def test_a_read_only_array_is_not_updated():
    x = DeviceArray.copy_of(X)
    frozen = np.zeros(6, np.float32)
    frozen.flags.writeable = False

    class Producer:
        __dlpack_device__ = x.__dlpack_device__

        def __dlpack__(self, *, stream, max_version):
            return frozen.__dlpack__(max_version=max_version)

    with frit.FusionDefinition() as fd:
        target = fd.from_array(x)
        fd.add_output(target + 1, alias_input=target)
    with pytest.raises(frit.Error, match="input 0 is updated in place, but is read-only"):
        fd.execute([Producer()])


def test_running_out_of_memory_spoils_no_later_call():
    fd = define(lambda ops, n: ops.iota(n), 5)
    x = DeviceArray.copy_of(X)
    huge = define(lambda ops, x: ops.segment_set(ops.iota(2**42))[:6] + x, x)
    with pytest.raises(frit.Error, match=f"out of memory: cannot allocate {2**45} bytes on cuda:0"):
        huge.execute([x])
    assert tuple(fd.execute([5], device="cuda")[0].shape) == (5,)


def queue(call):
    """A kernel that fails before its call returns, as all do on the emulator, is raised at once."""
    with contextlib.suppress(frit.Error):
        call()


def selection():
    """A fusion, inputs that it takes, and inputs with the index 7."""
    x, good, bad = map(DeviceArray.copy_of, (X, torch.tensor([5, 0]), torch.tensor([1, 7])))
    return define(lambda ops, x, i: ops.index_select(x, i, 0), x, good), [x, good], [x, bad]


@pytest.mark.fails_a_kernel
def test_a_bad_index_fails_another_librarys_next_wait(capfd):
    fd, _, bad = selection()
    queue(lambda: fd.execute(bad))
    with pytest.raises(
        RuntimeError, match=f"cuCtxSynchronize gave the CUresult {ASSERTION_FAILED}"
    ):
        bad[0].cpu()
    printed = capfd.readouterr()
    assert "frit: index 7 is out of range for an axis of extent 6" in printed.out
    assert "Assertion `index out of range` failed" in printed.err
    with pytest.raises(IndexError, match="index 7 is out of range"):
        frit.synchronize()


def test_a_bad_index_in_the_last_call_ends_the_process_with_an_error():
    script = """
import numpy as np, frit
x, i = (frit.Array.copy_of(np.array(a), "cuda") for a in (range(10, 15), [1, 7]))
with frit.FusionDefinition() as fd:
    fd.add_output(fd.ops.index_select(fd.from_array(x), fd.from_array(i), 0))
print(np.asarray(fd.execute([x, i])[0]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert done.returncode == 1
    assert "BadIndexError: index 7 is out of range for an axis of extent 5" in done.stderr


@pytest.mark.fails_a_kernel
def test_every_later_use_of_the_gpu_raises_a_bad_index():
    fd, good, bad = selection()
    queue(lambda: fd.execute(bad))
    message = "index 7 is out of range for an axis of extent 6, in a kernel on cuda:0, which"
    for use in (frit.synchronize, lambda: fd.execute(good), frit.synchronize):
        with pytest.raises(IndexError, match=message):
            use()


@pytest.mark.fails_a_kernel
def test_validate_raises_a_bad_index():
    fd, _, bad = selection()
    with pytest.raises(IndexError, match="index 7 is out of range"):
        fd.validate(bad, [np.zeros(2, np.float32)])


@pytest.mark.fails_a_kernel
def test_the_next_call_raises_a_division_by_zero():
    a, zeros = DeviceArray.copy_of(torch.arange(4)), DeviceArray.copy_of(torch.zeros(4).long())
    other = define(added, a, a)
    queue(lambda: define(lambda ops, a, b: a // b, a, zeros).execute([a, zeros]))
    with pytest.raises(frit.Error, match="integer division by zero, in a kernel on cuda:0"):
        other.execute([a, a])


@pytest.mark.fails_a_kernel
def test_a_graph_writes_no_input_after_a_failed_check():
    _, _, (x, rows) = selection()
    w = DeviceArray.copy_of(torch.ones(2))
    fd = define(lambda ops, w, x, i: w - ops.index_select(x, i, 0), w, x, rows, updates=1)
    queue(fd.capture([w, x, rows]).replay)
    with pytest.raises(IndexError, match="index 7 is out of range"):
        frit.synchronize()
    emulator.reset()
    assert w.cpu().tolist() == [1, 1]


def test_a_zero_scalar_divisor_is_raised_at_once_and_leaves_the_gpu_usable():
    a = DeviceArray.copy_of(torch.arange(4))
    fd = define(lambda ops, a, n: a // n, a, 2)
    with pytest.raises(frit.Error, match=r"^integer division by zero$"):
        fd.execute([a, 0])
    assert fd.execute([a, 2])[0].cpu().tolist() == [0, 0, 1, 1]
