"""nvFuser's module for several processes. Frit lacks its device meshes."""

from frit._enums import CommunicatorBackend
from frit._missing import DeviceMesh, Missing, Sharding
from frit._ranks import Communicator

__all__ = ["Communicator", "CommunicatorBackend", "DeviceMesh", "Sharding"]

__getattr__ = Missing("device meshes", "multidevice").__getattr__
