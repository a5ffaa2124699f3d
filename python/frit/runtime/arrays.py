"""Turns other libraries' arrays into memory that a kernel can read, or says why it cannot.

The extension reads the plain arrays of PyTorch and NumPy itself, and leaves the rest to `adapt`.
"""

import functools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from frit import _core
from frit.graph.dtypes import find_dtype
from frit.runtime import devices, pytorch_hooks
from frit.support import arguments
from frit.support.errors import BadTypeError, BadValueError, Unsupported

DLPACK_CPU = 1
DLPACK_CUDA = 2
_DLPACK_CUDA_MANAGED = 13
DLPACK_LEGACY_STREAM = 1

# NumPy has these only with the package ml_dtypes.
ML_DTYPES = (_core.DType.bfloat16, _core.DType.float8_e4m3fn, _core.DType.float8_e5m2)

_JAX = ("jax", "jaxlib")
_PLACES = "Frit runs only on the CPU and on CUDA GPUs"
_MOST_NUMPY_AXES = 32 if np.__version__.startswith("1.") else 64
_MISALIGNED = "its elements are not aligned"


@dataclass(slots=True)
class Borrowed:
    """An array that is aligned and in the machine's byte order. Strides count elements."""

    owner: object
    address: int
    dtype: _core.DType
    sizes: Sequence[int]
    strides: Sequence[int]
    library: object = None
    """The module whose arrays the outputs should be, if it is not NumPy."""
    device: _core.Device = devices.CPU
    is_writable_loan: bool = False
    """Whether it is on a GPU, and the library that lent it by DLPack lets it be written."""
    is_foreign_loan: bool = False
    """Whether it is on a GPU, and that library is not Frit."""


def adapt(value: object, position: int, wants_scalar: bool) -> Borrowed | complex:
    """Input `position` of a call, as an array or as one of Python's numbers."""
    if isinstance(value, Borrowed):
        return value
    role = f"input {position}"
    # NumPy's scalars are both, so the definition decides.
    is_number = wants_scalar if isinstance(value, np.generic) else not _is_like_array(value)
    if is_number:
        return arguments.number(value, "execute", role, "an array or a number")
    return borrow(value, "execute", role)


def borrow(array: object, operator: str, role: str) -> Borrowed:
    subject = f"{operator}: {role}"
    if isinstance(array, np.ndarray | np.generic):
        return _borrow_numpy(array, subject)
    if is_pytorch(array):
        return _borrow_pytorch(array, subject)
    if _speaks_dlpack(array):
        return _borrow_dlpack(array, subject)
    if not _is_like_array(array):
        raise arguments.wrong_type(operator, role, "an array", array)
    kind = arguments.type_name(type(array))
    if _is_sparse(array):
        raise Unsupported(f"{subject} is a {kind}, which is sparse; make it dense first")
    raise BadTypeError(f"{subject} is a {kind}, which lacks DLPack; convert it with np.asarray")


def describe(array: Any, operator: str, role: str) -> tuple[Sequence[int], _core.DType]:
    """The sizes and dtype of `array`. A PyTorch tensor need have no data, as on the meta device."""
    if is_pytorch(array) and not array.is_nested:
        return tuple(array.shape), _pytorch_dtype(array, f"{operator}: {role}")
    borrowed = borrow(array, operator, role)
    return borrowed.sizes, borrowed.dtype


def strides_of(array: Any) -> Sequence[int] | None:
    """The strides of a dense PyTorch tensor, unless they or its sizes are symbolic."""
    if not is_pytorch(array) or not is_strided(array):
        return None
    strides: Sequence[int] = array.stride()
    return strides if all(type(n) is int for n in (*array.shape, *strides)) else None


def find_pytorch(needs_gpu: bool = False) -> bool:
    """Whether the program has imported PyTorch. If so, the extension can now use it."""
    torch = devices.pytorch_with_gpus() if needs_gpu else sys.modules.get("torch")
    if torch is not None:
        _connect(torch)
    return torch is not None


def is_pytorch(value: object) -> bool:
    return find_pytorch() and isinstance(value, sys.modules["torch"].Tensor)


def is_strided(tensor: Any) -> bool:
    """Whether sizes and strides describe a tensor of PyTorch."""
    return tensor.layout is sys.modules["torch"].strided and not tensor.is_nested


def why_copied(array: Any) -> str | None:
    """The reason, if a kernel cannot read an array of NumPy or PyTorch in place."""
    if isinstance(array, np.ndarray):
        if not array.dtype.isnative:
            return "its bytes are not in this machine's order"
        # NumPy aligns only the parts of a complex number.
        is_aligned = array.flags.aligned and not any(n % array.itemsize for n in array.strides)
        return None if is_aligned else _MISALIGNED
    if not is_pytorch(array):
        return None
    if array.is_neg():
        return "it is a lazily negated view"
    if array.is_conj():
        return "it is a lazily conjugated view"
    if array._is_zerotensor():
        return "it is lazily zero"
    return _MISALIGNED if _address(array) % array.dtype.to_real().itemsize else None


def needs_dlpack(value: object) -> bool:
    """Whether it is an array that only DLPack describes."""
    return _speaks_dlpack(value) and not isinstance(value, np.ndarray) and not is_pytorch(value)


def strided_view(base: Any, offset: int, sizes: Sequence[int], strides: Sequence[int]) -> object:
    """A view of an array of NumPy or PyTorch. `offset` and `strides` count elements."""
    if not isinstance(base, np.ndarray):
        # No output of a definition takes part in autograd.
        return base.detach().as_strided(sizes, strides, base.storage_offset() + offset)
    require_numpy_rank(len(sizes))
    start = as_strided(base.view(f"V{base.itemsize}"), (2,), (offset * base.itemsize,))[1:]
    return as_strided(start, sizes, [stride * base.itemsize for stride in strides]).view(base.dtype)


