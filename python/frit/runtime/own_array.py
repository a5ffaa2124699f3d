"""The array that Frit returns where the inputs' library cannot make one."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from frit import _core
from frit.runtime import devices
from frit.runtime.arrays import DLPACK_CPU, DLPACK_CUDA, DLPACK_LEGACY_STREAM, borrow

_DLPACK_NO_STREAM = -1


class Array:
    """Memory of Frit's, for any library's ``from_dlpack`` to share or ``np.asarray`` to copy."""

    def __init__(self, memory: _core.Array) -> None:
        self._memory = memory

    @staticmethod
    def copy_of(array: object, device: object) -> "Array":
        """A row-major copy of any array, on "cpu", "cuda" or "cuda:N"."""
        source = borrow(array, "copy_of", "the array")
        target = devices.find_device(device, "copy_of")
        if target.index < 0:
            index = devices.current_gpu() if source.device.is_cpu else source.device.index
            target = _core.Device.cuda(index)
        if not (source.device.is_cpu or target.is_cpu or source.device.index == target.index):
            # No stream serves two GPUs.
            return Array.copy_of(Array.copy_of(array, "cpu"), target.index)
        gpu = source.device if target.is_cpu else target
        stream = 0 if gpu.is_cpu else devices.current_stream(gpu.index)
        return Array(_core.Array.copy_of(source, target, stream))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._memory.sizes)

    @property
    def dtype(self) -> str:
        """Such as "float32"."""
        return self._memory.dtype.name

    @property
    def device(self) -> str:
        """Such as "cuda:0"."""
        return str(self._memory.device)

    def __repr__(self) -> str:
        return f"frit.Array(shape={self.shape}, dtype={self.dtype!r}, device={self.device!r})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("NumPy can only have a copy of a frit.Array")
        return np.asarray(Array.copy_of(self, "cpu")._memory.to_numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        device = self._memory.device
        return DLPACK_CPU if device.is_cpu else DLPACK_CUDA, device.index

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> object:
        if not self._memory.device.is_cpu and stream != _DLPACK_NO_STREAM:
            self._memory.share_with(0 if stream in (None, DLPACK_LEGACY_STREAM) else stream)
        return self._memory.to_producer().__dlpack__(**options)
