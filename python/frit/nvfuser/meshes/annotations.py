"""nvFuser says how a tensor is sharded by splitting its loops, and binding some to a mesh."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from frit._core import ParallelType
from frit.graph.dtypes import DataType
from frit.graph.primitives import listed
from frit.graph.values import Scalar
from frit.nvfuser.meshes.mesh import MESH_TYPES, DeviceMesh, Sharding
from frit.nvfuser.missing import TENSOR_SCHEDULES, Missing
from frit.support.arguments import integer, item_at, wrong_type
from frit.support.errors import BadValueError, Error, Unsupported

_REDUCTIONS = ("ops.sum", "ops.prod", "ops.max", "ops.min")
_PRODUCTS = ("ops.matmul", "ops.linear")


@dataclass
class _Loop:
    # The tensor's axis that it is a part of. None for one that the tensor's operator reduces.
    axis: int | None
    # The index of a tensor, and the axis of it whose extent this loop has before any split.
    source: tuple[int, int]
    # Its extent, if it is the outer part of a split.
    factor: int | None = None
    binding: ParallelType | None = None
    # The product of the factors that have been split off it.
    divisor: int = 1


class Loops:
    """The annotations of one tensor so far."""

    def __init__(self, tensor: Any) -> None:
        self.mesh: DeviceMesh | None = None
        self.loops = _initial_loops(tensor)
        self._rank = tensor.ndim

    def is_untouched(self) -> bool:
        return self.mesh is None and not any(x.factor or x.binding is not None for x in self.loops)

    def sharding(self) -> Sharding:
        """Raises an error if they are incomplete, or say what no sharding can."""
        if self.mesh is None:
            raise BadValueError("a tensor is split or bound, but has no mesh; call set_device_mesh")
        axes: list[list[int]] = [[] for _ in range(self._rank)]
        has_serial_part = set()
        for loop in self.loops:
            if loop.binding is None:
                has_serial_part.add(loop.axis)
                continue
            cut = self.mesh.axis_of(loop.binding)
            if cut is None:
                raise BadValueError(f"parallelize: {self.mesh} has no axis {loop.binding.name}")
            if loop.factor not in (None, self.mesh.shape[cut]):
                raise BadValueError(
                    f"parallelize: an axis of extent {loop.factor} is bound to "
                    f"{loop.binding.name}, which has {self.mesh.shape[cut]} ranks"
                )
            # How a reduction is cut follows from its operands.
            if loop.axis is None:
                continue
            if loop.axis in has_serial_part:
                raise Unsupported("parallelize: only the outer parts of an axis can be on a mesh")
            axes[loop.axis].append(cut)
        return Sharding(self.mesh, axes)


def _initial_loops(tensor: Any) -> list[_Loop]:
    """The result of a reduction or a product still has the reduced axes in nvFuser's numbering."""
    ops, loops = tensor._ops, [_Loop(axis, (tensor.index, axis)) for axis in range(tensor.ndim)]
    call = next((x for x in ops._transcript.calls if tensor.index in x.results), None)
    if call is not None and call.method in _PRODUCTS:
        first: Any = call.args[0] if call.args else call.kwargs["arg1"]
        return [*loops, _Loop(None, (first, -1))]
    if call is not None and call.method in _REDUCTIONS:
        given = inspect.signature(ops.sum).bind(*call.args, **call.kwargs).arguments
        rank, dims = ops._value(given["arg"]).ndim, given.get("dims", given.get("dim"))
        reduced: Any = range(rank) if isinstance(dims, DataType | None) else listed(dims)
        for axis in sorted(k % rank for k in reduced) if rank != tensor.ndim else ():
            loops.insert(axis, _Loop(None, (given["arg"], axis)))
    return loops


def _definition_of(tensor: Any) -> Any:
    if (definition := tensor._ops._owner()) is None:
        raise BadValueError(f"the definition of {tensor._printed_name()} has been freed")
    return definition


def loops_of(tensor: Any) -> Loops:
    annotated: dict[int, Loops] = tensor._ops._loops
    if tensor.index not in annotated:
        if tensor.index in _definition_of(tensor)._shardings:
            raise BadValueError(
                f"{tensor._printed_name()} has a sharding from fd.shard, or from the definition "
                "that this one copies; change it with fd.shard"
            )
        annotated[tensor.index] = Loops(tensor)
    return annotated[tensor.index]


