"""Notices a `reshape` that copies in eager and makes a view in the trace, or the reverse.

Once a tensor with gaps is updated, tracing gives its views the strides of dense memory, and
`reshape` chooses by those. So each such view gets a *twin* with eager's strides, and no elements.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._pytree import tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

from frit.pytorch.metadata import has_gaps, tensors_in
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import has_hint, hint
from frit.pytorch.tracing.rehearsal import as_in_eager

_AS_VIEW = (aten.view.default, aten._reshape_alias.default)


class Reshapes:
    def __init__(self) -> None:
        self._twins = WeakTensorKeyDictionary()
        # The twin of each clone's source. A reshape that copies is a clone and an `_unsafe_view`.
        self._sources = WeakTensorKeyDictionary()

    def follow(self, x: torch.Tensor) -> None:
        """`x` is the first tensor that was seen in its memory."""
        if all(map(has_hint, (*x.shape, *x.stride()))) and has_gaps(x):
            shape, strides = ([hint(n) for n in each] for each in (x.shape, x.stride()))
            with as_in_eager(aten.empty_strided.default):
                self._twins[x] = torch.empty_strided(shape, strides, dtype=x.dtype, device="meta")

    def views_a_copy(self, operator: OpOverload, arguments: Mapping[str, Any]) -> bool:
        """Whether the call makes a view where eager copies."""
        twin = self._twins.get(arguments["self"]) if operator in _AS_VIEW else None
        return twin is not None and _on_twin(aten.view.default, twin, arguments["size"]) is None

    def copies_a_view(self, operator: OpOverload, arguments: Mapping[str, Any]) -> bool:
        """Whether the call ends a copy where eager makes a view."""
        is_end = operator is aten._unsafe_view.default
        twin = self._sources.get(arguments["self"]) if is_end else None
        return twin is not None and _on_twin(aten.view.default, twin, arguments["size"]) is not None

    def note_results(
        self, operator: OpOverload, arguments: Mapping[str, Any], results: Any
    ) -> None:
        if not (operator.is_view or operator is aten.clone.default):
            return
        operand, *rest = arguments.values()
        # Autograd may take a view of a Python number.
        if not torch.is_tensor(operand) or (twin := self._twins.get(operand)) is None:
            return
        if operator is aten.clone.default:
            self._sources[results] = twin
            return
        if operator in _AS_VIEW:
            twins = _on_twin(aten.view.default, twin, arguments["size"])
        else:
            twins = _on_twin(operator, twin, **dict(zip(list(arguments)[1:], rest, strict=True)))
        self._twins.update(dict(zip(tensors_in(results), tensors_in(twins), strict=False)))


def _on_twin(operator: OpOverload, twin: torch.Tensor, *args: Any, **options: Any) -> Any:
    """For the sizes of the traced call. None if the twin has no such view."""
    args, options = tree_map_only(torch.SymInt, hint, (args, options))
    with as_in_eager(operator):
        try:
            return operator(twin, *args, **options)
        except (RuntimeError, ValueError):
            return None
