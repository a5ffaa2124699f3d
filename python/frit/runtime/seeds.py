"""The seed that each call of a fusion with random numbers draws."""

import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from frit import _core
from frit.runtime import devices
from frit.support.arguments import integer
from frit.support.errors import Unsupported

# PyTorch keeps the offset of a CUDA generator a multiple of this.
_OFFSET_STEP = 4
# Spreads offsets over all 64 bits, so that nearby seeds do not share later draws.
_ODD_MULTIPLIER = 0x9E3779B97F4A7C15


class _Ancestry:
    """Keeps a forked child from repeating seeds, though it inherits PyTorch's generator.

    That generator is left as it is. Its draws are mixed with a hash of the child's ancestry,
    until it is seeded anew.
    """

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._forks = self._salt = 0
        self._inherited_seed: int | None = None

    def before_fork(self) -> None:
        self._forks += 1

    def in_child(self) -> None:
        self._salt, self._forks = hash((self._salt, self._forks)), 0
        generator = getattr(sys.modules.get("torch"), "default_generator", None)
        self._inherited_seed = None if generator is None else generator.initial_seed()

    def salt_for(self, generator: Any) -> int:
        if self._inherited_seed is not None and generator.initial_seed() != self._inherited_seed:
            self._inherited_seed = None
        return 0 if self._inherited_seed is None else self._salt


_ANCESTRY = _Ancestry()
os.register_at_fork(before=_ANCESTRY.before_fork, after_in_child=_ANCESTRY.in_child)


def manual_seed(seed: int) -> None:
    """Restarts the generator that calls draw their seeds from, so that they can be repeated.

    Once PyTorch is imported that is its default generator for the call's device, which
    `torch.manual_seed` restarts too.
    """
    seed = integer(seed, "manual_seed", "the seed")
    _core.manual_seed(seed)
    _ANCESTRY.restart()
    if (torch := sys.modules.get("torch")) is not None:
        torch.default_generator.manual_seed(seed)
        torch.cuda.manual_seed_all(seed)


def draw_seed(inputs: Sequence[Any], device: _core.Device | None) -> int:
    torch = sys.modules.get("torch")
    if torch is None:
        return _core.draw_seed()
    if (gpu := _pytorchs_gpu(torch, inputs, device)) is not None:
        return _draw_on_gpu(torch, gpu)
    drawn = int(torch.empty((), dtype=torch.int64, device="cpu").random_())
    return drawn ^ _ANCESTRY.salt_for(torch.default_generator)


def _pytorchs_gpu(
    torch: ModuleType, inputs: Sequence[Any], device: _core.Device | None
) -> int | None:
    """The index of the GPU that a call runs on, if PyTorch has it too."""
    for x in inputs if isinstance(inputs, list | tuple) else ():
        if isinstance(x, torch.Tensor) and x.is_cuda:
            return int(x.device.index)
    if device is None or device.is_cpu or devices.pytorch_with_gpus() is None:
        return None
    index = device.index if device.index >= 0 else devices.current_gpu()
    return index if index < torch.cuda.device_count() else None


def _draw_on_gpu(torch: ModuleType, index: int) -> int:
    """Advances the generator as one of PyTorch's kernels would, with no wait for the GPU."""
    if torch.cuda.is_current_stream_capturing():
        raise Unsupported(
            "execute: a CUDA graph would replay the same random numbers; draw them outside the "
            "capture, or pass rng_seed and rng_offset as tensors"
        )
    generator = torch.cuda.default_generators[index]
    offset = generator.get_offset() + _OFFSET_STEP
    generator.set_offset(offset)
    mixed: int = (generator.initial_seed() + offset * _ODD_MULTIPLIER) % 2**64
    return mixed - 2**63
