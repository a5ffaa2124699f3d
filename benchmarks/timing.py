"""Times contenders so that their ratios hold on a busy machine."""

import ctypes
import statistics
import time
from collections.abc import Callable, Mapping

ROUNDS = 9
SECONDS_PER_TURN = 0.02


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


def race(contenders: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """The median time of each. They take turns, so a slow spell of the machine slows them all."""
    repeats = {name: _calls_per_turn(call) for name, call in contenders.items()}
    rounds = [
        {name: seconds_for(call, repeats[name]) for name, call in contenders.items()}
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(times[name] for times in rounds) for name in contenders}


def _calls_per_turn(call: Callable[[], object]) -> int:
    call()  # This one may compile, and meets fresh pages.
    return max(1, round(SECONDS_PER_TURN / seconds_for(call, 2)))
