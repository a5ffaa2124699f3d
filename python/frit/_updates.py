"""What it takes to overwrite another library's array without that library being misled."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from frit._arrays import borrow, is_pytorch
from frit._errors import BadValueError, Unsupported


def flattened(inputs: Sequence[object]) -> list[Any]:
    """The inputs by position: a vector is as many scalars."""
    return [x for item in inputs for x in (item if isinstance(item, list | tuple) else (item,))]


def require_writable(target: Any, position: int) -> None:
    subject = f"execute: input {position} is updated in place, but"
    borrowed = borrow(target, "execute", f"input {position}")
    if isinstance(target, np.ndarray):
        if not target.flags.writeable:
            raise BadValueError(f"{subject} is read-only")
        is_direct = target.dtype.isnative and target.flags.aligned
    elif is_pytorch(target):
        _require_mutable(target, subject)
        is_direct = borrowed.owner is target
    elif not borrowed.device.is_cpu:
        if not borrowed.is_writable_loan:
            raise BadValueError(f"{subject} is read-only")
        is_direct = True
    else:
        raise Unsupported(f"{subject} is a {type(target).__name__}, not NumPy's or PyTorch's array")
    if not is_direct:
        raise BadValueError(
            f"{subject} can only be read through a copy: it is misaligned, byte-swapped or lazy"
        )


def mark_changed(target: Any) -> None:
    """Autograd notices that a tensor it saved has changed only by the tensor's version."""
    if is_pytorch(target) and not target.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(target)


def _require_mutable(tensor: Any, subject: str) -> None:
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        base = tensor if tensor._base is None else tensor._base
        if tensor.is_leaf or base.is_leaf:
            raise BadValueError(
                f"{subject} is a leaf that requires grad, or a view of one; use torch.no_grad()"
            )
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        raise BadValueError(f"{subject} is an inference tensor outside inference mode; clone it")
