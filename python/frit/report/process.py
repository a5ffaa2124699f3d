"""What Frit has done in this process, and what it found on this machine."""

from dataclasses import dataclass

from frit import _core


@dataclass(frozen=True)
class Stats:
    """Totals for this process."""

    kernels_compiled: int
    compile_seconds: float
    disk_cache_hits: int
    launches: int


@dataclass(frozen=True)
class SystemInfo:
    """What Frit found on this machine."""

    llvm_version: str
    cpu: str
    vector_bytes: int
    thread_runtime: str
    threads: int
    cuda_driver: str
    """A version, or "none: " and the reason; and likewise `nvrtc`."""
    nvrtc: str
    gpus: list[str]


@dataclass
class CacheUsage:
    """Of the kernels on disk."""

    directory: str
    kernels: int
    bytes: int
    most_bytes: int


def stats() -> Stats:
    totals: Stats = _core.stats()
    return totals
