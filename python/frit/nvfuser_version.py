"""The class of `frit.version()`, where nvFuser has it."""

from frit._version import Version

__all__ = ["Version"]
