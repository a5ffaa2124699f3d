"""Lets `explain` take PyTorch's meta and fake tensors, so that large calls need no memory."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from frit import _core, _devices
from frit._arrays import Borrowed, describe, is_pytorch

# Each storage gets addresses of its own, which nothing reads. These lie beyond any real ones.
_FIRST_ADDRESS = 1 << 60
_STORAGE_BYTES = 1 << 46


def with_stand_ins(inputs: Sequence[Any]) -> Sequence[object]:
    """Such a tensor is as aligned as its storage offset, and overlaps those of its storage."""
    if not isinstance(inputs, list | tuple):
        return inputs
    storages: dict[int, int] = {}
    return [
        _stand_in(x, position, storages) if _has_no_memory(x) else x
        for position, x in enumerate(inputs)
    ]


def _has_no_memory(x: Any) -> bool:
    return is_pytorch(x) and (x.is_meta or hasattr(x, "fake_mode"))


def _stand_in(x: Any, position: int, storages: dict[int, int]) -> Borrowed:
    sizes, dtype = describe(x, "explain", f"input {position}")
    device = _core.Device.cuda(x.device.index or 0) if x.device.type == "cuda" else _devices.CPU
    storage = storages.setdefault(x.untyped_storage()._cdata, len(storages))
    owner: object = x
    address = _FIRST_ADDRESS + storage * _STORAGE_BYTES + int(x.storage_offset()) * x.element_size()
    if device.is_cpu and not sizes:
        # Beside tensors on a GPU, its value is read.
        zero = np.zeros((), np.int64)
        owner, address = zero, zero.ctypes.data
    sizes, strides = [int(n) for n in sizes], [int(n) for n in x.stride()]
    return Borrowed(owner, address, dtype, sizes, strides, sys.modules["torch"], device)
