"""Reports, and facts about this process. python/bindings/reports.cpp fills in their fields."""

from dataclasses import dataclass, field

from frit import _core

_FEW_STEPS = 8


@dataclass
class LoopReport:
    variable: str
    extent: int
    """The iteration count for the inputs that were explained."""
    expression: str
    """The iteration count as the kernel has it: a number, or an expression of its arguments."""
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
    label: str = ""
    """What profilers call it: the scheduler and the main operators, as in "matmul_linear_silu"."""


@dataclass
class TensorReport:
    name: str
    role: str
    """One of "input", "output" and "intermediate"; or "parameter", for a module's own state."""
    dtype: str
    shape: list[int]
    bytes: int
    view_of: str = ""
    """For an output that is a view, the tensor whose memory it shares."""
    label: str = ""
    """What the user calls it, if that is known: "T3", or "mlp.up_proj.weight"."""


@dataclass
class OperatorReport:
    """One primitive that a step computes. Constants are left out."""

    name: str
    """The operator that was called, such as "softmax", which may be several primitives."""
    primitive: str
    """Such as "reduce", "broadcast" or "exp"."""
    node: int
    """Its place in the definition. The primitives of a later call have greater ones."""
    operands: list[int]
    """A step numbers its values from 0: its inputs, and then its operators."""
    dtype: str
    shape: list[int]
    result: str = ""
    """What the user calls that operator's result: "T3", or a name in PyTorch's graph."""
    module: str = ""
    """The path of the PyTorch module that called it."""

    @property
    def is_view(self) -> bool:
        return self.primitive in ("reshape", "permute", "broadcast", "slice")


@dataclass
class StepReport:
    """One thing that a plan does."""

    kind: str
    """A "kernel", which `Report.kernels` has by this name; a "collective"; a "loop"; or PyTorch's
    "fallback" or "copy".
    """
    name: str
    inputs: list[str]
    """The names of the tensors that it reads; and likewise `outputs`."""
    outputs: list[str]
    operators: list[OperatorReport] = field(default_factory=list)
    results: list[int] = field(default_factory=list)
    """In a kernel, for each output, the number of the value that goes there."""
    result_nodes: list[int] = field(default_factory=list)
    """In a kernel, for each output, the `node` that gives it, as in `OperatorReport`."""
    detail: str = ""
    """For a step that is no kernel, what it does or why."""
    module: str = ""
    """For a step that PyTorch runs, the path of the module that called it."""
    seconds: float | None = None
    """How long it took, if `frit.explain` measured that."""


@dataclass
class Remark:
    """A place where fusion stopped, data was only moved, or another library ran an operator."""

    name: str
    """The tensor or the operator."""
    reason: str
    bytes: int = 0


@dataclass
class GraphBreak:
    """A place where Dynamo stopped tracing. It is the innermost frame outside PyTorch."""

    reason: str
    file: str
    line: int
    source: str
    """The text of that line."""


@dataclass
class Plan:
    """What runs for one set of inputs."""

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
    steps: list[StepReport] = field(default_factory=list, repr=False)
    """In the order that they run."""
    tensors: list[TensorReport] = field(default_factory=list, repr=False)
    graph_breaks: list[GraphBreak] = field(default_factory=list)

    @property
    def is_small(self) -> bool:
        """Whether its text and its picture show every step."""
        return len(self.steps) <= _FEW_STEPS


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
    """The size of the kernel cache on disk."""

    directory: str
    kernels: int
    bytes: int
    most_bytes: int


def stats() -> Stats:
    totals: Stats = _core.stats()
    return totals
