"""nvFuser's enumerations that scripts import, but that no call of Frit's takes."""

import enum

SchedulerType = enum.Enum(
    "SchedulerType",
    "none no_op pointwise matmul reduction inner_persistent inner_outer_persistent "
    "outer_persistent transpose expr_eval resize",
)
LoadStoreOpType = enum.Enum("LoadStoreOpType", "set load_matrix cp_async tma")
CacheOp = enum.Enum("CacheOp", "unspecified all_levels streaming global")
CommunicatorBackend = enum.Enum("CommunicatorBackend", "nccl ucc cuda")
