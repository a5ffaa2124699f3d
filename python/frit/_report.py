"""What Frit did with a fusion, and what it has done in this process."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field

from frit import _core


@dataclass
class LoopReport:
    variable: str
    extent: int
    """The trip count for the inputs that were explained."""
    expression: str
    """The trip count as the kernel has it: a number, or an expression of its arguments."""
    binding: str
    """Such as "serial", "threads", "threads+vector" or "unroll"; on a GPU also "team" or "mma"."""
    stage: int
    """Which of the kernel's stages owns the loop."""


@dataclass
class AccessReport:
    """A load or a store in the busiest loop that touches its tensor."""

    tensor: str
    """An input, an output or an intermediate, with its position: "in0", "out1" or "tmp2"."""
    is_store: bool
    vector_width: int
    """Elements moved at once: 1 for a scalar, a broadcast or a gather."""
    pattern: str
    """One of "dense", "reversed", "strided", "broadcast", "gathered" and "scalar"."""
    index: str
    """The element's offset, in terms of the loop variables."""


@dataclass
class LaunchReport:
    """One launch of a CUDA function. The last three figures are the assembler's, per thread."""

    name: str
    """The function's name in the source."""
    blocks: int
    threads: int
    """For each block, as are the shared bytes."""
    shared_bytes: int
    registers: int
    spill_bytes: int
    """The stores of values that the registers could not hold."""
    local_bytes: int


@dataclass
class KernelReport:
    name: str
    scheduler: str
    loops: list[LoopReport]
    """Stage by stage, outermost first."""
    accesses: list[AccessReport]
    bytes_moved: int
    source: str = field(repr=False)
    """LLVM IR, or CUDA C++ that compiles by itself."""
    binary: bytes = field(repr=False)
    """An object file, or a cubin."""
    ptx: str = field(default="", repr=False)
    """Empty on a CPU, as is `launches`."""
    launches: list[LaunchReport] = field(default_factory=list)


@dataclass
class Remark:
    """A place where fusion stopped, data was only moved, or another library ran an operator."""

    name: str
    """The tensor or the operator."""
    reason: str
    bytes: int = 0


@dataclass
class Report:
    """The plan that runs for one set of inputs. ``str(report)`` is a table."""

    target: str = ""
    kernels: list[KernelReport] = field(default_factory=list)
    bytes_moved: int = 0
    """All memory traffic."""
    intermediate_bytes: int = 0
    """The size of the buffers that are neither inputs nor outputs."""
    cuts: list[Remark] = field(default_factory=list)
    copies: list[Remark] = field(default_factory=list)
    fallbacks: list[Remark] = field(default_factory=list)
    compile_seconds: float = 0.0
    """From graph to machine code."""

    def __str__(self) -> str:
        return _core.tabulate(self)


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


def stats() -> Stats:
    return _core.stats()


def explain(fn: Callable[..., object], *args: object, target: str | None = None) -> Report:
    """Describes what ``torch.compile(fn, backend="frit")(*args)`` would run."""
    # Imported only now, since it imports PyTorch.
    report: Report = importlib.import_module("frit.pytorch").explain(fn, *args, target=target)
    return report
