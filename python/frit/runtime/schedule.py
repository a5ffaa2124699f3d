"""Manual schedules. docs/schedules.md has a tutorial."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from frit import _core
from frit._core import MemoryType, ParallelType
from frit.graph.builder import GraphBuilder
from frit.graph.values import Tensor
from frit.runtime.program import Program
from frit.support import arguments
from frit.support.errors import BadValueError

_Member = TypeVar("_Member", bound=enum.Enum)

_PARALLEL_TYPES = {
    "threads": ParallelType.grid_x,
    "vector": ParallelType.vectorize,
    **ParallelType.__members__,
}


@dataclass
class Schedule:
    """What the stages of one schedule share."""

    ops: GraphBuilder
    automatic: Program
    first: _core.Stage
    # Kept until the schedule changes, so that it compiles once.
    program: Program | None = None


class Stage:
    """One loop nest of a manual schedule, from `FusionDefinition.make_schedule`.

    Loops are named by position, outermost first, and count from the end if negative. A call that
    would make the schedule illegal raises an error with the reason, and changes nothing.
    """

    def __init__(self, schedule: Schedule, handle: _core.Stage) -> None:
        self._schedule = schedule
        self._handle = handle

    @property
    def rank(self) -> int:
        """The number of loops."""
        return self._handle.rank

    def stages(self) -> list[Stage]:
        """All the stages of the schedule: those of the outputs, then the others as added."""
        return [Stage(self._schedule, handle) for handle in self._handle.stages()]

    def split(self, axis: int, factor: int) -> None:
        """Makes a loop into one over tiles of `factor` iterations, and one inside a tile."""
        self._edit().split(_axis(axis, "split"), arguments.integer(factor, "split", "the factor"))

    def merge(self, axis: int) -> None:
        """Makes one loop of `axis` and the one inside it."""
        self._edit().merge(_axis(axis, "merge"))

    def reorder(self, order: Sequence[int]) -> None:
        """Loop ``k`` becomes what loop ``order[k]`` was."""
        self._edit().reorder(arguments.integers(order, "reorder", "order"))

    def cancel_reshapes(self, from_tensor: Tensor) -> None:
        """Splits loops so that the reshapes after `from_tensor` leave no div or mod."""
        tensor = self._schedule.ops._tensor(from_tensor, "cancel_reshapes", "from_tensor")
        self._edit().cancel_reshapes(tensor)

    def parallelize(self, axis: int, parallel_type: ParallelType | str) -> None:
        """Binds a loop. The grid and block types all mean "threads".

        Threads take the outermost loops, unrolling the innermost, and vectors the next one out.
        """
        binding = _member(parallel_type, ParallelType, _PARALLEL_TYPES, "parallelize")
        self._edit().parallelize(_axis(axis, "parallelize"), binding)

    def vectorize(self, axis: int, lanes: int | None = None) -> None:
        """By default, with as many lanes as a register has for float32."""
        count = None if lanes is None else arguments.integer(lanes, "vectorize", "lanes")
        self._edit().vectorize(_axis(axis, "vectorize"), count)

    def compute_at(self, tensor: Tensor, axis: int) -> Stage:
        """Adds a stage inside the first `axis` loops, for the part of `tensor` used there.

        For a reduction, even one that is reshaped, cast or scaled as by ``mean``, the stage has the
        reduced loops. Place a tensor before those that it is computed from.
        """
        held = self._schedule.ops._tensor(tensor, "compute_at", "the tensor")
        return Stage(self._schedule, self._edit().compute_at(held, _axis(axis, "compute_at")))

    def place_reductions(self) -> list[Stage]:
        """Gives a stage to each reduction or scan that has none. The last pass comes first."""
        return [Stage(self._schedule, handle) for handle in self._edit().place_reductions()]

    def rfactor(self, axes: Sequence[int]) -> Stage:
        """Adds a stage that reduces only along `axes`. This one combines its partial results."""
        named = arguments.integers(axes, "rfactor", "axes")
        return Stage(self._schedule, self._edit().rfactor(named))

    def store_in(self, memory_type: MemoryType | str) -> None:
        """Both "local" and "shared" mean scratch memory of each thread's own."""
        self._edit().store_in(_member(memory_type, MemoryType, MemoryType.__members__, "store_in"))

    def prefetch(self) -> None:
        """Fetches the large inputs of this stage ahead of their use."""
        self._edit().prefetch()

    def stream(self) -> None:
        """Lets long runs of vector stores bypass the cache, in calls too large for it."""
        self._edit().stream()

    def __str__(self) -> str:
        return str(self._handle)

    __repr__ = __str__

    def _edit(self) -> _core.Stage:
        self._schedule.program = None
        return self._handle


def program_for(stage: object, automatic: Program, operator: str) -> Program:
    """The program that runs the schedule of `stage`, which must be of the fusion of `automatic`."""
    if not isinstance(stage, Stage):
        raise arguments.wrong_type(operator, "the schedule", "a frit.Stage", stage)
    schedule = stage._schedule
    if schedule.automatic is not automatic:
        raise BadValueError(
            f"{operator}: the schedule is of another definition, or of this one before it changed"
        )
    if schedule.program is None:
        schedule.program = automatic.scheduled(schedule.first)
    return schedule.program


def _axis(given: object, method: str) -> int:
    return arguments.integer(given, method, "the axis")


def _member(
    given: object, kind: type[_Member], names: Mapping[str, _Member], method: str
) -> _Member:
    if isinstance(given, kind):
        return given
    if not isinstance(given, str):
        raise arguments.wrong_type(method, "the type", f"a frit.{kind.__name__} or a name", given)
    if given not in names:
        raise BadValueError(f"{method}: unknown type {given!r}; use one of {', '.join(names)}")
    return names[given]
