"""Keeps the operators whose results are not used, if they may raise an error.

AOTAutograd drops all dead code. So each operator that the program calls is first marked as having
a side effect, and the nodes that cannot raise are dropped afterwards.
"""

import contextlib
import functools
import operator

import torch
from torch import fx
from torch._dynamo.output_graph import OutputGraph
from torch._ops import OpOverload
from torch.fx.experimental.symbolic_shapes import is_accessor_node
from torch.fx.node import _side_effectful_functions

from frit.pytorch.aliases import is_view
from frit.pytorch.lowerings import find_lowering, may_raise
from frit.pytorch.metadata import is_backward, tensors
from frit.pytorch.schemas import aten, is_random

# Whether these are valid depends on an input's offset and storage, which have no guard.
_CHECKED_VIEWS = (aten.as_strided.default, aten.view.dtype)


class DeadCode(contextlib.AbstractContextManager["DeadCode"]):
    """Within its `with` block, PyTorch's own passes leave the kept operators alone."""

    def __init__(self) -> None:
        self._kept: set[OpOverload] = set()

    def __exit__(self, *_error: object) -> None:
        self._release(set(self._kept))

    def keep(self, operator: OpOverload) -> None:
        if operator.namespace == "aten" and operator not in _side_effectful_functions:
            self._kept.add(operator)
            _side_effectful_functions.add(operator)

    def drop_harmless(self, graph: fx.Graph) -> None:
        """Drops the dead nodes that cannot raise, from an inference graph or a joint graph."""
        graph.eliminate_dead_code(lambda node: self._has_effect(node) or self._may_raise(node))
        # Side effects constrain the partitioner, so leave it as few as possible.
        self._release(self._kept - {node.target for node in graph.nodes if self._may_raise(node)})

    def drop_all(self, backward: fx.Graph) -> None:
        """Drops every dead node, since the forward graph has already raised their errors."""
        backward.eliminate_dead_code(self._has_effect)

    def _has_effect(self, node: fx.Node) -> bool:
        if node.target in self._kept:
            return is_random(node.target)
        return node.is_impure()

    def _may_raise(self, node: fx.Node) -> bool:
        """A rehearsal has found the other errors of the operators that Frit lowers."""
        if node.target not in self._kept or is_backward(node):
            return False
        is_foreign = find_lowering(node) is None and not is_view(node) and bool(tensors(node))
        return is_foreign or may_raise(node) or node.target in _CHECKED_VIEWS

    def _release(self, operators: set[OpOverload]) -> None:
        self._kept -= operators
        _side_effectful_functions.difference_update(operators)


def keep_unused_subscripts() -> None:
    """Keeps Dynamo from dropping an unused `x[indices]`, for the rest of the process.

    Dynamo erases such nodes before any backend sees the graph, and has no setting for that. Spelt
    as a method, the same subscript stays. A backend that wants to drop it still can.
    """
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
        is_symbolic = isinstance(node.meta.get("example_value"), torch.types.py_sym_types)
        if is_subscript and _has_tensor(node.args[0]) and _has_tensor(node.args[1]):
            node.op, node.target = "call_method", "__getitem__"
        elif is_subscript or is_accessor_node(node) or is_symbolic:
            erased.add(node)


def _has_tensor(argument: fx.node.Argument) -> bool:
    values: list[object] = []
    fx.map_arg(argument, lambda node: values.append(node.meta.get("example_value")))
    return any(isinstance(x, torch.Tensor) for x in values)
