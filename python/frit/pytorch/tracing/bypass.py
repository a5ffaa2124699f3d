"""Calls a compiled graph directly, where AOTAutograd's wrappers would only pass the call on.

They take several times as long as a small region does, and a GPU waits for them between kernels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import fx
from torch._functorch._aot_autograd.descriptors import PlainAOTInput, PlainAOTOutput
from torch.autograd.graph import increment_version

from frit.pytorch.metadata import is_plain_tensor, views_and_mutations


@dataclass(frozen=True)
class Bypass:
    """What remains of the wrappers' work, for a graph that takes and returns what Dynamo's does."""

    # The positions of the inputs that the graph writes. Autograd tells that by their versions.
    written: Sequence[int]

    @classmethod
    def of(cls, inference: fx.Graph, input_count: int) -> Self | None:
        """Call it while AOTAutograd compiles the graph."""
        traced = views_and_mutations()
        if (
            traced is None
            or traced.num_outputs_aliased
            or traced.dynamic_outputs
            or traced.grad_enabled_mutation is not None
        ):
            return None
        # These show any token, subclass, merged input, or update that is left to the wrappers.
        inputs = [node.meta.get("desc") for node in inference.find_nodes(op="placeholder")]
        outputs = inference.output_node().meta.get("desc")
        plain_inputs = [PlainAOTInput(k) for k in range(input_count)]
        plain_outputs = [PlainAOTOutput(k) for k in range(traced.num_outputs)]
        if (inputs, outputs) != (plain_inputs, plain_outputs):
            return None
        return cls(traced.mutated_graph_handled_indices_seen_by_autograd)

    def caller(self, compiled: Callable[[list[Any]], Any]) -> Callable[..., Any]:
        written = self.written

        def call(*args: Any) -> Any:
            if written:
                increment_version([args[position] for position in written])
            return compiled([*args])

        return call


def allows_bypass(inputs: Sequence[Any]) -> bool:
    """The wrappers also turn off autocast and autograd, and wait for asynchronous inputs.

    Dynamo's guards make the answer hold for every call of the graph.
    """
    records_gradients = torch.is_grad_enabled() and any(
        isinstance(x, torch.Tensor) and x.requires_grad for x in inputs
    )
    return (
        not records_gradients
        and not torch._C._is_any_autocast_enabled()
        and all(is_plain_tensor(x) or type(x) in (torch.SymInt, int) for x in inputs)
    )
