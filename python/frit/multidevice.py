"""nvFuser's module for several processes. Frit lacks its device meshes."""

from frit.nvfuser.missing import CommunicatorBackend, DeviceMesh, Missing, Sharding
from frit.runtime.ranks import Communicator

__all__ = ["Communicator", "CommunicatorBackend", "DeviceMesh", "Sharding"]

__getattr__ = Missing("device meshes", "multidevice").__getattr__
