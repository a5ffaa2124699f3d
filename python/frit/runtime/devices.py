"""Where a call runs: its device, and on a GPU its stream."""

import functools
import os
import re
import sys
from collections.abc import Callable
from types import ModuleType

from frit import _core
from frit.support import arguments
from frit.support.errors import Unsupported

CPU = _core.Device()

# "cuda" with no index: the GPU of the call's arrays, or else the current one.
_ANY_GPU = _core.Device.cuda(-1)

# Where the nvidia-cuda-nvrtc wheels of CUDA 13 and 12 put their libraries.
_NVRTC_FOLDERS = ("nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib")

gpus_are_the_cpu = False
"""Set by ``frit run --cpu``."""

_preferred_gpu: Callable[[], int] | None = None


def synchronize() -> None:
    """Waits for each GPU that Frit has used, and raises any error that a kernel has met.

    A call on a GPU returns before its kernels run. A bad index, a zero divisor or a failed check is
    then a device assertion, as in PyTorch: the next wait fails, in any library, and the process
    cannot use that GPU again. This raises it with the index or the message.
    """
    _core.synchronize()
    _core.return_loans()


def find_device(device: object, operator: str) -> _core.Device:
    """Takes "cpu", "cuda", "cuda:1", a `torch.device` or a GPU's index."""
    try:
        named = _parse(device, operator)
    except TypeError:
        raise arguments.wrong_type(operator, "the device", "a string or an index", device) from None
    return CPU if gpus_are_the_cpu else named


def current_gpu() -> int:
    if (torch := pytorch_with_gpus()) is not None:
        return int(torch.cuda.current_device())
    return _preferred_gpu() if _preferred_gpu else 0


def prefer_gpu(find_index: Callable[[], int]) -> None:
    """Makes a GPU the current one. `find_index` is called only if a GPU is used."""
    global _preferred_gpu  # noqa: PLW0603
    _preferred_gpu = find_index
    torch = None if gpus_are_the_cpu else pytorch_with_gpus()
    if torch is not None and torch.cuda.current_device() == 0:
        torch.cuda.set_device(find_index())


def current_stream(index: int) -> int:
    """PyTorch's stream on that GPU, if it has initialised CUDA; else the legacy default, 0."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return 0
    return int(torch.cuda.current_stream(index).cuda_stream)


def pytorch_with_gpus() -> ModuleType | None:
    """PyTorch, ready for CUDA, if the program has imported it and it has a GPU."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_available():
        return None
    torch.cuda.init()
    return torch


def register_nvrtc_wheels() -> None:
    for folder in _NVRTC_FOLDERS:
        for root in sys.path:
            if os.path.isdir(path := os.path.join(root, folder)):
                _core.add_nvrtc_directory(os.path.abspath(path))


@functools.lru_cache(typed=True)
def _parse(device: object, operator: str) -> _core.Device:
    name = f"cuda:{device}" if arguments.is_integer(device) else str(device)
    if name.partition(":")[0] == "cpu":
        return CPU
    if name == "cuda":
        return _ANY_GPU
    if found := re.fullmatch(r"cuda:(\d{1,9})", name):
        return _core.Device.cuda(int(found[1]))
    raise Unsupported(f"{operator}: the device is {name}, but Frit runs on 'cpu' and 'cuda:N'")
