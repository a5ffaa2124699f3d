"""`options={"freezing": True}`: what depends on a model's weights alone is computed once.

    y = x @ (weight + up @ down).T       ->      y = x @ merged.T

Batch norms are first folded into convolutions, and weights laid out for the kernels that read them.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from torch import fx, nn
from torch._guards import TracingContext

from frit.pytorch.freezing.batch_norms import fold_batch_norms
from frit.pytorch.freezing.changes import can_watch
from frit.pytorch.freezing.constants import Constants
from frit.pytorch.freezing.kept import Kept
from frit.pytorch.freezing.packing import pack_weights
from frit.pytorch.metadata import example, tensors
from frit.pytorch.placement import Role, place
from frit.pytorch.sizes import Symbols
from frit.pytorch.tracing import Boxed


def can_freeze(inputs: Sequence[Any]) -> bool:
    """A parameter that was made in inference mode has no version, so each call would pack it."""
    return not any(isinstance(x, nn.Parameter) and x.is_inference() for x in inputs)


def freeze(graph: fx.Graph, inputs: dict[fx.Node, int]) -> Kept | None:
    """Makes each constant a further input of the graph, and gives what computes those.

    `inputs` are the frozen ones, with their positions.
    """
    constants = Constants(graph, inputs)
    roles = place(graph, Symbols(graph)).roles
    fused = [node for node in graph.nodes if roles[node] is Role.FUSED]
    fold_batch_norms(fused, constants)
    pack_weights(fused, constants)
    roots = constants.worth_keeping()
    if not roots:
        return None

    kept = Kept(roots, constants.inputs)
    last_input = graph.find_nodes(op="placeholder")[-1]
    for root in roots:
        with graph.inserting_after(last_input):
            last_input = graph.placeholder(f"frozen_{root.name}")
        last_input.meta["val"] = example(root)
        root.replace_all_uses_with(last_input)
    constants.erase_unused()
    return kept


def compile_frozen(
    module: fx.GraphModule, compile_rest: Callable[[fx.GraphModule], Boxed]
) -> Boxed:
    """Call it while AOTAutograd compiles the graph."""
    kept = freeze(module.graph, _unwritten_weights(module.graph))
    compiled = compile_rest(module)
    return compiled if kept is None else functools.partial(_run_frozen, kept, compiled)


def _run_frozen(kept: Kept, compiled: Boxed, args: list[Any]) -> Any:
    args += kept.tensors(args)
    return compiled(args)


def _unwritten_weights(graph: fx.Graph) -> dict[fx.Node, int]:
    """The parameters and buffers that a graph for inference does not write."""
    traced = TracingContext.get().fw_metadata
    inputs = graph.find_nodes(op="placeholder")
    # An effect adds inputs, and the positions then mean nothing.
    if traced is None or len(inputs) != len(traced.input_info):
        return {}
    unwritten = (k for k in traced.static_input_indices if not traced.input_info[k].mutates_data)
    return {inputs[k]: k for k in unwritten if all(map(can_watch, tensors(inputs[k])))}
