"""Runs the tests that were written for host arrays on a GPU.

A `MirroredExecutable` stands where the package keeps its compiled fusion. Each call copies the
arrays to the device as they lie in memory, so that kernels meet the same strides, alignment and
overlaps as on the CPU, and afterwards copies the results back. No output is a view: only PyTorch's
own CUDA tensors get those.
"""

import ctypes
import functools
from dataclasses import dataclass, field

import driver
import emulator
import numpy as np
import torch
from device_array import DeviceArray, reach

import frit
from frit import _core
from frit.runtime import arrays, updates

# The widest access of a kernel. An array keeps its address modulo this.
ALIGNMENT = 16

_Executable, _make_schedule = _core.Executable, _core.make_schedule


@dataclass
class _Stretch:
    """Host memory that arrays cover without a break, and its copy on the device."""

    start: int
    end: int
    positions: list[int] = field(default_factory=list)

    def upload(self, device):
        margin = self.start % ALIGNMENT if self.end > self.start else 0
        self.memory = driver.Allocation(margin + self.end - self.start, device)
        self.address = self.memory.address + margin
        driver.upload(device, self.address, self.start, self.end - self.start)

    def download(self, host_address):
        driver.download(self.memory.device, self.address, host_address, self.end - self.start)

    def is_unchanged(self):
        now = ctypes.create_string_buffer(self.end - self.start)
        self.download(ctypes.addressof(now))
        return now.raw == ctypes.string_at(self.start, len(now))


def _dtype(array):
    return getattr(torch, array.dtype.name)


def _stretches(arrays):
    """Arrays that overlap share a stretch. Any other has one to itself, of exactly its extent."""
    bounds = {
        position: [x.address + n * _dtype(x).itemsize for n in reach(x.sizes, x.strides)]
        for position, x in arrays.items()
    }
    stretches = []
    for position, (start, end) in sorted(bounds.items(), key=lambda item: item[1]):
        if not stretches or start >= stretches[-1].end:
            stretches.append(_Stretch(start, end))
        stretches[-1].end = max(stretches[-1].end, end)
        stretches[-1].positions.append(position)
    return stretches


class Mirror:
    """The inputs of one call. In `inputs`, each host array has given way to its copy."""

    def __init__(self, inputs, device):
        self.inputs = list(updates.flattened(inputs))
        self._borrowed = {
            position: arrays.borrow(x, "execute", f"input {position}")
            for position, x in enumerate(self.inputs)
            if isinstance(x, np.ndarray | torch.Tensor)
        }
        self._stretches = _stretches(self._borrowed)
        for stretch in self._stretches:
            stretch.upload(device)
            for position in stretch.positions:
                x = self._borrowed[position]
                address = stretch.address + x.address - stretch.start
                layout = _dtype(x), tuple(x.sizes), tuple(x.strides)
                self.inputs[position] = DeviceArray(stretch.memory, device, address, *layout)

    def copy_back(self, updated):
        for stretch in self._stretches:
            if set(stretch.positions) & set(updated):
                stretch.download(stretch.start)
            else:
                assert stretch.is_unchanged(), f"a kernel wrote to the inputs {stretch.positions}"

    def on_host(self, output):
        """As the kind of array that the call would give on the CPU."""
        tensor = DeviceArray.from_dlpack(output).cpu()
        libraries = {x.library for x in self._borrowed.values()}
        if libraries != {None}:
            return tensor
        dtype = _core.DType[str(tensor.dtype).removeprefix("torch.")]
        if dtype in arrays.ML_DTYPES:
            bits = torch.uint16 if tensor.itemsize == 2 else torch.uint8
            return arrays.as_narrow_float(tensor.view(bits).numpy(), dtype)
        return tensor.numpy()


class MirroredExecutable:
    def __init__(self, device, may_fail, source):
        self._device, self._may_fail = device, may_fail
        self._executable = _Executable(source)

    def __getattr__(self, name):
        """The interpreter, and what describes the fusion, have no use for a GPU."""
        return getattr(self._executable, name)

    def run(self, inputs, device=None):
        return self.run_seeded(inputs)

    def run_seeded(self, inputs, seed=None, device=None):
        mirror = Mirror(inputs, self._device)
        try:
            outputs = self._executable.run_seeded(
                mirror.inputs, seed, _core.Device.cuda(self._device)
            )
            frit.synchronize()
        except frit.Error:
            if self._may_fail:
                emulator.reset()
            raise
        finally:
            # A call that raises may have written too. After a fault this fails as well.
            mirror.copy_back(self.updated_inputs)
        return [mirror.on_host(output) for output in outputs]

    def explain(self, inputs, target):
        return self._executable.explain(Mirror(inputs, self._device).inputs, target or "cuda")


def install(monkeypatch, device, may_fail=False):
    """Until `monkeypatch` is undone, each fusion that is finished runs on that GPU.

    If its kernels `may_fail`, the GPU is the emulator's, and is made usable again.
    """

    def make_schedule(fusion, inputs):
        return _make_schedule(fusion, Mirror(inputs, device).inputs)

    monkeypatch.setattr(
        _core, "Executable", functools.partial(MirroredExecutable, device, may_fail)
    )
    monkeypatch.setattr(_core, "make_schedule", make_schedule)
