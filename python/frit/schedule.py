"""nvFuser's per-tensor schedules, which Frit lacks. See `FusionDefinition.make_schedule`."""

from frit.nvfuser.missing import TENSOR_SCHEDULES, Missing

__getattr__ = Missing(TENSOR_SCHEDULES, "schedule").__getattr__
