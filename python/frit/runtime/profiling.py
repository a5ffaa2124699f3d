"""The time and the traffic of one call, under nvFuser's names."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from frit import _core
from frit.runtime.arrays import Borrowed
from frit.runtime.program import Program
from frit.runtime.stand_ins import sketched
from frit.support.errors import BadValueError


@dataclass(frozen=True)
class KernelProfile:
    name: str
    segment_id: int
    scheduler: str
    bytes_moved: int
    time_ms: float
    """By the host's clock. On a GPU it is from the launch until the GPU is idle."""


@dataclass(frozen=True)
class FusionProfile:
    segments: int
    kernel_time_ms: float
    """The sum of the kernels' times."""
    host_time_ms: float
    """Planning and compiling."""
    compile_time_ms: float
    input_bytes: int
    output_bytes: int
    effective_bandwidth_gbs: float
    """The bytes of the inputs and outputs, over `kernel_time_ms`."""
    kernel_profiles: list[KernelProfile]


class PythonProfiler:
    """Profiles each `execute` in a ``with`` block, on any thread. `profile` is the last one's."""

    def __init__(self, auto_scheduled: bool = True) -> None:
        self._profile: FusionProfile | None = None

    def __enter__(self) -> "PythonProfiler":
        open_profilers.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        open_profilers.remove(self)

    @property
    def profile(self) -> FusionProfile:
        if self._profile is None:
            raise BadValueError("PythonProfiler: no fusion was executed in the block")
        return self._profile


open_profilers: list[PythonProfiler] = []


def profiled(
    program: Program,
    run: Callable[[Sequence[object], _core.Device | None], list[Any]],
    inputs: Sequence[object],
    device: _core.Device | None,
) -> tuple[list[Any], FusionProfile]:
    """Calls `program` through `run`. It is compiled first, to keep that out of the kernel times."""
    _core.synchronize()
    compiled, start = _core.stats().compile_seconds, time.perf_counter()
    # The inputs may be only numbers, which do not show where the call runs.
    kernels = program.explain(inputs, None if device is None or device.is_cpu else "cuda").kernels
    planned = time.perf_counter()
    outputs, seconds = _core.time_kernels(lambda: run(inputs, device))
    kernel_ms = 1e3 * sum(seconds)

    read, written = _bytes_of(inputs), _bytes_of(outputs)
    profile = FusionProfile(
        segments=len(kernels),
        kernel_time_ms=kernel_ms,
        host_time_ms=1e3 * (planned - start),
        compile_time_ms=1e3 * (_core.stats().compile_seconds - compiled),
        input_bytes=read,
        output_bytes=written,
        effective_bandwidth_gbs=(read + written) / kernel_ms / 1e6 if kernel_ms else 0.0,
        kernel_profiles=[
            KernelProfile(k.name, place, k.scheduler, k.bytes_moved, 1e3 * taken)
            for place, (k, taken) in enumerate(zip(kernels, seconds, strict=True))
        ],
    )
    for profiler in open_profilers:
        profiler._profile = profile
    return outputs, profile


def _bytes_of(arrays: Sequence[object]) -> int:
    """An axis that repeats one element counts once."""
    return sum(
        _core.size_of(x.dtype)
        * math.prod(n if step else min(n, 1) for n, step in zip(x.sizes, x.strides, strict=True))
        for x in sketched(arrays)
        if isinstance(x, Borrowed)
    )
