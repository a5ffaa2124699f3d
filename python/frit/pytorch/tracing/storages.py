"""Follows which memory a program updates, and which it addresses by strides of its own.

Tracing gives each update's result new memory, which is dense and holds that tensor alone. So after
an update, `as_strided` finds eager's elements only if the old memory was like that too. And
it traces a write through `unfold` as that operator's gradient, which zeroes what no window holds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._ops import OpOverload
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

from frit.pytorch.metadata import is_dense, storage_of
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import has_hint, last_offset

_STRIDED = (aten.as_strided, aten.as_strided_, aten.as_strided_copy, aten.as_strided_scatter)


@dataclass
class _Storage:
    # The first tensor that was seen in it.
    owner: torch.Tensor
    is_input: bool
    is_updated: bool = False
    needs_own_layout: bool = False
    has_windows: bool = False
    is_updated_after_windows: bool = False


class Storages:
    def __init__(self) -> None:
        self._storages: dict[StorageWeakRef, _Storage] = {}

    def note_call(
        self, operator: OpOverload, arguments: Mapping[str, Any], written: Sequence[torch.Tensor]
    ) -> None:
        self._note(arguments, is_input=True)
        for x in filter(_has_storage, written):
            storage = self._storages[storage_of(x)]
            storage.is_updated, storage.is_updated_after_windows = True, storage.has_windows
        if operator is aten.unfold.default:
            self._storages[storage_of(arguments["self"])].has_windows = True
        if operator.overloadpacket in _STRIDED:
            storage = self._storages[storage_of(arguments["self"])]
            storage.needs_own_layout |= not _stays_within_owner(storage, arguments)

    def note_results(self, results: Any) -> None:
        self._note(results, is_input=False)

    def obstacle(self) -> str | None:
        if any(x.is_updated and x.needs_own_layout for x in self._storages.values()):
            return "it updates a tensor whose memory `as_strided` addresses beyond its elements"
        if any(x.is_updated_after_windows for x in self._storages.values()):
            return "it updates a tensor after taking an `unfold` of it"
        return None

    def _note(self, tree: Any, is_input: bool) -> None:
        for x in filter(_has_storage, tree_leaves(tree)):
            self._storages.setdefault(storage_of(x), _Storage(x, is_input))


def _has_storage(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.layout == torch.strided


def _stays_within_owner(storage: _Storage, arguments: Mapping[str, Any]) -> bool:
    owner, offset = storage.owner, arguments.get("storage_offset")
    # An input's offset may be another in the next call.
    if storage.is_input and offset is not None:
        return False
    start = arguments["self"].storage_offset() if offset is None else offset
    last = start + last_offset(arguments["size"], arguments["stride"])
    return has_hint(owner.numel()) and is_dense(owner) and bool(last < owner.numel())
