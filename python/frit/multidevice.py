"""nvFuser's device meshes, which Frit lacks."""

from frit._enums import CommunicatorBackend
from frit._missing import Communicator, DeviceMesh, Missing, Sharding

__all__ = ["Communicator", "CommunicatorBackend", "DeviceMesh", "Sharding"]

__getattr__ = Missing("device meshes", "multidevice").__getattr__
