"""Keeps constants between calls, until one of their weights is written, replaced or freed."""

import functools
import weakref
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, fx

from frit.pytorch.freezing.changes import Watch, storage_address
from frit.pytorch.freezing.constants import ancestors
from frit.pytorch.metadata import example, storage_of


@dataclass
class _Computed:
    """A constant, and the stamp that its weights had."""

    stamp: list[Any]
    tensor: Tensor


# The graphs for other shapes find the same constants here.
_shared: weakref.WeakValueDictionary[Hashable, _Computed] = weakref.WeakValueDictionary()


class _Constant:
    """One tensor that depends only on frozen inputs."""

    def __init__(self, root: fx.Node, inputs: dict[fx.Node, int]) -> None:
        nodes = sorted(ancestors(root))
        self.positions = [inputs[node] for node in nodes if node in inputs]
        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}
        for node in nodes:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output(copies[root])
        self._compute = fx.GraphModule({}, graph).forward
        self._formula = _formula(nodes)

    def current(self, args: Sequence[Any]) -> _Computed:
        weights = [args[position] for position in self.positions]
        if any(x.is_inference() for x in weights):
            return _Computed([], self._computed(weights))
        # A weak reference keeps a later storage from being taken for this one.
        key = self._formula, tuple((storage_of(x), x.data_ptr()) for x in weights)
        stamp, known = Watch(weights).stamp(weights), _shared.get(key)
        if known is None or known.stamp != stamp:
            known = _shared[key] = _Computed(stamp, self._computed(weights))
        return known

    def _computed(self, weights: list[Tensor]) -> Tensor:
        with torch.inference_mode(False), torch.no_grad(), torch._C._DisableAutocast():
            result: Tensor = self._compute(*weights)
        return result


@dataclass
class _Instance:
    """What is kept for one module. Several modules of one class share a graph."""

    watch: Watch
    # Each forgets this when its weight is freed.
    finalisers: list[weakref.ref[torch.UntypedStorage]]
    stamp: list[Any] = field(default_factory=list)
    constants: list[_Computed] = field(default_factory=list)


class Kept:
    """The constants of one graph. There may be hundreds, so a call tests all weights at once."""

    def __init__(self, roots: list[fx.Node], inputs: dict[fx.Node, int]) -> None:
        self._constants = [_Constant(root, inputs) for root in roots]
        self._positions = sorted({x for constant in self._constants for x in constant.positions})
        self._instances: dict[Hashable, _Instance] = {}

    def tensors(self, args: Sequence[Any]) -> list[Tensor]:
        weights = [args[position] for position in self._positions]
        identity = *map(storage_address, weights), *map(Tensor.data_ptr, weights)
        if (instance := self._instances.get(identity)) is None:
            forget = functools.partial(self._forget, identity)
            finalisers = [weakref.ref(x.untyped_storage(), forget) for x in weights]
            instance = self._instances[identity] = _Instance(Watch(weights), finalisers)
        try:
            stamp = instance.watch.stamp(weights)
        except RuntimeError:
            return [constant.current(args).tensor for constant in self._constants]
        if instance.stamp != stamp:
            instance.constants = [constant.current(args) for constant in self._constants]
            instance.stamp = stamp
        return [constant.tensor for constant in instance.constants]

    def _forget(self, identity: Hashable, _: object) -> None:
        self._instances.pop(identity, None)


def _formula(nodes: list[fx.Node]) -> str:
    """Text that is equal for two lists of nodes only if they compute the same."""
    numbers = {node: f"%{number}" for number, node in enumerate(nodes)}

    def describe(node: fx.Node) -> Any:
        x = example(node)
        if node.op == "placeholder":
            return x.dtype, x.shape, x.stride(), x.is_neg(), x.is_conj()
        return node.target, fx.map_arg((node.args, node.kwargs), numbers.__getitem__)

    return repr([describe(node) for node in nodes])
