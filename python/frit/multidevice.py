"""nvFuser's module for several processes."""

from frit.nvfuser.inspection import MultiDeviceExecutor, MultiDeviceExecutorParams
from frit.nvfuser.meshes.annotations import shard_tensor
from frit.nvfuser.meshes.mesh import DeviceMesh, Sharding
from frit.nvfuser.missing import CommunicatorBackend
from frit.runtime.ranks import Communicator

__all__ = [
    "Communicator",
    "CommunicatorBackend",
    "DeviceMesh",
    "MultiDeviceExecutor",
    "MultiDeviceExecutorParams",
    "Sharding",
    "shard_tensor",
]
