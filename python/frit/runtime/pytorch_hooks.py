"""All that a call needs of PyTorch to allocate tensors, find its stream and show in a profile."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from frit.runtime import devices

Extents: TypeAlias = tuple[int, ...]


class Hooks(NamedTuple):
    exchange_api: object
    """DLPack's table of C functions; None if PyTorch is too old to have it."""
    empty_on_cpu: Callable[[Extents, Extents, object], object]
    empty_on_gpu: Callable[[Extents, Extents, object, int], object]
    current_stream: Callable[[int], int]
    profiler_event: Callable[[str], object]
    profiler_globals: dict[str, object]
    profiler_flag: str
    """The global that is True while a profiler is on. Reading it is far cheaper than a call."""


def hooks_for(torch: ModuleType) -> Hooks:
    """Inductor's own routes skip the dispatcher, and cost a third as much. They are private."""
    guards: Any = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
    empty_on_current_gpu = getattr(guards, "_empty_strided_cuda", None)
    profiler = getattr(getattr(torch, "autograd", None), "profiler", None)

    def empty_on_cpu(sizes: Extents, strides: Extents, dtype: object) -> object:
        return torch.empty_strided(sizes, strides, dtype=dtype, device="cpu")

    def empty_on_gpu(sizes: Extents, strides: Extents, dtype: object, index: int) -> object:
        if empty_on_current_gpu is not None and torch.cuda.current_device() == index:
            return empty_on_current_gpu(sizes, strides, dtype)
        return torch.empty_strided(sizes, strides, dtype=dtype, device=f"cuda:{index}")

    def profiler_event(name: str) -> object:
        return torch._C._profiler._RecordFunctionFast(name)

    return Hooks(
        getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
        getattr(guards, "_empty_strided_cpu", empty_on_cpu),
        empty_on_gpu,
        getattr(torch._C, "_cuda_getCurrentRawStream", devices.current_stream),
        profiler_event,
        vars(profiler) if profiler else {},
        "_is_profiler_enabled",
    )
