"""nvFuser's helpers for PyTorch. Only `DEVICE_PROPERTIES` and the decorator import it."""

import functools
import gc
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from frit.graph.dtypes import DataType
from frit.support.arguments import wrong_type
from frit.support.errors import Unsupported

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_NUMBER_DTYPES: dict[object, DataType] = {
    bool: DataType.Bool,
    int: DataType.Int,
    float: DataType.Double,
    complex: DataType.ComplexDouble,
}


def torch_dtype_to_nvfuser_dtype(dtype: object) -> DataType:
    """Takes a `torch.dtype`, or one of Python's types of number."""
    if isinstance(dtype, type) and dtype in _NUMBER_DTYPES:
        return _NUMBER_DTYPES[dtype]
    operator = "torch_dtype_to_nvfuser_dtype"
    package, _, name = str(dtype).partition(".")
    if package != "torch":
        raise wrong_type(operator, "the dtype", "a torch.dtype or a type of number", dtype)
    try:
        return DataType(name)
    except ValueError:
        raise Unsupported(f"{operator}: there is no DataType for {dtype}") from None


def python_scalar_to_nvfuser_dtype(value: complex) -> DataType:
    if type(value) not in _NUMBER_DTYPES:
        raise wrong_type("python_scalar_to_nvfuser_dtype", "the value", "a Python number", value)
    return _NUMBER_DTYPES[type(value)]


def retry_on_oom_or_skip_test(test: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """If the GPU runs out of memory, frees what it can and tries once more, and then skips."""
    import unittest

    import torch

    @functools.wraps(test)
    def retrying(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        for _ in range(2):
            try:
                return test(*args, **kwargs)
            except torch.OutOfMemoryError as error:
                reason = str(error)
            gc.collect()
            torch.cuda.empty_cache()
        raise unittest.SkipTest(f"out of memory twice: {reason}")

    return retrying


def __getattr__(name: str) -> dict[str, object] | None:
    """`DEVICE_PROPERTIES` describes PyTorch's current GPU, and is None without one."""
    if name != "DEVICE_PROPERTIES":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import torch

    if not torch.cuda.is_available():
        return None
    gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
    return {
        "gpu_name": gpu.name,
        "gpu_compute_capability_major": gpu.major,
        "gpu_compute_capability_minor": gpu.minor,
        "gpu_gmem_bytes": gpu.total_memory,
        "gpu_l2_bytes": gpu.L2_cache_size,
        "gpu_sm_count": gpu.multi_processor_count,
    }
