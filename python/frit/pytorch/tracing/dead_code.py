"""Keeps the operators whose results are not used, if they may raise an error.

AOTAutograd drops all dead code. So whatever the program calls is first passed off as having a side
effect, and the nodes that cannot raise are dropped afterwards.
"""

import torch
from torch import fx
from torch._ops import OpOverload
from torch.fx.node import _side_effectful_functions

from frit.pytorch.aliases import is_view
from frit.pytorch.lowerings import find_lowering, may_raise
from frit.pytorch.metadata import is_backward, tensors

aten = torch.ops.aten

# Whether these are valid depends on an input's offset and storage, which have no guard.
_CHECKED_VIEWS = (aten.as_strided.default, aten.view.dtype)


class DeadCode:
    """Within its `with` block, PyTorch's own passes leave the kept operators alone."""

    def __init__(self) -> None:
        self._kept: set[OpOverload] = set()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_error: object) -> None:
        self._release(set(self._kept))

    def keep(self, operator: OpOverload) -> None:
        if operator.namespace == "aten" and operator not in _side_effectful_functions:
            self._kept.add(operator)
            _side_effectful_functions.add(operator)

    def drop_harmless(self, graph: fx.Graph) -> None:
        """Of a graph for inference, or a joint one."""
        graph.eliminate_dead_code(lambda node: self._has_effect(node) or self._may_raise(node))
        # The partitioner is to see no more side effects than it must.
        self._release(self._kept - {node.target for node in graph.nodes if self._may_raise(node)})

    def drop_all(self, backward: fx.Graph) -> None:
        """The forward graph has raised their errors."""
        backward.eliminate_dead_code(self._has_effect)

    def _has_effect(self, node: fx.Node) -> bool:
        if node.target in self._kept:
            return bool(getattr(node.target, "_nondeterministic_seeded", False))
        return node.is_impure()

    def _may_raise(self, node: fx.Node) -> bool:
        """A rehearsal has found the other errors of the operators that Frit claims."""
        if node.target not in self._kept or is_backward(node):
            return False
        is_foreign = find_lowering(node) is None and not is_view(node) and bool(tensors(node))
        return is_foreign or may_raise(node) or node.target in _CHECKED_VIEWS

    def _release(self, operators: set[OpOverload]) -> None:
        self._kept -= operators
        _side_effectful_functions.difference_update(operators)
