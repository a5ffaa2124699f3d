"""Runs a region in PyTorch, for `explain` to go on where this build has no CPU back end."""

from __future__ import annotations

from typing import Any

import torch
from torch import fx

from frit.pytorch.metadata import example
from frit.pytorch.region import Fusion
from frit.pytorch.sizes import hint


def replay(fusion: Fusion, inputs: list[Any]) -> list[Any]:
    """Gives what `fusion.definition.execute` would."""
    results: dict[object, Any] = dict(zip(fusion.inputs, inputs, strict=True))

    def result(node: fx.Node) -> Any:
        return results[node] if node in results else _stand_in(example(node))

    for node in fusion.region.body:
        assert callable(node.target)
        args, kwargs = fx.map_arg((node.args, node.kwargs), result)
        results[node] = node.target(*args, **kwargs)
    return [results[node] for node in fusion.region.outputs]


def _stand_in(x: Any) -> Any:
    """For what the region does not read: a size, or a tensor that gives only its layout."""
    if not isinstance(x, torch.Tensor):
        return hint(x)
    sizes, strides = ([hint(n) for n in numbers] for numbers in (x.shape, x.stride()))
    return torch.empty_strided(sizes, strides, dtype=x.dtype, device=x.device)
