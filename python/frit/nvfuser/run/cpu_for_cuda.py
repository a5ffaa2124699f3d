"""For ``frit run --cpu``: makes PyTorch put on the CPU what a script asks for on a GPU."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from frit.support.errors import BadValueError

_FORK_RNG = torch.random.fork_rng


def _do_nothing(*args: object, **kwargs: object) -> None:
    pass


@dataclass(frozen=True)
class _Properties:
    """Scripts skip tests by compute capability. Like Frit, 9.0 has fp8 and no fp4."""

    name: str = "CPU"
    major: int = 9
    minor: int = 0
    multi_processor_count: int = os.cpu_count() or 1
    total_memory: int = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


class _Event:
    """Work on the CPU is done when its call returns, so the host's clock times it."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        self._seconds: float | None = None

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: "_Event") -> float:
        if self._seconds is None or end_event._seconds is None:
            raise BadValueError("elapsed_time: record both events first")
        return 1e3 * (end_event._seconds - self._seconds)

    def query(self) -> bool:
        return True

    synchronize = wait = _do_nothing


class _NoEffect(contextlib.nullcontext[None], contextlib.ContextDecorator):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()


class _Stream(_NoEffect):
    synchronize = wait_stream = wait_event = _do_nothing


def _idle(*names: str) -> dict[str, object]:
    return {name: lambda *args, **kwargs: None for name in names}


def _blocks(*names: str) -> dict[str, object]:
    return {name: lambda *args, **kwargs: _NoEffect() for name in names}


def _fork_rng(devices: object = None, *args: Any, **kwargs: Any) -> Any:
    return _FORK_RNG([], *args, **kwargs)


# Dynamo refuses to load if two of PyTorch's names are one object.
STAND_INS: dict[ModuleType, dict[str, object]] = {
    torch.cuda: {
        **_idle("init", "synchronize", "set_device", "reset_peak_memory_stats"),
        **_blocks("stream"),
        "device": _NoEffect,
        "current_device": lambda: 0,
        "get_device_properties": lambda device=None: _Properties(),
        "get_device_capability": lambda device=None: (_Properties.major, _Properties.minor),
        "get_device_name": lambda device=None: _Properties.name,
        "is_bf16_supported": lambda including_emulation=True: True,
        "Event": _Event,
        "Stream": _Stream,
        "current_stream": lambda device=None: _Stream(),
        "default_stream": lambda device=None: _Stream(),
    },
    torch.cuda.nvtx: {**_idle("range_push", "range_pop", "mark"), **_blocks("range")},
    torch.cuda.profiler: {**_idle("start", "stop"), **_blocks("profile")},
    torch.random: {"fork_rng": _fork_rng},
}
"""`is_available` and `device_count` are not replaced, since PyTorch itself relies on them."""


class CpuForCuda(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.cuda:
            return args[0].to(memory_format=kwargs.get("memory_format", torch.preserve_format))
        if func is torch.Tensor.pin_memory:
            return args[0]
        if func is torch.device and args and _is_gpu(args[0]):
            return torch.device("cpu")
        if func is torch.Tensor.to and len(args) > 1 and _is_gpu(args[1]):
            args = (args[0], "cpu", *args[2:])
        if _is_gpu(kwargs.get("device")):
            kwargs["device"] = "cpu"
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        return func(*args, **kwargs)


def _is_gpu(device: object) -> bool:
    is_named = isinstance(device, str | torch.device) and str(device).partition(":")[0] == "cuda"
    return is_named or type(device) is int
