"""The back ends that one test can run on.

A test that has one of the marks below runs once on each back end that the mark names, and any
other test runs as it is written. `cuda/mirror.py` takes its host arrays to the GPU and back. The
fixture `backend` tells a test where it is, for the expectations that differ.
"""

from dataclasses import dataclass

import driver
import emulator
import pytest


@dataclass(frozen=True)
class Backend:
    name: str
    # The GPU's index, if it is one.
    device: int | None = None

    @property
    def is_cuda(self):
        return self.device is not None

    @property
    def is_emulated(self):
        return self.is_cuda and driver.is_emulated()

    def pick(self, *, cpu, cuda):
        return cuda if self.is_cuda else cpu


BACKENDS = {
    backend.name: backend
    for backend in (
        # For the fixture `evaluate` alone.
        Backend("interpreter"),
        Backend("cpu"),
        Backend("cuda", 0),
        # So small that modest tensors get the forms for long rows and for whole grids.
        Backend("tiny", emulator.TINY),
        Backend("sm_75", emulator.SM_75),
    )
}

on_cpu = pytest.mark.backends("cpu")
on_cuda = pytest.mark.backends("cuda")
on_both = pytest.mark.backends("cpu", "cuda")
on_both_and_a_tiny_gpu = pytest.mark.backends("cpu", "cuda", "tiny")


def parameter(name):
    """A real GPU stands only for "cuda"."""
    backend = BACKENDS[name]
    marks = [pytest.mark.cuda] if backend.is_cuda else []
    if backend.is_cuda and name != "cuda":
        marks.append(pytest.mark.emulator)
    return pytest.param(backend, id=name, marks=marks)