def _declare(tensor: Any) -> None:
    """Annotations come in any order, so those that are incomplete may yet be completed."""
    definition = _definition_of(tensor)
    definition._reopen()
    try:
        sharding = loops_of(tensor).sharding()
    except Error:
        return
    if sharding != definition._shardings.get(tensor.index):
        definition._add_sharding(tensor, sharding.mesh, sharding.axes)


@dataclass(frozen=True, eq=False)
class IterDomain:
    """One loop of a tensor."""

    _tensor: Any
    _loop: _Loop

    def is_reduction(self) -> bool:
        return self._loop.axis is None

    def parallelize(self, parallel_type: ParallelType) -> None:
        if parallel_type not in MESH_TYPES:
            Missing(TENSOR_SCHEDULES, "parallelize")()
        self._loop.binding = parallel_type
        _declare(self._tensor)

    def extent(self) -> Scalar:
        """The loop's iterations on all ranks together. A split rounds its inner part up."""
        loop = self._loop
        if loop.factor is not None:
            return cast("Scalar", _definition_of(self._tensor).define_scalar(loop.factor))
        index, axis = loop.source
        whole: Scalar = self._tensor._ops._value(index).size(axis)
        return whole if loop.divisor == 1 else (whole + (loop.divisor - 1)) // loop.divisor


class Annotatable:
    """The methods of a tensor that say how it is sharded."""

    __slots__ = ()

    def set_device_mesh(self, mesh: DeviceMesh) -> None:
        """Until one of its axes is bound to the mesh, the tensor is replicated."""
        if not isinstance(mesh, DeviceMesh):
            raise wrong_type("set_device_mesh", "the mesh", "a frit.DeviceMesh", mesh)
        loops_of(self).mesh = mesh
        _declare(self)

    def outer_split(self, axis: int, factor: int) -> None:
        """Splits a loop in two, of which the outer has `factor` iterations."""
        loops = loops_of(self).loops
        whole = item_at(loops, axis, "outer_split")
        if whole.factor is not None or whole.binding is not None:
            Missing(TENSOR_SCHEDULES, "outer_split of a loop that is split or bound")()
        count = integer(factor, "outer_split", "factor")
        if count < 1:
            raise BadValueError(f"outer_split: the factor is {count}, but must be positive")
        whole.divisor *= count
        loops.insert(axis % len(loops), _Loop(whole.axis, whole.source, count))
        _declare(self)

    def split(self, axis: int, factor: int, inner_split: bool = True) -> None:
        if inner_split:
            Missing(TENSOR_SCHEDULES, "split")()
        self.outer_split(axis, factor)

    def axis(self, index: int) -> IterDomain:
        return IterDomain(self, item_at(loops_of(self).loops, index, "axis"))

    def get_loop_domain(self) -> list[IterDomain]:
        return [IterDomain(self, loop) for loop in loops_of(self).loops]

    def set_allocation_domain(self, domain: Sequence[IterDomain], contiguity: object) -> None:
        """Only checks: a rank always allocates just its shard, in the order of the loops."""
        if [id(x._loop) for x in domain] != list(map(id, loops_of(self).loops)):
            Missing(TENSOR_SCHEDULES, "set_allocation_domain in another order than the loops'")()


class MeshScheduler:
    """`fd.sched`, for a `multidevice_schedule` method."""

    _set_device_mesh = staticmethod(Annotatable.set_device_mesh)

    @staticmethod
    def split(tensor: Annotatable, dim: int, factor: int, inner_split: bool = True) -> None:
        if inner_split:
            Missing(TENSOR_SCHEDULES, "sched.split")()
        tensor.outer_split(dim, factor)

    @staticmethod
    def parallelize(tensor: Annotatable, axis: int, parallel_type: ParallelType) -> None:
        tensor.axis(axis).parallelize(parallel_type)

    @staticmethod
    def set_allocation_as_loop(tensor: Annotatable) -> None:
        """A rank always allocates just its shard."""

    def __getattr__(self, name: str) -> Any:
        return getattr(Missing(TENSOR_SCHEDULES, "sched"), name)


def shard_tensor(whole: Any, tensor: Any) -> Any:
    """This rank's block of the array `whole`, by the annotations of a definition's `tensor`."""
    definition = _definition_of(tensor)
    definition._require_complete_annotations()
    sharding = definition._shardings.get(tensor.index)
    return whole if sharding is None else sharding.shard_of(whole)
