"""A small CUDA array that speaks DLPack, since PyTorch cannot put a tensor on the emulator."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from types import SimpleNamespace

import driver
import numpy as np
import torch

DLPACK_CUDA = 2

# DLPack's type code, which with a number of bits names a dtype.
_CODES = {
    **dict.fromkeys([torch.int8, torch.int16, torch.int32, torch.int64], 0),
    **dict.fromkeys([torch.uint8, torch.uint16, torch.uint32, torch.uint64], 1),
    **dict.fromkeys([torch.float16, torch.float32, torch.float64], 2),
    torch.bfloat16: 4,
    **dict.fromkeys([torch.complex64, torch.complex128], 5),
    torch.bool: 6,
    torch.float8_e4m3fn: 10,
    torch.float8_e5m2: 12,
}
_DTYPES = {(code, 8 * dtype.itemsize): dtype for dtype, code in _CODES.items()}


class _DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _opened(capsule):
    return _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))


def reach(shape, strides):
    """The least offset of an element from the one at index zero, and one past the greatest."""
    if 0 in shape:
        return 0, 0
    ends = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    return sum(end for end in ends if end < 0), sum(end for end in ends if end > 0) + 1


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """`address` is that of the element at index zero, and strides count elements."""

    owner: object
    device: int
    address: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def copy_of(cls, array, device=0):
        """A copy of a tensor or a NumPy array, with its strides and its storage offset.

        Its allocation ends where it does.
        """
        x = torch.as_tensor(array)
        margin, size = (n * x.itemsize for n in (x.storage_offset(), reach(x.shape, x.stride())[1]))
        memory = driver.Allocation(margin + size, device)
        driver.upload(device, memory.address + margin, x.data_ptr(), size)
        return cls(memory, device, memory.address + margin, x.dtype, tuple(x.shape), x.stride())

    def cpu(self):
        """A tensor with the same elements and strides, none of which may be negative."""
        x = torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device="cpu")
        driver.download(self.device, self.address, x.data_ptr(), x.untyped_storage().nbytes())
        return x

    @classmethod
    def from_dlpack(cls, producer):
        # A capsule that nobody has marked as used frees its tensor when it goes.
        capsule = producer.__dlpack__()
        lent = _opened(capsule)
        assert lent.device_type == DLPACK_CUDA
        shape, strides = (tuple(numbers[: lent.ndim]) for numbers in (lent.shape, lent.strides))
        address = (lent.data or 0) + lent.byte_offset
        return cls(capsule, lent.device_id, address, _DTYPES[lent.code, lent.bits], shape, strides)

    def __dlpack__(self, **_options):
        """NumPy makes the capsule and its deleter, for a stand-in that keeps this array alive."""
        byte = np.zeros(1, np.uint8)
        interface = {
            **byte.__array_interface__,
            "shape": self.shape,
            "strides": self.strides,
        }
        stand_in = np.asarray(SimpleNamespace(__array_interface__=interface, kept=(self, byte)))
        capsule = stand_in.__dlpack__()
        lent = _opened(capsule)
        lent.data, (lent.device_type, lent.device_id) = self.address, self.__dlpack_device__()
        lent.code, lent.bits = _CODES[self.dtype], 8 * self.dtype.itemsize
        return capsule

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device

    def __array_namespace__(self):
        return DeviceArray
