"""Finds, in each call, whether an updated input shares memory with another input.

A functional graph takes its inputs for separate values, so a read of one would miss a write to the
other. Dynamo's guards tell only whether two inputs are the same object.
"""

import operator
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch._subclasses.fake_tensor import get_plain_tensors, is_fake
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from frit import _core
from frit.pytorch.sizes import last_offset
from frit.runtime.arrays import numpy_view_at

# The exact answer can take exponential time. Past this many steps, it is taken to be yes.
_MOST_STEPS: Any = 10_000


class Overlaps:
    def __init__(self, example_inputs: Sequence[Any], updated: Collection[int] | None) -> None:
        """`updated` has positions, and None stands for all of them."""
        self._inputs = [
            (position, updated is None or position in updated, is_traceable_wrapper_subclass(x))
            for position, x in enumerate(example_inputs)
            if isinstance(x, torch.Tensor)
        ]
        if len(self._inputs) < 2 or not any(is_updated for _, is_updated, _ in self._inputs):
            self._inputs = []
        self._updated = [position for position, is_updated, _ in self._inputs if is_updated]
        self._others = [position for position, is_updated, _ in self._inputs if not is_updated]

    def exist(self, args: tuple[Any, ...]) -> bool:
        if not self._inputs or _core.lie_apart(args, self._updated, self._others):
            return False
        spans = [
            (x.data_ptr(), is_updated, x)
            for position, is_updated, is_wrapper in self._inputs
            for x in (_plain_tensors(args[position]) if is_wrapper else (args[position],))
            if x.layout is torch.strided and not is_fake(x)
        ]
        spans.sort(key=operator.itemgetter(0))
        # The spans that started earlier and have not yet ended. Usually there are none.
        unfinished: list[tuple[int, bool, torch.Tensor]] = []
        farthest = 0
        for start, is_updated, x in spans:
            unfinished = (
                [span for span in unfinished if span[0] > start] if start < farthest else []
            )
            for _, is_other_updated, other in unfinished:
                if (is_updated or is_other_updated) and _share_an_element(x, other):
                    return True
            end = start + (x.nbytes if x.is_contiguous() else _span_bytes(x))
            unfinished.append((end, is_updated, x))
            farthest = max(farthest, end)
        return False


def _plain_tensors(wrapper: torch.Tensor) -> list[torch.Tensor]:
    return [x for x in get_plain_tensors(wrapper, out=[]) if isinstance(x, torch.Tensor)]


def _span_bytes(x: torch.Tensor) -> int:
    return int(last_offset(x.shape, x.stride()) + 1) * x.element_size()


def _share_an_element(x: torch.Tensor, y: torch.Tensor) -> bool:
    """False for interleaved views, such as the keys and the values in one buffer."""
    if x.device != y.device or x.is_meta:
        return False
    try:
        return bool(np.shares_memory(_addresses(x), _addresses(y), max_work=_MOST_STEPS))
    except RuntimeError:  # NumPy gave up.
        return True


def _addresses(x: torch.Tensor) -> np.ndarray[Any, Any]:
    """An array at the addresses of `x`, even on a GPU. It must never be read."""
    return numpy_view_at(x.data_ptr(), f"V{x.element_size()}", x.shape, x.stride())
