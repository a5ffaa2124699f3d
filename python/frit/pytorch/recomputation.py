"""Splits a training graph into its forward and backward halves.

PyTorch's min-cut partitioner picks what the backward half recomputes. Some values would come out
differently the second time, and are withheld from it.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import fx
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.utils.checkpoint import CheckpointPolicy

from frit.pytorch.aliases import base_of
from frit.pytorch.metadata import tensors, widened

aten = torch.ops.aten

# Their gradients find the elements that equal the result.
_EXTREMA = (
    aten.amax.default,
    aten.amin.default,
    aten.aminmax.default,
    aten.max.default,
    aten.min.default,
    aten.index_reduce.default,
    aten.scatter_reduce.two,
)


def split(joint: fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
    for node in joint.graph.nodes:
        if node.target is aten.detach.default:
            # Autograd detaches each result that it saves, and the partitioner would take that for
            # an operator too costly to repeat. In a traced graph the two mean the same.
            node.target = aten.alias.default
        elif torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            _never_recompute(node)
        elif node.target in _EXTREMA:
            # A chain of halves that restarts from a saved, rounded value may miss the extremum.
            for operand in node.all_input_nodes:
                if any(widened(x.dtype) != x.dtype for x in tensors(operand)):
                    _never_recompute(base_of(operand))
    return min_cut_rematerialization_partition(joint, *args, **kwargs)


def _never_recompute(node: fx.Node) -> None:
    """Unless the user's checkpoint says so. PyTorch then replays random numbers by itself."""
    if node.op == "call_function":
        node.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)
