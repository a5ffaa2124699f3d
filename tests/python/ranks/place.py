"""What a case needs of the rank and the device that it runs on. It imports no PyTorch."""

import zlib
from dataclasses import dataclass

import driver
import numpy as np

import frit
from frit.runtime.arrays import borrow


@dataclass(frozen=True)
class Place:
    is_gpu: bool

    @property
    def comm(self):
        return frit.Communicator.instance()

    @property
    def size(self):
        return self.comm.size()

    @property
    def rank(self):
        return self.comm.rank()

    def everyones(self, shape, dtype=np.int32, salt=0):
        """Each rank's array, stacked. They are small integers, which every dtype sums exactly."""
        random = np.random.default_rng(zlib.crc32(repr((shape, salt)).encode()))
        return random.integers(-3, 4, (self.size, *shape)).astype(dtype)

    def own_block(self, array, axis=0):
        return np.split(array, self.size, axis)[self.rank]

    def put(self, value):
        """A copy of an array, on the device."""
        if not isinstance(value, np.ndarray):
            return value
        return frit.Array.copy_of(value, self.comm.gpu()) if self.is_gpu else value.copy()

    def overwrite(self, array, value):
        if self.is_gpu:
            source, target = np.ascontiguousarray(value, array.dtype), borrow(array, "", "")
            driver.upload(target.device.index, target.address, source.ctypes.data, source.nbytes)
        else:
            array[...] = value

    def run(self, fd, *inputs):
        """The outputs, and what the inputs hold afterwards, on the host."""
        placed = list(map(self.put, inputs))
        return list(map(np.asarray, fd.execute(placed))), list(map(np.asarray, placed))

    def explain(self, fd, *inputs):
        return fd.explain(list(map(self.put, inputs)))


def written(target, update, row):
    """A copy of `target` with `update` from that row on, once it is clamped."""
    result, row = target.copy(), np.clip(row, 0, len(target) - len(update))
    result[row : row + len(update)] = update
    return result
