"""Follows which memory a program updates, and which it addresses by strides of its own.

Tracing gives each update's result new memory, which is dense and holds that tensor alone. So after
an update, `as_strided` finds eager's elements only if the old memory was like that too.

It traces a write through `unfold` or `expand` as that operator's gradient, which is a sum. And a
traced update reads all its operands before it writes, which eager's does not.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakTensorKeyDictionary

from frit.pytorch.metadata import has_gaps, is_dense, storage_of, tensors_in
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import has_hint, last_offset
from frit.pytorch.tracing.reshapes import Reshapes

_STRIDED = (aten.as_strided, aten.as_strided_, aten.as_strided_copy, aten.as_strided_scatter)
# Their result has the strides of their first operand, gaps included.
_STRIDE_KEEPERS = (aten.diagonal_scatter, aten.select_scatter, aten.slice_scatter)
_REPEATS = (aten.unfold.default, aten.expand.default)
_SPLITS = (aten.split, aten.split_with_sizes, aten.unbind)


@dataclass
class _Storage:
    # The first tensor that was seen in it.
    owner: torch.Tensor
    is_input: bool
    is_updated: bool = False
    needs_own_layout: bool = False
    is_written_through_repeats: bool = False
    # Whether autograd follows a view of it that is one of several results.
    is_split_with_gradients: bool = False
    is_read_while_written: bool = False
    # Whether a gradient would keep its offset in the traced call, which has no guard.
    has_offset_in_gradient: bool = False
    # Whether the trace has a view of it that in eager is a copy, which later writes would miss.
    has_false_view: bool = False
    is_reshaped_wrongly: bool = False


class Storages:
    def __init__(self) -> None:
        self._storages: dict[StorageWeakRef, _Storage] = {}
        # The results of `unfold` and `expand`, and their views.
        self._repeating = WeakTensorKeyDictionary()
        self._reshapes = Reshapes()

    def note_call(
        self, operator: OpOverload, arguments: Mapping[str, Any], written: Sequence[torch.Tensor]
    ) -> None:
        self._note(arguments, is_input=True)
        for x in filter(_has_storage, written):
            storage = self._storages[storage_of(x)]
            storage.is_updated = True
            storage.is_reshaped_wrongly |= storage.has_false_view
            storage.is_written_through_repeats |= x in self._repeating
            storage.is_read_while_written |= _is_read_elsewhere(x, operator, arguments)
        if self._reshapes.views_a_copy(operator, arguments):
            self._storages[storage_of(arguments["self"])].has_false_view = True
        if self._reshapes.copies_a_view(operator, arguments):
            self._storages[storage_of(arguments["self"])].is_reshaped_wrongly = True
        if operator.overloadpacket in _STRIDED:
            storage = self._storages[storage_of(arguments["self"])]
            storage.needs_own_layout |= not _stays_within_owner(storage, arguments)
            has_offset = arguments.get("storage_offset") is not None
            storage.has_offset_in_gradient |= has_offset and arguments["self"].requires_grad
        if operator.overloadpacket in _STRIDE_KEEPERS and has_gaps(arguments["self"]):
            self._storages[storage_of(arguments["self"])].needs_own_layout = True
        if operator.overloadpacket in _SPLITS and arguments["self"].requires_grad:
            self._storages[storage_of(arguments["self"])].is_split_with_gradients = True

    def note_results(
        self, operator: OpOverload, arguments: Mapping[str, Any], results: Any
    ) -> None:
        self._note(results, is_input=False)
        self._reshapes.note_results(operator, arguments, results)
        if operator.is_view and (
            operator in _REPEATS or any(x in self._repeating for x in tensors_in(arguments)[:1])
        ):
            self._repeating.update(dict.fromkeys(tensors_in(results)))

    def obstacle(self) -> str | None:
        if any(x.is_updated and x.needs_own_layout for x in self._storages.values()):
            return "it updates a tensor, and then depends on memory beyond that tensor's elements"
        if any(x.is_reshaped_wrongly for x in self._storages.values()):
            return "it updates a tensor with gaps, on which it depends whether a reshape copies"
        if any(x.is_input and x.has_offset_in_gradient for x in self._storages.values()):
            return "it needs the gradient of an `as_strided` at an offset into an input"
        if any(x.is_written_through_repeats for x in self._storages.values()):
            return "it updates a tensor through an `unfold` or an `expand` of it"
        if any(x.is_read_while_written for x in self._storages.values()):
            return "an update reads the memory that it writes, in an order of its own"
        if any(
            x.is_input and x.is_updated and x.is_split_with_gradients
            for x in self._storages.values()
        ):
            return "it updates an input, and splits it while it has a gradient"
        return None

    def _note(self, tree: Any, is_input: bool) -> None:
        for x in filter(_has_storage, tree_leaves(tree)):
            if storage_of(x) not in self._storages:
                self._storages[storage_of(x)] = _Storage(x, is_input)
                self._reshapes.follow(x)


def _has_storage(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.layout == torch.strided


def _is_read_elsewhere(
    written: torch.Tensor, operator: OpOverload, arguments: Mapping[str, Any]
) -> bool:
    """Whether the operator may read an element of `written` other than to compute that element."""
    if torch.Tag.pointwise in operator.tags or operator is aten.copy_.default:
        return False
    operands = [x for x in tensors_in(arguments) if _has_storage(x)]
    sharing = [x for x in operands if storage_of(x) == storage_of(written)]
    if operator._opname.startswith("_foreach_"):
        # Each list may have it, at one position. Other views of a flat buffer do no harm.
        lists = [each for each in arguments.values() if isinstance(each, (list, tuple))]
        positions = {k for each in lists for k, x in enumerate(each) if x is written}
        return len(positions) > 1 or any(
            x is not written and _may_overlap(x, written) for x in sharing
        )
    return sum(x is written or _may_overlap(x, written) for x in sharing) > 1


def _may_overlap(x: torch.Tensor, y: torch.Tensor) -> bool:
    def span(z: torch.Tensor) -> tuple[Any, Any]:
        first = z.storage_offset()
        return first * z.itemsize, (first + last_offset(z.shape, z.stride()) + 1) * z.itemsize

    (x_start, x_end), (y_start, y_end) = span(x), span(y)
    return not (statically_known_true(x_end <= y_start) or statically_known_true(y_end <= x_start))


def _stays_within_owner(storage: _Storage, arguments: Mapping[str, Any]) -> bool:
    owner, offset = storage.owner, arguments.get("storage_offset")
    # An input's offset may be another in the next call.
    if storage.is_input and offset is not None:
        return False
    start = arguments["self"].storage_offset() if offset is None else offset
    last = start + last_offset(arguments["size"], arguments["stride"])
    return has_hint(owner.numel()) and is_dense(owner) and bool(last < owner.numel())
