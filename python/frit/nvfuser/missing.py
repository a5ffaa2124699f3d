"""Names that nvFuser's scripts use, for features that Frit lacks. Using one raises Unsupported."""

import enum
from typing import NoReturn

from frit.support.errors import Unsupported

TENSOR_SCHEDULES = "per-tensor schedules (see make_schedule)"


class Missing:
    """A class attribute that raises Unsupported when it, or anything in it, is called."""

    def __init__(self, feature: str, name: str = "") -> None:
        self._feature = feature
        self._name = name

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> "Missing":
        if name.startswith("__"):
            raise AttributeError(name)
        return Missing(self._feature, f"{self._name}.{name}")

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise Unsupported(f"{self._name}: Frit does not support {self._feature} yet")


def _group(feature: str, names: str) -> dict[str, Missing]:
    return {name: Missing(feature, name) for name in names.split()}


MISSING_OPERATORS = {
    **_group("block-scaled matrix products", "cutlass_nvfp4_grouped_mm"),
    **_group(
        "quantisation",
        "nv_block_quantize nv_grouped_block_quantize preprocess_grouped_matmul_input_sf",
    ),
}

MISSING_TENSOR_METHODS = _group(
    TENSOR_SCHEDULES,
    "inner_split merge reorder rfactor cache_after cache_before set_memory_type get_logical_domain "
    "get_root_domain has_root domain swizzle swizzle1d",
)


# Scripts import these enumerations, but no call in Frit takes them.
SchedulerType = enum.Enum(
    "SchedulerType",
    "none no_op pointwise matmul reduction inner_persistent inner_outer_persistent "
    "outer_persistent transpose expr_eval resize",
)
LoadStoreOpType = enum.Enum("LoadStoreOpType", "set load_matrix cp_async tma")
CacheOp = enum.Enum("CacheOp", "unspecified all_levels streaming global")
CommunicatorBackend = enum.Enum("CommunicatorBackend", "nccl ucc cuda")
