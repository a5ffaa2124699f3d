"""Runs a sharded definition on PyTorch's `DTensor`."""

from collections.abc import Sequence
from typing import Any

from frit.nvfuser.definition import Definition
from frit.nvfuser.meshes.mesh import DeviceMesh, Sharding
from frit.support.errors import BadValueError, Unsupported


def execute_with_dtensors(fd: Definition, dtensors: Sequence[Any]) -> list[Any]:
    """An input with other placements than the definition's is redistributed first.

    Numbers and plain tensors are passed as they are.
    """
    from torch.distributed.tensor import DTensor  # Only now, since Frit runs without PyTorch.

    outputs = fd._output_shardings()
    meshes = {x.device_mesh for x in dtensors if isinstance(x, DTensor)}
    if len(meshes) != 1:
        raise BadValueError(f"execute_with_dtensors: the inputs are on {len(meshes)} meshes, not 1")
    (mesh,) = meshes
    if any(DeviceMesh(mesh.mesh) != x.mesh for x in fd._shardings.values()):
        raise BadValueError(
            f"execute_with_dtensors: the inputs are on the mesh {mesh.mesh.tolist()}, which is not "
            "the definition's"
        )

    shards = list(dtensors)
    for position, (name, x) in enumerate(zip(fd.ops._transcript.inputs, dtensors, strict=False)):
        if isinstance(x, DTensor):
            placements = _placements(fd._shardings.get(name), mesh.ndim)
            _require_usable(x, placements, position in fd._finish().executable.updated_inputs)
            shards[position] = x.redistribute(placements=placements).to_local()
    results = fd._finish().run(shards, None)
    return [
        DTensor.from_local(x, mesh, _placements(outputs[k] if outputs else None, mesh.ndim))
        for k, x in enumerate(results)
    ]


def _require_usable(x: Any, placements: list[Any], is_updated: bool) -> None:
    if is_updated and list(x.placements) != placements:
        raise BadValueError(
            f"execute_with_dtensors: an input that is updated has the placements {x.placements}, "
            f"but the definition has {placements}"
        )


def _placements(sharding: Sharding | None, mesh_rank: int) -> list[Any]:
    from torch.distributed.tensor import Replicate, Shard

    placements: list[Any] = [Replicate()] * mesh_rank
    for axis, cuts in enumerate(sharding.axes if sharding else ()):
        if list(cuts) != sorted(cuts):
            raise Unsupported("execute_with_dtensors: a DTensor cuts an axis in the mesh's order")
        for cut in cuts:
            placements[cut] = Shard(axis)
    return placements