def numpy_view_at(
    address: int, dtype: str, sizes: Sequence[int], strides: Sequence[int], owner: object = None
) -> NDArray[Any]:
    """A read-only array at any address, which keeps `owner` alive. `strides` count elements."""
    item = np.dtype(dtype)
    interface = {
        "version": 3,
        "data": (address, True),
        "typestr": item.str,
        "shape": tuple(sizes),
        "strides": tuple(stride * item.itemsize for stride in strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def require_numpy_rank(rank: int) -> None:
    if rank > _MOST_NUMPY_AXES:
        raise BadValueError(
            f"execute: an output has {rank} axes, but NumPy's arrays may have {_MOST_NUMPY_AXES}; "
            "squeeze or flatten it"
        )


def as_narrow_float(bits: NDArray[Any], dtype: _core.DType) -> NDArray[Any]:
    """For one of `ML_DTYPES`."""
    try:
        import ml_dtypes
    except ImportError:
        raise Unsupported(
            f"execute: an output is {dtype.name}, which NumPy lacks; install ml_dtypes, or cast it"
        ) from None
    narrow: NDArray[Any] = bits.view(getattr(ml_dtypes, dtype.name))
    return narrow


@functools.cache
def _connect(torch: ModuleType) -> None:
    _core.connect_pytorch(torch, pytorch_hooks.hooks_for(torch))


def _speaks_dlpack(value: object) -> bool:
    return hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__")


def _is_sparse(value: object) -> bool:
    """The sparse arrays of SciPy, CuPy and pydata's `sparse` all count their non-zeros."""
    return hasattr(value, "nnz")


def _is_like_array(value: object) -> bool:
    return _speaks_dlpack(value) or _is_sparse(value) or hasattr(value, "__array__")


def _address(tensor: Any) -> int:
    """0 for a tensor without storage, for which PyTorch would give the offset of the view."""
    try:
        address: int = tensor.data_ptr()
    except RuntimeError:
        return 0
    return 0 if address == tensor.storage_offset() * tensor.itemsize else address


def _pytorch_dtype(tensor: Any, subject: str) -> _core.DType:
    return find_dtype(str(tensor.dtype).removeprefix("torch."), f"{subject}: the dtype")


def _borrow_numpy(given: NDArray[Any] | np.generic, subject: str) -> Borrowed:
    if isinstance(given, np.ma.MaskedArray):
        raise Unsupported(f"{subject} is a masked array; pass its .filled() or its .data")
    array = np.asarray(given)
    dtype = find_dtype(array.dtype.name, f"{subject}: the dtype")
    if why_copied(array):
        array = array.astype(array.dtype.newbyteorder("="))
    strides = [stride // array.itemsize for stride in array.strides]
    return Borrowed(array, array.ctypes.data, dtype, array.shape, strides)


def _borrow_pytorch(tensor: Any, subject: str) -> Borrowed:
    torch = sys.modules["torch"]
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise Unsupported(f"{subject} is a {type(tensor).__name__}, not a plain tensor")
    if not is_strided(tensor):
        layout = "nested" if tensor.is_nested else tensor.layout
        raise Unsupported(f"{subject} is a {layout} tensor; make it dense first")
    if tensor.device.type not in ("cpu", "cuda"):
        raise Unsupported(f"{subject} is on {tensor.device}, but {_PLACES}")
    dtype = _pytorch_dtype(tensor, subject)
    if _address(tensor) == 0 and tensor.numel() != 0 and not tensor._is_zerotensor():
        raise BadValueError(f"{subject} has no storage: it was freed, or torch.func has wrapped it")
    if why_copied(tensor):
        tensor = tensor.detach().clone()
    address = _address(tensor)
    device = _core.Device.cuda(tensor.device.index) if tensor.is_cuda else devices.CPU
    return Borrowed(tensor, address, dtype, tuple(tensor.shape), tensor.stride(), torch, device)


def _borrow_dlpack(array: Any, subject: str) -> Borrowed:
    kind = type(array).__name__
    place, index = array.__dlpack_device__()
    if place not in (DLPACK_CPU, DLPACK_CUDA, _DLPACK_CUDA_MANAGED):
        raise Unsupported(f"{subject} is a {kind} on DLPack's device {int(place)}, but {_PLACES}")
    device = devices.CPU if place == DLPACK_CPU else _core.Device.cuda(index)
    package = type(array).__module__.partition(".")[0]
    try:
        lent = array if device.is_cpu else _gpu_capsule(array, index)
        # JAX's arrays are immutable, though its capsules do not say so.
        is_writable = not (device.is_cpu or _core.is_read_only(lent) or package in _JAX)
        loan = _core.Loan(lent)
    except (TypeError, BufferError):
        raise BadValueError(f"{subject} is a {kind} that could not be read by DLPack") from None
    if loan.dtype is None:
        raise Unsupported(f"{subject} is a {kind} of a dtype that Frit lacks")
    if loan.address % (loan.itemsize // (2 if "complex" in loan.dtype.name else 1)) != 0:
        raise BadValueError(f"{subject} is a {kind} whose elements are not aligned; copy it")
    library = array.__array_namespace__() if hasattr(array, "__array_namespace__") else None
    return Borrowed(
        loan,
        loan.address,
        loan.dtype,
        loan.sizes,
        loan.strides,
        library,
        device,
        is_writable_loan=is_writable,
        is_foreign_loan=not device.is_cpu and package != "frit",
    )


def _gpu_capsule(array: Any, index: int) -> object:
    """Exporting it makes the call's stream wait for the work that writes the array."""
    stream = devices.current_stream(index) or DLPACK_LEGACY_STREAM
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        return array.__dlpack__(stream=stream)
