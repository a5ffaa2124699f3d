"""`options={"freezing": True}`: what depends on a model's weights alone is computed once.

    y = x @ (weight + up @ down).T       ->      y = x @ merged.T

Batch norms are first folded into convolutions, and weights laid out for the kernels that read them.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import fx, nn

from frit.pytorch.freezing.batch_norms import fold_batch_norms
from frit.pytorch.freezing.constants import Constants
from frit.pytorch.freezing.kept import Kept
from frit.pytorch.freezing.packing import pack_weights
from frit.pytorch.metadata import example
from frit.pytorch.placement import Role, place
from frit.pytorch.sizes import Symbols
from frit.pytorch.tracing import Boxed


def can_freeze(inputs: Sequence[Any]) -> bool:
    """A parameter that was made in inference mode has no version, so each call would pack it."""
    return not any(isinstance(x, nn.Parameter) and x.is_inference() for x in inputs)


def compile_frozen(
    module: fx.GraphModule, compile_rest: Callable[[fx.GraphModule], Boxed]
) -> Boxed:
    """Makes each constant a further input of the graph. Call it while AOTAutograd compiles that."""
    graph = module.graph
    constants = Constants(graph)
    roles = place(graph, Symbols(graph)).roles
    fused = [node for node in graph.nodes if roles[node] is Role.FUSED]
    statistics = fold_batch_norms(fused, constants)
    pack_weights(fused, constants)
    roots = constants.worth_keeping()
    if not roots:
        return compile_rest(module)

    kept = Kept(roots, constants.inputs, statistics)
    last_input = graph.find_nodes(op="placeholder")[-1]
    for root in roots:
        with graph.inserting_after(last_input):
            last_input = graph.placeholder(f"frozen_{root.name}")
        last_input.meta["val"] = example(root)
        root.replace_all_uses_with(last_input)
    constants.erase_unused()
    compiled = compile_rest(module)

    def run(args: list[Any]) -> Any:
        args += kept.tensors(args)
        return compiled(args)

    return run
