"""Frit compiles graphs of tensor operations into few, fast kernels.

>>> with frit.FusionDefinition() as fd:
...     x = fd.define_tensor(shape=[-1, 64], dtype=frit.DataType.Float)
...     fd.add_output(fd.ops.sin(x) * 2)
>>> (y,) = fd.execute([array])

For PyTorch code, use ``torch.compile(model, backend="frit")``.
"""

from frit import _core, _devices
from frit._core import MemoryType, ParallelType
from frit._definition import FusionDefinition
from frit._devices import synchronize
from frit._dtypes import DataType
from frit._errors import (
    BadIndexError,
    BadTypeError,
    BadValueError,
    Error,
    InternalError,
    Unsupported,
)
from frit._missing import Communicator, DeviceMesh
from frit._operators import Operators
from frit._own_array import Array
from frit._random import manual_seed
from frit._report import (
    AccessReport,
    KernelReport,
    LaunchReport,
    LoopReport,
    Remark,
    Report,
    Stats,
    explain,
    stats,
)
from frit._schedule import Stage
from frit._values import Scalar, Tensor, Value, Vector

__version__ = _core.version

_devices.register_nvrtc_wheels()

__all__ = [
    "AccessReport",
    "Array",
    "BadIndexError",
    "BadTypeError",
    "BadValueError",
    "Communicator",
    "DataType",
    "DeviceMesh",
    "Error",
    "FusionDefinition",
    "InternalError",
    "KernelReport",
    "LaunchReport",
    "LoopReport",
    "MemoryType",
    "Operators",
    "ParallelType",
    "Remark",
    "Report",
    "Scalar",
    "Stage",
    "Stats",
    "Tensor",
    "Unsupported",
    "Value",
    "Vector",
    "explain",
    "manual_seed",
    "stats",
    "synchronize",
]
