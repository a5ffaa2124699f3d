"""A grid of ranks, and how a tensor is divided over one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from frit._core import ParallelType
from frit.runtime.ranks import Communicator
from frit.support.arguments import integer, item_at, wrong_type
from frit.support.errors import BadValueError

# From the mesh's last axis outwards.
MESH_TYPES = (ParallelType.mesh_x, ParallelType.mesh_y, ParallelType.mesh_z)


class DeviceMesh:
    """The ranks of the job in a grid of one to three axes: a list, nested lists or an array."""

    def __init__(self, devices: Any) -> None:
        grid = np.array(devices.tolist() if hasattr(devices, "tolist") else devices, dtype=object)
        if not 1 <= grid.ndim <= len(MESH_TYPES) or grid.size == 0:
            raise BadValueError(f"DeviceMesh: {devices!r} is not a grid of ranks with 1 to 3 axes")
        self.shape = list(grid.shape)
        self.ranks = [integer(x, "DeviceMesh", "each rank") for x in grid.flat]

    @property
    def size(self) -> int:
        return len(self.ranks)

    def tolist(self) -> list[Any]:
        nested: list[Any] = np.reshape(self.ranks, self.shape).tolist()
        return nested

    def axis_of(self, parallel_type: ParallelType) -> int | None:
        """`mesh_x` is the last axis, and `mesh_y` the one before. None if there is no such axis."""
        if parallel_type not in MESH_TYPES:
            raise wrong_type("DeviceMesh", "the type", "mesh_x, mesh_y or mesh_z", parallel_type)
        axis = len(self.shape) - 1 - MESH_TYPES.index(parallel_type)
        return axis if axis >= 0 else None

    def shard_tensor(self, tensor: Any, axis: int) -> Any:
        """This rank's block of an array, cut along `axis` by `mesh_x`. It is a view."""
        axes: list[list[int]] = [[] for _ in tensor.shape]
        item_at(axes, axis, "shard_tensor").append(len(self.shape) - 1)
        return Sharding(self, axes).shard_of(tensor)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceMesh) and self.tolist() == other.tolist()

    def __hash__(self) -> int:
        return hash(tuple(self.ranks))

    def __repr__(self) -> str:
        return f"DeviceMesh({self.tolist()})"


@dataclass(frozen=True)
class Sharding:
    mesh: DeviceMesh
    axes: Sequence[Sequence[int]]
    """For each axis of the tensor, the axes of the mesh that cut it, outermost first."""

    def axis_sharded_on(self, parallel_type: ParallelType) -> int:
        """The tensor's axis that this one of the mesh cuts, or -1 if it replicates the tensor."""
        cut = self.mesh.axis_of(parallel_type)
        return next((axis for axis, cuts in enumerate(self.axes) if cut in cuts), -1)

    def shard_of(self, whole: Any) -> Any:
        """This rank's block of an array, as a view."""
        mesh, rank = self.mesh, Communicator.instance().rank()
        if rank not in mesh.ranks:
            raise BadValueError(f"shard_tensor: {mesh} lacks this rank, {rank}")
        if len(whole.shape) != len(self.axes):
            raise BadValueError(
                f"shard_tensor: the array is {list(whole.shape)}, but needs {len(self.axes)} axes"
            )
        place = np.unravel_index(mesh.ranks.index(rank), mesh.shape)
        slices = []
        for extent, cuts in zip(whole.shape, self.axes, strict=True):
            count, block = math.prod(mesh.shape[k] for k in cuts), 0
            if extent % count != 0:
                raise BadValueError(
                    f"shard_tensor: {count} ranks do not divide an axis of extent {extent}"
                )
            for k in cuts:
                block = block * mesh.shape[k] + int(place[k])
            slices.append(slice(block * extent // count, (block + 1) * extent // count))
        return whole[tuple(slices)]
