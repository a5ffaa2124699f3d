"""The CUDA driver that the tests and Frit share: a GPU's if there is one, or else the emulator."""

import contextlib
import ctypes
import functools
import os
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

REAL = "libcuda.so.1"
EMULATOR = Path(__file__).parents[3] / "build/dev/tests/emulator/libfrit_cuda_emulator.so"


def choose():
    """Points Frit at the driver, before it loads one. FRIT_CUDA_DRIVER, if set, has the say."""
    if "FRIT_CUDA_DRIVER" not in os.environ and not _has_gpu():
        os.environ["FRIT_CUDA_DRIVER"] = str(EMULATOR)
    if is_emulated():
        os.environ["CUDA_FORCE_PTX_JIT"] = "1"


def is_emulated():
    return "FRIT_CUDA_DRIVER" in os.environ


@functools.cache
def library():
    path = os.environ.get("FRIT_CUDA_DRIVER", REAL)
    if is_emulated() and not Path(path).exists():
        raise FileNotFoundError(f"there is no GPU, and no emulator at {path}: run ./dev test")
    return ctypes.CDLL(path)


def call(function, *arguments):
    if status := getattr(library(), function)(*arguments):
        raise RuntimeError(f"{function} gave the CUresult {status}")


@contextlib.contextmanager
def context_of(device):
    """Makes current the device's primary context, which is the one that Frit uses."""
    call("cuCtxPushCurrent_v2", _primary_context(device))
    try:
        yield
    finally:
        call("cuCtxPopCurrent_v2", byref(c_void_p()))


class Allocation:
    """Device memory. The emulator faults on an access that is even one byte outside it."""

    address = 0

    def __init__(self, size, device=0):
        self.size, self.device = size, device
        if size:
            address = c_uint64()
            with context_of(device):
                call("cuMemAlloc_v2", byref(address), c_size_t(size))
            self.address = address.value

    def __del__(self):
        if self.address:
            with context_of(self.device):
                # Unchecked: after a kernel's fault, which its own test reports, every call fails.
                library().cuMemFree_v2(c_uint64(self.address))


def upload(device, address, host_address, size):
    """The bytes have arrived when this returns, for a kernel on any stream to read."""
    if size:
        with context_of(device):
            call("cuMemcpyHtoD_v2", c_uint64(address), c_void_p(host_address), c_size_t(size))
            call("cuCtxSynchronize")


def download(device, address, host_address, size):
    """Waits for the kernels of every stream first."""
    if size:
        with context_of(device):
            call("cuCtxSynchronize")
            call("cuMemcpyDtoH_v2", c_void_p(host_address), c_uint64(address), c_size_t(size))


@functools.cache
def _primary_context(ordinal):
    device, context = c_int(), c_void_p()
    call("cuInit", 0)
    call("cuDeviceGet", byref(device), ordinal)
    call("cuDevicePrimaryCtxRetain", byref(context), device)
    return context


def _has_gpu():
    try:
        return ctypes.CDLL(REAL).cuInit(0) == 0
    except OSError:
        return False
