"""Times contenders so that their ratios hold on a busy machine."""

import ctypes
import functools
import statistics
import time
from collections.abc import Callable, Mapping

import torch

ROUNDS = 9
SECONDS_PER_TURN = 0.02
MOST_GPU_CALLS_PER_TURN = 20
GPU_FLUSH_BYTES = 1 << 30


def keep_freed_memory() -> None:
    """Stops glibc from returning memory, or page faults would cost more than the kernels."""
    m_trim_threshold, m_mmap_max = -1, -4
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(m_trim_threshold, 2**31 - 1)
        mallopt(m_mmap_max, 0)


def seconds_for(call: Callable[[], object], repeats: int = 1) -> float:
    """The mean time of one call."""
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def gpu_seconds_for(call: Callable[[], object], repeats: int) -> float:
    """The median time that one call keeps the GPU for, with none of its data in the L2 cache.

    Filling a large buffer evicts that data. It also outlasts the host's part of the call, so the
    kernels are queued before the first event is reached, and Python is not timed.
    """
    spans = []
    for _ in range(min(repeats, MOST_GPU_CALLS_PER_TURN)):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        _flush_buffer().zero_()
        start.record()
        call()
        end.record()
        spans.append((start, end))
    torch.cuda.synchronize()
    return statistics.median(float(start.elapsed_time(end)) for start, end in spans) / 1e3


def race(contenders: Mapping[str, Callable[[], object]], device: str = "cpu") -> dict[str, float]:
    """The median time of each. They take turns, so a slow spell of the machine slows them all."""
    clock = gpu_seconds_for if device == "cuda" else seconds_for
    repeats = {name: _calls_per_turn(call, clock) for name, call in contenders.items()}
    rounds = [
        {name: clock(call, repeats[name]) for name, call in contenders.items()}
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(times[name] for times in rounds) for name in contenders}


@functools.cache
def _flush_buffer() -> torch.Tensor:
    return torch.empty(GPU_FLUSH_BYTES, dtype=torch.uint8, device="cuda")


def _calls_per_turn(call: Callable[[], object], clock: Callable[..., float]) -> int:
    call()  # This one may compile, and meets fresh pages.
    return max(1, round(SECONDS_PER_TURN / clock(call, 2)))
