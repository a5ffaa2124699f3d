"""All that a call needs of PyTorch to allocate tensors, find its stream and show in a profile."""

from types import ModuleType, SimpleNamespace
from typing import Any, TypeAlias

from frit.runtime import devices

Extents: TypeAlias = tuple[int, ...]


def hooks_for(torch: ModuleType) -> SimpleNamespace:
    """Prefers Inductor's private allocators, which skip the dispatcher and cost a third as much."""
    guards: Any = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
    empty_on_current_gpu = getattr(guards, "_empty_strided_cuda", None)
    profiler = getattr(getattr(torch, "autograd", None), "profiler", None)

    def empty_on_cpu(sizes: Extents, strides: Extents, dtype: object) -> object:
        return torch.empty_strided(sizes, strides, dtype=dtype, device="cpu")

    def empty_on_gpu(sizes: Extents, strides: Extents, dtype: object, index: int) -> object:
        if empty_on_current_gpu is not None and torch._C._cuda_getDevice() == index:
            return empty_on_current_gpu(sizes, strides, dtype)
        return torch.empty_strided(sizes, strides, dtype=dtype, device=f"cuda:{index}")

    return SimpleNamespace(
        # DLPack's table of C functions, or None if PyTorch is too old to have it.
        exchange_api=getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
        empty_on_cpu=getattr(guards, "_empty_strided_cpu", empty_on_cpu),
        empty_on_gpu=empty_on_gpu,
        current_stream=getattr(torch._C, "_cuda_getCurrentRawStream", devices.current_stream),
        profiler_event=lambda name: torch._C._profiler._RecordFunctionFast(name),  # noqa: PLW0108
        # This global is True while a profiler is on. Reading it is far cheaper than a call.
        profiler_globals=vars(profiler) if profiler else {},
        profiler_flag="_is_profiler_enabled",
    )
