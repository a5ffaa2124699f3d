"""Sees each operator as the program calls it, before AOTAutograd makes it functional."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from frit.pytorch import precision
from frit.pytorch.lowerings import Kind, lowering_of
from frit.pytorch.metadata import has_gaps, memory_order, storage_of, why_unreadable, widened
from frit.pytorch.sizes import has_hint, hint
from frit.pytorch.tracing.dead_code import DeadCode
from frit.pytorch.tracing.rehearsal import Call, Order, Outcome
from frit.pytorch.tracing.storages import Storages

aten = torch.ops.aten


class Oversight(TorchDispatchMode):
    """Gives results eager's layouts, and notes what keeps the traced graph from being run."""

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
        names = (parameter.name for parameter in operator._schema.arguments)
        arguments = {**dict(zip(names, args, strict=False)), **kwargs}
        written = list(_written(operator, arguments))
        if not _is_backward():
            self._storages.note_call(operator, arguments, written)
        writes_halves = _returns_operand(operator) and any(
            widened(x.dtype) != x.dtype for x in written
        )
        with precision.requiring_rounding() if writes_halves else contextlib.nullcontext():
            results = self._call(operator, arguments, written)
        self._storages.note_results(results)
        return results

    def _call(
        self, operator: OpOverload, arguments: dict[str, Any], written: list[torch.Tensor]
    ) -> Any:
        functional = _functional_form(operator)
        if functional:
            self.dead_code.keep(functional)
        # Any other runs in PyTorch as it was called, and so raises its own errors.
        is_replaced = functional is not None and (
            _may_be_fused(functional) or _has_out_argument(operator)
        )
        if not (functional and is_replaced and _can_rehearse(arguments)):
            return operator(**arguments)
        call = Call.of(operator, arguments)
        outcome = self._outcome(call, _is_aliased(written, arguments))
        if outcome.error is not None:
            if not _is_backward():
                self.refusal = self.refusal or f"eager refuses {operator}: {outcome.error}"
            return operator(**arguments)
        if not _returns_operand(operator):
            return _laid_out(operator(**arguments), outcome.orders)
        if torch.Tag.inplace in operator.tags and self._would_change_layout(functional, arguments):
            return aten.copy_.default(written[0], functional(**arguments))
        return operator(**arguments)

    def _outcome(self, call: Call, is_aliased: bool) -> Outcome:
        """At full size only if shrinking loses an overlap, or may be what the kernel refuses."""
        if not is_aliased and (outcome := self._rehearse(call.shrunk())).error is None:
            return outcome
        return self._rehearse(call)

    def _would_change_layout(self, functional: OpOverload, arguments: dict[str, Any]) -> bool:
        """Tracing gives an updated tensor the layout of the functional operator's result."""
        target = next(iter(arguments.values()))
        if target.is_contiguous() and all(x.is_contiguous() for x in _tensors(arguments)):
            return False
        traced = self._rehearse(Call.of(functional, arguments).shrunk(), torch.device("meta"))
        return any(order and not _is_in_order(target, order) for order in traced.orders)


def _is_tracing_program() -> bool:
    """And not compiling what was traced."""
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FUNCTIONAL) is not None


def _is_backward() -> bool:
    return torch._C._current_graph_task_id() != -1


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def _written(operator: OpOverload, arguments: Mapping[str, Any]) -> Iterator[torch.Tensor]:
    if torch.Tag.inplace_view not in operator.tags:
        for parameter in operator._schema.arguments:
            if parameter.alias_info and parameter.alias_info.is_write:
                yield from _tensors(arguments.get(parameter.name))


def _is_aliased(written: Sequence[torch.Tensor], arguments: Mapping[str, Any]) -> bool:
    storages = [storage_of(x) for x in _tensors(arguments)] if written else []
    return any(storages.count(storage_of(x)) > 1 for x in written)


@functools.cache
def _functional_form(operator: OpOverload) -> OpOverload | None:
    """`add` for `add_` and for `add` with `out`: the overload with the same other parameters."""
    if not operator._schema.is_mutable:
        return operator
    if operator.namespace != "aten" or torch.Tag.inplace_view in operator.tags:
        return None

    def inputs(overload: OpOverload) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in overload._schema.arguments if not x.is_out]

    names = operator._opname.removesuffix("_"), f"{operator._opname}_functional"
    packets = (getattr(aten, name) for name in names if hasattr(aten, name))
    overloads = (getattr(packet, name) for packet in packets for name in packet.overloads())
    alike = (x for x in overloads if not x._schema.is_mutable and inputs(x) == inputs(operator))
    return next(alike, None)


def _may_be_fused(operator: OpOverload) -> bool:
    """Or be followed by what is. Views are checked and laid out in tracing by eager's own code."""
    if lowering := lowering_of(operator):
        return lowering.kind is not Kind.VIEW
    return torch.Tag.pointwise in operator.tags or operator.overloadpacket is aten.isin


def _returns_operand(operator: OpOverload) -> bool:
    """Not so a batch norm, which writes its running statistics beside a new result."""
    return any(result.alias_info for result in operator._schema.returns)


def _has_out_argument(operator: OpOverload) -> bool:
    return any(parameter.is_out for parameter in operator._schema.arguments)


def _can_rehearse(arguments: Mapping[str, Any]) -> bool:
    """Otherwise PyTorch runs the operator, or there is no device to run anything on."""
    for x in tree_leaves(arguments):
        if isinstance(x, torch.Tensor):
            is_plain = why_unreadable(x) is None or (x.is_complex() and x.layout == torch.strided)
            if not (is_plain and isinstance(x, FunctionalTensor)):
                return False
            numbers = [*x.shape, *x.stride(), x.storage_offset()]
        else:
            numbers = [x]
        if not all(map(has_hint, numbers)):
            return False
        device = x.device if isinstance(x, torch.Tensor) else x
        if isinstance(device, torch.device) and not _is_present(device):
            return False
    return True


def _is_present(device: torch.device) -> bool:
    return device.type == "cpu" or (device.type == "cuda" and torch.cuda.is_available())


def _is_in_order(x: torch.Tensor, order: Sequence[int]) -> bool:
    """An axis of extent 1 may lie anywhere, unless that tells whether the channels are last."""
    may_be_image = x.ndim in (4, 5) and hint(x.stride(1)) == 1
    wanted, found = (
        [axis for axis in axes if may_be_image or hint(x.shape[axis]) != 1]
        for axes in (order, memory_order(x))
    )
    return wanted == found or 0 in map(hint, x.shape)


def _laid_out(results: Any, orders: Sequence[Order]) -> Any:
    """A region moves no data for such a copy."""

    def one(x: Any, order: Order) -> Any:
        if order is None or not isinstance(x, torch.Tensor) or x.ndim != len(order):
            return x
        if not all(map(has_hint, x.shape)) or (_is_in_order(x, order) and not has_gaps(x)):
            return x
        memory = aten.empty_permuted.default(x.shape, order, dtype=x.dtype, device=x.device)
        return aten.copy.default(memory, x)

    if isinstance(results, (tuple, list)):
        return type(results)(map(one, results, orders)) if len(results) == len(orders) else results
    return one(results, orders[0]) if orders else results
