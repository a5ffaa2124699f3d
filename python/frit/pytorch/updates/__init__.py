"""Undoes the copies with which tracing makes a function's updates functional."""

from frit.pytorch.updates.partial import (
    flatten_puts,
    is_partial_write,
    readers_before,
    updated,
    versions_of_inputs,
    write_in_place,
)

__all__ = [
    "flatten_puts",
    "is_partial_write",
    "readers_before",
    "updated",
    "versions_of_inputs",
    "write_in_place",
]
