"""Keeps Dynamo from dropping an unused `x[indices]`, since that may raise an error.

Dynamo erases such nodes before any backend sees the graph, and has no setting for that. Spelt as a
method, the same subscript stays. A backend that wants to drop it still can.
"""

import functools
import operator

import torch
from torch import fx
from torch._dynamo.output_graph import OutputGraph
from torch.fx.experimental.symbolic_shapes import is_accessor_node


def keep_unused_subscripts() -> None:
    """For the rest of the process."""
    prune = OutputGraph.remove_unused_graphargs

    @functools.wraps(prune)
    def prune_what_cannot_raise(output: OutputGraph) -> None:
        if not output.export:
            _respell_unused_subscripts(output.graph)
        prune(output)

    OutputGraph.remove_unused_graphargs = prune_what_cannot_raise  # type: ignore[assignment]


def _respell_unused_subscripts(graph: fx.Graph) -> None:
    erased: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        if not erased.issuperset(node.users):
            continue
        is_subscript = node.target is operator.getitem
        if is_subscript and _has_tensor(node.args[0]) and _has_tensor(node.args[1]):
            node.op, node.target = "call_method", "__getitem__"
        elif is_subscript or is_accessor_node(node) or _is_symbolic_number(node):
            erased.add(node)


def _has_tensor(argument: fx.node.Argument) -> bool:
    values: list[object] = []
    fx.map_arg(argument, lambda node: values.append(node.meta.get("example_value")))
    return any(isinstance(x, torch.Tensor) for x in values)


def _is_symbolic_number(node: fx.Node) -> bool:
    value = node.meta.get("example_value")
    return isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool))
