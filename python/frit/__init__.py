"""Frit compiles graphs of tensor operations into few, fast kernels.

>>> with frit.FusionDefinition() as fd:
...     x = fd.define_tensor(shape=[-1, 64], dtype=frit.DataType.Float)
...     fd.add_output(fd.ops.sin(x) * 2)
>>> (y,) = fd.execute([array])

For PyTorch code, use ``torch.compile(model, backend="frit")``.
"""

from frit import _core, _devices, multidevice, ops, pytorch_utils, schedule
from frit._caches import (
    FusionCache,
    LruFusionCache,
    disable_automatic_serialization,
    enable_automatic_serialization,
)
from frit._command_buffer import CommandBuffer
from frit._core import MemoryType, ParallelType, release_memory
from frit._declarations import compute_contiguity, compute_tensor_descriptor
from frit._definition import FusionDefinition, clone
from frit._devices import synchronize
from frit._dtypes import DataType
from frit._enums import CacheOp, CommunicatorBackend, LoadStoreOpType, SchedulerType
from frit._errors import (
    BadIndexError,
    BadTypeError,
    BadValueError,
    Error,
    InternalError,
    Unsupported,
)
from frit._guards import FusionGuard, define_scalar, define_tensor
from frit._inspection import Fusion, FusionExecutorCache, KernelExecutor
from frit._missing import (
    DeviceMesh,
    IterDomain,
    Sharding,
    execute_with_dtensors,
)
from frit._operators import Operators
from frit._own_array import Array
from frit._profiling import FusionProfile, KernelProfile, PythonProfiler
from frit._random import manual_seed
from frit._ranks import Communicator
from frit._report import (
    AccessReport,
    KernelReport,
    LaunchReport,
    LoopReport,
    OperatorReport,
    Remark,
    Report,
    Stats,
    StepReport,
    TensorReport,
    explain,
    stats,
)
from frit._schedule import Stage
from frit._values import Expr, Scalar, Tensor, Value, Vector
from frit._version import version

__version__ = _core.version

# The names that nvfuser_direct has for these.
TensorView = Tensor
Val = Value

_devices.register_nvrtc_wheels()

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
    "disable_automatic_serialization",
    "enable_automatic_serialization",
    "execute_with_dtensors",
    "explain",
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
