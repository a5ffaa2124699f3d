"""Turns other libraries' arrays into memory that a kernel can read, or says why it cannot.

The extension reads the plain arrays of PyTorch and NumPy itself, and leaves the rest to `adapt`.
"""

import functools
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from frit import _arguments, _core
from frit._dtypes import find_dtype
from frit._errors import BadValueError, Unsupported

_DLPACK_CPU = 1


class Borrowed(NamedTuple):
    """An array on the CPU, aligned and in the machine's byte order. Strides count elements."""

    owner: object
    address: int
    dtype: _core.DType
    sizes: Sequence[int]
    strides: Sequence[int]
    library: object = None
    """The module whose arrays the outputs should be, if it is not NumPy."""


def adapt(value: object, position: int, wants_scalar: bool) -> Borrowed | float:
    """Input `position` of a call, as an array or as one of Python's numbers."""
    role = f"input {position}"
    # NumPy's scalars are both, so the definition decides.
    is_number = wants_scalar if isinstance(value, np.generic) else not _is_array(value)
    if is_number:
        return _arguments.number(value, "execute", role, "an array or a number")
    return borrow(value, "execute", role)


def borrow(array: object, operator: str, role: str) -> Borrowed:
    subject = f"{operator}: {role}"
    if isinstance(array, np.ndarray | np.generic):
        return _borrow_numpy(array, subject)
    if is_pytorch(array):
        return _borrow_pytorch(array, subject)
    if not _is_array(array):
        raise _arguments.wrong_type(operator, role, "an array", array)
    return _borrow_dlpack(array, subject)


def describe(array: Any, operator: str, role: str) -> tuple[Sequence[int], _core.DType]:
    """The sizes and dtype of `array`. A PyTorch tensor need have no data, as on the meta device."""
    if is_pytorch(array):
        return tuple(array.shape), _pytorch_dtype(array, f"{operator}: {role}")
    borrowed = borrow(array, operator, role)
    return borrowed.sizes, borrowed.dtype


def find_pytorch() -> bool:
    """Whether the program has imported PyTorch. If so, the extension can now use it."""
    torch = sys.modules.get("torch")
    if torch is not None:
        _connect(torch)
    return torch is not None


def is_pytorch(value: object) -> bool:
    return find_pytorch() and isinstance(value, sys.modules["torch"].Tensor)


def strided_view(base: Any, offset: int, sizes: Sequence[int], strides: Sequence[int]) -> object:
    """A view of an array of NumPy or PyTorch. `offset` and `strides` count elements."""
    if not isinstance(base, np.ndarray):
        # No output of a definition takes part in autograd.
        return base.detach().as_strided(sizes, strides, base.storage_offset() + offset)
    start = as_strided(base, (2,), (offset * base.itemsize,))[1:]
    return as_strided(start, sizes, [stride * base.itemsize for stride in strides])


def as_bfloat16(bits: NDArray[np.uint16]) -> NDArray[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise Unsupported(
            "execute: an output is bfloat16, which NumPy lacks; install ml_dtypes, or cast it"
        ) from None
    array: NDArray[Any] = bits.view(ml_dtypes.bfloat16)
    return array


@functools.cache
def _connect(torch: ModuleType) -> None:
    def empty_strided(sizes: Sequence[int], strides: Sequence[int], dtype: object) -> object:
        return torch.empty_strided(sizes, strides, dtype=dtype, device="cpu")

    # Inductor's allocator skips the dispatcher, and so costs a third as much. It is private.
    guards = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
    _core.connect_pytorch(
        torch,
        getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
        getattr(guards, "_empty_strided_cpu", empty_strided),
    )


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__")


def _pytorch_dtype(tensor: Any, subject: str) -> _core.DType:
    return find_dtype(str(tensor.dtype).removeprefix("torch."), f"{subject}: the dtype")


def _borrow_numpy(given: NDArray[Any] | np.generic, subject: str) -> Borrowed:
    if isinstance(given, np.ma.MaskedArray):
        raise Unsupported(f"{subject} is a masked array; pass its .filled() or its .data")
    array = np.asarray(given)
    dtype = find_dtype(array.dtype.name, f"{subject}: the dtype")
    if not (array.dtype.isnative and array.flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="))
    strides = [stride // array.itemsize for stride in array.strides]
    return Borrowed(array, array.ctypes.data, dtype, array.shape, strides)


def _borrow_pytorch(tensor: Any, subject: str) -> Borrowed:
    torch = sys.modules["torch"]
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise Unsupported(f"{subject} is a {type(tensor).__name__}, not a plain tensor")
    if tensor.device.type != "cpu":
        raise Unsupported(f"{subject} is on {tensor.device}, but Frit runs only on the CPU")
    if tensor.is_nested or tensor.layout is not torch.strided:
        layout = "nested" if tensor.is_nested else tensor.layout
        raise Unsupported(f"{subject} is a {layout} tensor; make it dense first")
    dtype = _pytorch_dtype(tensor, subject)
    if tensor.is_neg() or tensor._is_zerotensor():
        tensor = tensor.detach().clone()
    try:
        address = tensor.data_ptr()
    except RuntimeError:
        address = 0
    if address == 0 and tensor.numel() != 0:
        raise BadValueError(f"{subject} has no storage: it was freed, or torch.func has wrapped it")
    if address % tensor.element_size() != 0:
        tensor = tensor.detach().clone()
        address = tensor.data_ptr()
    return Borrowed(tensor, address, dtype, tuple(tensor.shape), tensor.stride(), torch)


def _borrow_dlpack(array: Any, subject: str) -> Borrowed:
    kind = type(array).__name__
    device, _ = array.__dlpack_device__()
    if device != _DLPACK_CPU:
        raise Unsupported(
            f"{subject} is a {kind} on DLPack's device {int(device)}, but Frit runs only on the CPU"
        )
    try:
        loan = _core.Loan(array)
    except TypeError:
        raise BadValueError(f"{subject} is a {kind} that could not be read by DLPack") from None
    if loan.dtype is None:
        raise Unsupported(f"{subject} is a {kind} of a dtype that Frit lacks")
    if loan.address % loan.itemsize != 0:
        raise BadValueError(f"{subject} is a {kind} whose elements are not aligned; copy it")
    library = array.__array_namespace__() if hasattr(array, "__array_namespace__") else None
    return Borrowed(loan, loan.address, loan.dtype, loan.sizes, loan.strides, library)
