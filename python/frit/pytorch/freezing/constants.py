"""Finds the nodes of a graph that depend on frozen inputs alone."""

from typing import Any

import torch
from torch import fx
from torch._ops import OpOverload

from frit.pytorch.aliases import is_view, views_of
from frit.pytorch.metadata import add_before, example, static_bytes
from frit.pytorch.schemas import is_random, may_mutate


class Constants:
    """Those nodes, and any that a rewrite adds to them."""

    def __init__(self, graph: fx.Graph, inputs: dict[fx.Node, int]) -> None:
        # With their positions.
        self.inputs = {node: position for node, position in inputs.items() if _is_plain(node)}
        self._nodes = set(self.inputs)
        self._packed: set[fx.Node] = set()
        for node in graph.nodes:
            target = node.target
            is_pure = isinstance(target, OpOverload) and target.namespace == "aten"
            is_pure = is_pure and not is_random(target) and not may_mutate(node)
            if is_pure and _is_plain(node) and self._nodes.issuperset(node.all_input_nodes):
                self._nodes.add(node)

    def __contains__(self, node: object) -> bool:
        return node in self._nodes

    def add(self, user: fx.Node, target: Any, *args: Any, **options: Any) -> fx.Node:
        """Adds an operator on constants, before `user`."""
        added = add_before(user, target, *args, **options)
        self._nodes.add(added)
        return added

    def keep(self, packed: fx.Node) -> None:
        """Whatever its size."""
        self._packed.add(packed)

    def fits_its_weights(self, node: fx.Node) -> bool:
        """False for a decoded quantised weight, which is left for its GEMM to decode."""
        weights = sum(static_bytes(example(x)) for x in ancestors(node) if x in self.inputs)
        return 0 < static_bytes(example(node)) <= weights

    def worth_keeping(self) -> list[fx.Node]:
        """The last constants before the rest of the graph, in its order."""

        def pays(node: fx.Node) -> bool:
            readers = {user for view in views_of(node) for user in view.users} - self._nodes
            # The caller could change a tensor that is returned.
            is_private = all(user.op != "output" and not may_mutate(user) for user in readers)
            is_small = node in self._packed or self.fits_its_weights(node)
            return bool(readers) and is_private and is_small

        computed = sorted(self._nodes.difference(self.inputs))
        return [x for x in computed if not is_view(x) and pays(x)]

    def erase_unused(self) -> None:
        for node in sorted(self._nodes.difference(self.inputs), reverse=True):
            if not node.users:
                node.graph.erase_node(node)


def _is_plain(node: fx.Node) -> bool:
    """Whether it is one strided tensor, whose layout is the same in every call."""
    x = example(node)
    return (
        isinstance(x, torch.Tensor)
        and x.layout == torch.strided
        and all(type(n) is int for n in (*x.shape, *x.stride()))
    )


def ancestors(root: fx.Node) -> set[fx.Node]:
    """With `root` itself."""
    found, pending = {root}, [root]
    while pending:
        fresh = set(pending.pop().all_input_nodes) - found
        found |= fresh
        pending += fresh
    return found
