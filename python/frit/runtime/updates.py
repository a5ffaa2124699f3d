"""The checks and the bookkeeping for updating another library's array in place."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from frit import _core
from frit.runtime.arrays import borrow, is_pytorch, why_copied
from frit.support.errors import BadValueError, Unsupported

_READ_ONLY = "is read-only"


def flattened(inputs: Sequence[object]) -> Sequence[Any]:
    """The inputs by position: a vector is as many scalars."""
    if not any(issubclass(kind, list | tuple) for kind in set(map(type, inputs))):
        return inputs
    return [x for item in inputs for x in (item if isinstance(item, list | tuple) else (item,))]


def are_surely_writable(targets: list[Any]) -> bool:
    """Spares `require_writable` in the usual case, since a model may have hundreds of targets."""
    if not targets:
        return True
    if not _core.are_plain_tensors(targets):
        return False
    torch = sys.modules["torch"]
    return (
        torch.autograd.forward_ad._current_level < 0
        and not (torch.is_grad_enabled() and any(x.requires_grad for x in targets))
        and (torch.is_inference_mode_enabled() or not any(map(torch.Tensor.is_inference, targets)))
    )


def require_writable(target: Any, position: int) -> None:
    obstacle = _pytorch_obstacle(target) if is_pytorch(target) else _obstacle(target, position)
    if obstacle:
        raise BadValueError(f"execute: input {position} is updated in place, but {obstacle}")


def mark_changed(targets: Iterable[Any]) -> None:
    """Autograd notices that a tensor it saved has changed only by the tensor's version."""
    if torch := sys.modules.get("torch"):
        torch.autograd.graph.increment_version([x for x in targets if isinstance(x, torch.Tensor)])


def why_indirect(array: object) -> str | None:
    reason = why_copied(array)
    return reason and f"can only be read through a copy, since {reason}"


def _pytorch_obstacle(tensor: Any) -> str | None:
    """A tensor that cannot be read at all is left for the call itself to refuse."""
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        base = tensor if tensor._base is None else tensor._base
        if tensor.is_leaf or base.is_leaf:
            return "is a leaf that requires grad, or a view of one; use torch.no_grad()"
        return (
            f"was computed by {tensor.grad_fn.name()}, and autograd would miss the update; use "
            "torch.no_grad(), or torch.compile to record it"
        )
    forward_ad = torch.autograd.forward_ad
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
        return "has a tangent, and forward-mode autograd would miss the update; pass its primal"
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        return "is an inference tensor outside inference mode; clone it"
    return why_indirect(tensor)


def _obstacle(target: Any, position: int) -> str | None:
    if isinstance(target, np.ndarray):
        return why_indirect(target) if target.flags.writeable else _READ_ONLY
    borrowed = borrow(target, "execute", f"input {position}")
    if borrowed.device.is_cpu:
        raise Unsupported(
            f"execute: input {position} is updated in place, but is a {type(target).__name__}, "
            "not NumPy's or PyTorch's array"
        )
    return None if borrowed.is_writable_loan else _READ_ONLY
