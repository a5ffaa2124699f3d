"""Sees each operator as the program calls it, before AOTAutograd makes it functional."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.utils._python_dispatch import TorchDispatchMode

from frit.pytorch import precision
from frit.pytorch.lowerings import Kind, lowering_of
from frit.pytorch.metadata import storage_of, tensors_in, widened
from frit.pytorch.schemas import (
    aten,
    functional_form,
    named_arguments,
    parameters,
    returns_operand,
    written_tensors,
)
from frit.pytorch.tracing.dead_code import DeadCode
from frit.pytorch.tracing.layouts import is_in_order, laid_out
from frit.pytorch.tracing.rehearsal import Call, Outcome, can_rehearse
from frit.pytorch.tracing.storages import Storages


class Oversight(TorchDispatchMode):
    """Gives results eager's dtypes and layouts, and notes why the traced graph may not run."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.dead_code = DeadCode()
        # Why eager is expected to raise an error.
        self.refusal: str | None = None
        self._storages = Storages()
        self._rehearse = functools.cache(Call.rehearse)

    @property
    def obstacle(self) -> str | None:
        """Why the traced graph would give other values than eager."""
        return self._storages.obstacle()

    def __torch_dispatch__(
        self,
        operator: Any,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if not isinstance(operator, OpOverload) or not _is_tracing_program():
            return operator(*args, **kwargs)
        # A subclass first turns it into operators on plain tensors.
        if not set(types) <= {torch.Tensor, FakeTensor, FunctionalTensor}:
            return NotImplemented
        arguments = named_arguments(operator, args, kwargs)
        written = written_tensors(operator, arguments)
        if not _is_backward():
            self._storages.note_call(operator, arguments, written)
        writes_halves = returns_operand(operator) and any(
            widened(x.dtype) != x.dtype for x in written
        )
        with precision.requiring_rounding() if writes_halves else contextlib.nullcontext():
            results = self._call(operator, arguments, written)
        self._storages.note_results(operator, arguments, results)
        return results

    def _call(
        self, operator: OpOverload, arguments: dict[str, Any], written: list[torch.Tensor]
    ) -> Any:
        functional = functional_form(operator)
        if functional is None:
            return operator(**arguments)
        self.dead_code.keep(functional)
        if (
            operator is aten.max_pool2d_with_indices.default
            and not arguments["self"].is_floating_point()
        ):
            # Tracing also calls this for `max_pool1d`, whose eager kernel takes no integers.
            self.refusal = self.refusal or "eager may refuse to pool integers"
        if operator is aten.view.default:
            self._check_view(arguments)
        # Any other operator runs in PyTorch as it was called, and so raises its own errors.
        is_replaced = _may_be_fused(functional) or any(x.is_out for x in parameters(operator))
        if not (is_replaced and can_rehearse(arguments)):
            return operator(**arguments)
        call = Call.of(operator, arguments)
        outcome = self._outcome(call, _is_aliased(written, arguments))
        if outcome.error is not None:
            if not _is_backward():
                self.refusal = self.refusal or f"eager refuses {operator}: {outcome.error}"
            return operator(**arguments)
        if not returns_operand(operator):
            results = operator(**arguments)
            if outcome.dtype is not None and results.dtype != outcome.dtype:
                results = aten._to_copy.default(results, dtype=outcome.dtype)
            return laid_out(results, outcome.orders)
        is_in_place = not any(x.is_out for x in parameters(operator))
        if is_in_place and self._would_change_layout(functional, arguments):
            return aten.copy_.default(written[0], functional(**arguments))
        return operator(**arguments)

    def _check_view(self, arguments: dict[str, Any]) -> None:
        """Tracing takes a `view` that the strides do not allow for a `reshape`."""
        if _is_backward() or not can_rehearse(arguments):
            return
        error = self._rehearse(Call.of(aten.view.default, arguments), torch.device("meta")).error
        if error is not None:
            self.refusal = self.refusal or f"eager refuses {aten.view.default}: {error}"

    def _outcome(self, call: Call, is_aliased: bool) -> Outcome:
        """Rehearses at full size only if shrinking loses an overlap, or may cause the error."""
        if not is_aliased and (outcome := self._rehearse(call.shrunk())).error is None:
            return outcome
        return self._rehearse(call)

    def _would_change_layout(self, functional: OpOverload, arguments: dict[str, Any]) -> bool:
        """Tracing gives an updated tensor the layout of the functional operator's result."""
        target = next(iter(arguments.values()))
        if target.is_contiguous() and all(x.is_contiguous() for x in tensors_in(arguments)):
            return False
        traced = self._rehearse(Call.of(functional, arguments).shrunk(), torch.device("meta"))
        return any(order and not is_in_order(target, order) for order in traced.orders)


def _is_tracing_program() -> bool:
    """False while the traced graph is being compiled."""
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FUNCTIONAL) is not None


def _is_backward() -> bool:
    return torch._C._current_graph_task_id() != -1


def _is_aliased(written: Sequence[torch.Tensor], arguments: Mapping[str, Any]) -> bool:
    storages = [storage_of(x) for x in tensors_in(arguments)] if written else []
    return any(storages.count(storage_of(x)) > 1 for x in written)


def _may_be_fused(operator: OpOverload) -> bool:
    """Whether it or its reader may be fused. For most views, tracing runs eager's own code."""
    if lowering := lowering_of(operator):
        return lowering.kind is not Kind.VIEW
    return torch.Tag.pointwise in operator.tags or operator.overloadpacket is aten.isin
