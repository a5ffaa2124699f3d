"""As much of PyTorch as a call on CUDA tensors touches, over the memory of the tests' driver.

A process that puts this in `sys.modules` as "torch" runs the code that real CUDA tensors would.
"""

import ctypes
from ctypes import POINTER, byref, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_void_p
from types import SimpleNamespace

import driver
import numpy as np

from frit._core import DType


class _DType(str):
    def to_real(self):
        return SimpleNamespace(itemsize=4 if self == float32 else 1)


globals().update({name: _DType(f"torch.{name}") for name in DType.__members__})
float32 = _DType("torch.float32")
strided = object()

state = SimpleNamespace(device=0, streams={}, is_capturing=False, budget=1 << 20, allocations=[])


class OutOfMemoryError(RuntimeError):
    pass


class Tensor:
    """Of float32, or of bytes."""

    __torch_dispatch__ = __dlpack__ = __dlpack_device__ = None
    is_cuda, is_meta, is_nested, layout = True, False, False, strided

    def __init__(self, sizes, strides, dtype, index):
        self.shape, self._strides, self.dtype = sizes, strides, dtype
        self.device = SimpleNamespace(type="cuda", index=index)
        size = self.numel() * self.element_size()
        if size > state.budget:
            raise OutOfMemoryError("CUDA out of memory")
        self._memory = driver.Allocation(size, index)
        self._extents = [(c_int64 * len(sizes))(*numbers) for numbers in (sizes, strides)]
        state.allocations.append((dtype, index))

    def data_ptr(self):
        return self._memory.address

    def storage_offset(self):
        return 0

    def stride(self):
        return self._strides

    def numel(self):
        return int(np.prod(self.shape))

    def element_size(self):
        return 4 if self.dtype == float32 else 1

    def is_neg(self):
        return False

    _is_zerotensor = is_conj = is_inference = is_neg
    itemsize = property(element_size)

    def untyped_storage(self):
        return self

    def tolist(self):
        array = np.empty(self.shape, np.float32)
        driver.download(self.device.index, self.data_ptr(), array.ctypes.data, array.nbytes)
        return array.tolist()


def tensor(values, index):
    array = np.array(values, np.float32)
    result = Tensor(array.shape, (1,), float32, index)
    driver.upload(index, result.data_ptr(), array.ctypes.data, array.nbytes)
    return result


def empty_strided(sizes, strides, *, dtype, device):
    return Tensor(sizes, strides, dtype, int(device.removeprefix("cuda:")))


def use_new_stream(index):
    stream = c_void_p()
    with driver.context_of(index):
        driver.call("cuStreamCreate", byref(stream), 1)
    state.streams[index] = stream.value
    return stream.value


class Generator:
    seed, offset = 0, 0

    def manual_seed(self, seed):
        self.seed, self.offset = seed, 0

    def initial_seed(self):
        return self.seed

    def get_offset(self):
        return self.offset

    def set_offset(self, offset):
        assert offset % 4 == 0
        self.offset = offset


default_generator = Generator()
nn = SimpleNamespace(Parameter=type("Parameter", (Tensor,), {}))
cuda = SimpleNamespace(
    init=lambda: None,
    is_available=lambda: True,
    is_initialized=lambda: True,
    set_device=lambda index: setattr(state, "device", index),
    device_count=lambda: 2,
    current_device=lambda: state.device,
    current_stream=lambda index: SimpleNamespace(cuda_stream=state.streams.get(index, 0)),
    is_current_stream_capturing=lambda: state.is_capturing,
    default_generators=(Generator(), Generator()),
    manual_seed_all=lambda seed: [g.manual_seed(seed) for g in cuda.default_generators],
)
autograd = SimpleNamespace(graph=SimpleNamespace(increment_version=lambda tensors: None))
_C = SimpleNamespace()


class _DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code_and_bits", c_uint8 * 2),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_int64),
    ]


_Describe = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, POINTER(_DLTensor))


class _ExchangeApi(ctypes.Structure):
    _fields_ = [("version", c_uint32 * 2), ("unused", c_void_p * 4), ("describe", _Describe)]


def _describe(x, description):
    kind = (2, 32) if x.dtype == float32 else (1, 8)
    description[0] = _DLTensor(
        x.data_ptr(), (2, x.device.index), len(x.shape), kind, 1, *x._extents
    )
    return 0


_TABLE = _ExchangeApi((1, 3), describe=_Describe(_describe))
_CAPSULE_NAME = b"dlpack_exchange_api"


def add_fast_routes():
    """DLPack's exchange API, and the private functions that Inductor uses."""
    make_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    Tensor.__dlpack_c_exchange_api__ = make_capsule(ctypes.addressof(_TABLE), _CAPSULE_NAME, None)
    guards = SimpleNamespace(_empty_strided_cuda=lambda *layout: Tensor(*layout, state.device))
    _C._dynamo = SimpleNamespace(guards=guards)
    _C._cuda_getDevice = lambda: state.device
    _C._cuda_getCurrentRawStream = lambda index: state.streams.get(index, 0)
