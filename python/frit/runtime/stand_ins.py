"""Arrays without memory, which `explain` takes: meta and fake tensors, and those of past calls."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from frit import _core
from frit.runtime import devices
from frit.runtime.arrays import Borrowed, adapt, describe, is_pytorch, is_strided

# Each storage gets addresses of its own, which nothing reads. These lie beyond any real ones.
_FIRST_ADDRESS = 1 << 60
_STORAGE_BYTES = 1 << 46

_ZERO = np.zeros((), np.int64)


def with_stand_ins(inputs: Sequence[Any]) -> Sequence[object]:
    """Gives meta and fake tensors addresses that keep their alignment and their overlaps."""
    if not isinstance(inputs, list | tuple):
        return inputs
    storages: dict[int, int] = {}
    return [
        _stand_in(x, position, storages) if _has_no_memory(x) else x
        for position, x in enumerate(inputs)
    ]


def sketched(inputs: Sequence[Any]) -> list[object]:
    """What a plan depends on in each input, without a reference to its memory."""
    return [_sketch(x, position) for position, x in enumerate(with_stand_ins(inputs))]


def _sketch(x: object, position: int) -> object:
    if isinstance(x, list | tuple):
        return list(x)
    # It may be a number, of a dtype that Frit lacks.
    if isinstance(x, np.generic):
        return x
    array = adapt(x, position, wants_scalar=False)
    if not isinstance(array, Borrowed):
        return array
    return _readable(dataclasses.replace(array, owner=None))


def _readable(array: Borrowed) -> Borrowed:
    """A call on a GPU reads the value of a 0-d CPU tensor, so that needs a real address."""
    if array.sizes or not array.device.is_cpu:
        return array
    return dataclasses.replace(array, address=_ZERO.ctypes.data)


def _has_no_memory(x: Any) -> bool:
    return is_pytorch(x) and is_strided(x) and (x.is_meta or hasattr(x, "fake_mode"))


def _stand_in(x: Any, position: int, storages: dict[int, int]) -> Borrowed:
    sizes, dtype = describe(x, "explain", f"input {position}")
    device = _core.Device.cuda(x.device.index or 0) if x.device.type == "cuda" else devices.CPU
    storage = storages.setdefault(x.untyped_storage()._cdata, len(storages))
    address = _FIRST_ADDRESS + storage * _STORAGE_BYTES + int(x.storage_offset()) * x.element_size()
    sizes, strides = [int(n) for n in sizes], [int(n) for n in x.stride()]
    return _readable(Borrowed(x, address, dtype, sizes, strides, sys.modules["torch"], device))
