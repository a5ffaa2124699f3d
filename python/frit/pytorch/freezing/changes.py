"""Tells whether weights have changed.

PyTorch counts most writes in a tensor's version. These leave no trace there:

    a fused optimiser's step             a hook counts the steps on each storage
    a batch norm's running statistics    each vector that is not a parameter is compared whole
    `.data`, NumPy, another alias        one cache line of each weight is compared, as a sample
"""

import ctypes
import functools
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from frit.pytorch.sizes import last_offset

_SAMPLE_BYTES = 64
storage_address: Callable[[Tensor], int] = torch._C._storage_address  # type: ignore[attr-defined]
_version_of = operator.attrgetter("_version")


class _OptimiserSteps:
    def __init__(self) -> None:
        self.total = 0
        self.by_storage: Counter[int] = Counter()
        register_optimizer_step_post_hook(self._count)

    def _count(self, optimiser: Optimizer, *_: object) -> None:
        self.total += 1
        stepped = (x for group in optimiser.param_groups for x in group["params"])
        self.by_storage.update(map(storage_address, filter(torch._C._has_storage, stepped)))


_optimiser_steps = functools.cache(_OptimiserSteps)


def _may_hold_statistics(x: Tensor) -> bool:
    return x.ndim == 1 and x.is_floating_point() and not isinstance(x, nn.Parameter)


def can_watch(x: Tensor) -> bool:
    """Comparing a GPU's memory would wait for the GPU."""
    return x.is_cpu or not _may_hold_statistics(x)


class Watch:
    """Over some weights, which it does not keep alive. They must stay at their addresses."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        self._storages = list(map(storage_address, weights))
        self._compared = [_compared_memory(x) for x in weights if x.is_cpu and x.numel()]
        self._total_steps = -1
        self._own_steps = 0

    def stamp(self, weights: Sequence[Tensor]) -> list[Any]:
        """Differs from an earlier one after a change. Inference tensors raise a RuntimeError."""
        steps = _optimiser_steps()
        if self._total_steps != steps.total:
            self._own_steps = sum(map(steps.by_storage.__getitem__, self._storages))
            self._total_steps = steps.total
        return [self._own_steps, *map(_version_of, weights), b"".join(self._compared)]


def _compared_memory(x: Tensor) -> memoryview:
    size = (last_offset(x.shape, x.stride()) + 1) * x.element_size()
    memory = memoryview((ctypes.c_char * size).from_address(x.data_ptr()))
    # From the middle, since a first row is often for padding, and never trained.
    return memory if _may_hold_statistics(x) else memory[size // 2 :][:_SAMPLE_BYTES]
