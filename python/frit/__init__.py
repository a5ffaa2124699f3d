"""Frit compiles graphs of tensor operations into few, fast kernels.

>>> with frit.FusionDefinition() as fd:
...     x = fd.define_tensor(shape=[-1, 64], dtype=frit.DataType.Float)
...     fd.add_output(fd.ops.sin(x) * 2)
>>> (y,) = fd.execute([array])

For PyTorch code, use ``torch.compile(model, backend="frit")``.
"""

from collections.abc import Callable, Mapping
from typing import Any

from frit import _core, multidevice, ops, pytorch_utils, schedule
from frit._core import MemoryType, ParallelType, release_memory
from frit.graph.dtypes import DataType
from frit.graph.values import Scalar, Tensor, Value, Vector
from frit.nvfuser.caches.caches import FusionCache, LruFusionCache
from frit.nvfuser.declarations import compute_contiguity, compute_tensor_descriptor
from frit.nvfuser.fusion_definition import FusionDefinition, clone
from frit.nvfuser.guards import define_scalar, define_tensor
from frit.nvfuser.inspection import Fusion, FusionExecutorCache, FusionGuard, KernelExecutor
from frit.nvfuser.meshes.annotations import IterDomain
from frit.nvfuser.meshes.dtensors import execute_with_dtensors
from frit.nvfuser.meshes.mesh import DeviceMesh, Sharding
from frit.nvfuser.missing import CacheOp, CommunicatorBackend, LoadStoreOpType, SchedulerType
from frit.nvfuser.operators import Operators
from frit.nvfuser.values import Expr
from frit.nvfuser_version import version
from frit.report import (
    AccessReport,
    GraphBreak,
    KernelReport,
    LaunchReport,
    LoopReport,
    OperatorReport,
    Remark,
    Report,
    Stats,
    StepReport,
    TensorReport,
    stats,
)
from frit.runtime.command_buffer import CommandBuffer
from frit.runtime.devices import register_nvrtc_wheels, synchronize
from frit.runtime.model import Model, load
from frit.runtime.own_array import Array
from frit.runtime.profiling import FusionProfile, KernelProfile, PythonProfiler
from frit.runtime.ranks import Communicator
from frit.runtime.schedule import Stage
from frit.runtime.seeds import manual_seed
from frit.support.errors import (
    BadIndexError,
    BadTypeError,
    BadValueError,
    Error,
    InternalError,
    Unsupported,
)
from frit.support.files import PathLike

__version__ = _core.version

# The names that nvfuser_direct has for these.
TensorView = Tensor
Val = Value

register_nvrtc_wheels()


def explain(
    fn: Callable[..., object], *args: object, target: str | None = None, **kwargs: object
) -> Report:
    """Describes what ``torch.compile(fn, backend="frit")(*args, **kwargs)`` would run."""
    from frit.pytorch import explain  # Only now, since it imports PyTorch.

    return explain(fn, *args, target=target, **kwargs)


def export(
    model: object,
    args: tuple[object, ...] | None = None,
    path: PathLike | None = None,
    kwargs: Mapping[str, object] | None = None,
    dynamic_shapes: Any = None,
) -> None:
    """Writes a PyTorch module, or an ``ExportedProgram``, to a file that `load` opens.

    `args`, `kwargs` and `dynamic_shapes` are those of ``torch.export.export``.
    """
    from frit.pytorch.export import export  # Only now, since it imports PyTorch.

    export(model, args, path, kwargs, dynamic_shapes)


__all__ = [
    "AccessReport",
    "Array",
    "BadIndexError",
    "BadTypeError",
    "BadValueError",
    "CacheOp",
    "CommandBuffer",
    "Communicator",
    "CommunicatorBackend",
    "DataType",
    "DeviceMesh",
    "Error",
    "Expr",
    "Fusion",
    "FusionCache",
    "FusionDefinition",
    "FusionExecutorCache",
    "FusionGuard",
    "FusionProfile",
    "GraphBreak",
    "InternalError",
    "IterDomain",
    "KernelExecutor",
    "KernelProfile",
    "KernelReport",
    "LaunchReport",
    "LoadStoreOpType",
    "LoopReport",
    "LruFusionCache",
    "MemoryType",
    "Model",
    "OperatorReport",
    "Operators",
    "ParallelType",
    "PythonProfiler",
    "Remark",
    "Report",
    "Scalar",
    "SchedulerType",
    "Sharding",
    "Stage",
    "Stats",
    "StepReport",
    "Tensor",
    "TensorReport",
    "TensorView",
    "Unsupported",
    "Val",
    "Value",
    "Vector",
    "clone",
    "compute_contiguity",
    "compute_tensor_descriptor",
    "define_scalar",
    "define_tensor",
    "execute_with_dtensors",
    "explain",
    "export",
    "load",
    "manual_seed",
    "multidevice",
    "ops",
    "pytorch_utils",
    "release_memory",
    "schedule",
    "stats",
    "synchronize",
    "version",
]
