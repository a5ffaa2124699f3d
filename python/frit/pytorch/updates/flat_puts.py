"""Gives a write at several index tensors one index, so that it can be made in place.

A scatter has one axis, and one into a reshaped tensor starts from a copy. A view of an input,
though, can be updated where it lies:

    index_put(x, [i, j], rows)    ->    flat = view(x, [6, 4])
                                        positions = view(arange(6), [2, 3])[i, j]
                                        view(index_put(flat, [positions], rows), [2, 3, 4])

Looking the positions up checks each index against its own axis. The `arange` is never stored.
"""

import functools
import math

import torch
from torch import fx

from frit.pytorch.metadata import add_before, example
from frit.pytorch.schemas import argument, aten


def flatten_put(put: fx.Node) -> None:
    """Acts only if integers index neighbouring axes of a contiguous tensor of fixed shape."""
    base, subscript = argument(put, "self"), argument(put, "indices")
    axes = [axis for axis, index in enumerate(subscript) if index is not None]
    first, end = axes[0], axes[-1] + 1
    indices, shape = subscript[first:end], list(example(base).shape)
    if (
        not 1 < len(axes) == len(indices)
        or any(example(index).dtype not in (torch.int32, torch.int64) for index in indices)
        or not all(type(extent) is int and extent > 0 for extent in shape)
        or not (example(base).is_contiguous() and example(put).is_contiguous())
    ):
        return

    add = functools.partial(add_before, put)
    count = math.prod(shape[first:end])
    numbers = add(aten.arange.default, count, device=example(put).device)
    table = add(aten.view.default, numbers, shape[first:end])
    positions = add(aten.index.Tensor, table, indices)
    flat = add(aten.view.default, base, [*shape[:first], count, *shape[end:]])
    rest = argument(put, "values"), argument(put, "accumulate")
    written = add(aten.index_put.default, flat, [*subscript[:first], positions], *rest)
    put.replace_all_uses_with(add(aten.view.default, written, shape))
    put.graph.erase_node(put)
