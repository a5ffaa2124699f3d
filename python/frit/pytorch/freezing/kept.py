"""Keeps constants between calls, until one of their weights is written, replaced or freed."""

import ctypes
import functools
import operator
import weakref
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, fx
from torch.optim.optimizer import register_optimizer_step_post_hook

from frit.pytorch.freezing.constants import ancestors
from frit.pytorch.metadata import example, storage_of
from frit.pytorch.sizes import last_offset

_version_of = operator.attrgetter("_version")


@dataclass
class _Result:
    versions: list[Any]
    tensor: Tensor


# The graphs for other shapes find the same results here.
_results: weakref.WeakValueDictionary[Hashable, _Result] = weakref.WeakValueDictionary()


class _OptimiserSteps:
    """Counts them, since a fused step leaves the versions of its parameters as they were."""

    def __init__(self) -> None:
        self.count = 0
        register_optimizer_step_post_hook(self._add_one)

    def _add_one(self, *_: object) -> None:
        self.count += 1


_optimiser_steps = functools.cache(_OptimiserSteps)


class _Constant:
    """One tensor that depends only on frozen inputs."""

    def __init__(
        self, root: fx.Node, inputs: dict[fx.Node, int], statistics: Collection[fx.Node]
    ) -> None:
        nodes = sorted(ancestors(root))
        self.positions = [inputs[node] for node in nodes if node in inputs]
        self._statistics = [inputs[node] for node in nodes if node in statistics]
        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}
        for node in nodes:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output(copies[root])
        self._compute = fx.GraphModule({}, graph).forward
        self._formula = _formula(nodes)

    def result(self, args: Sequence[Any]) -> _Result:
        weights = [args[position] for position in self.positions]
        if any(x.is_inference() for x in weights):
            return _Result([], self._computed(weights))
        # A weak reference keeps a later storage from being taken for this one.
        key = self._formula, tuple((storage_of(x), x.data_ptr()) for x in weights)
        versions = [_optimiser_steps().count, *map(_version_of, weights)]
        versions += [bytes(_memory_of(args[position])) for position in self._statistics]
        result = _results.get(key)
        if result is None or result.versions != versions:
            result = _results[key] = _Result(versions, self._computed(weights))
        return result

    def _computed(self, weights: list[Tensor]) -> Tensor:
        with torch.inference_mode(False), torch.no_grad(), torch._C._DisableAutocast():
            result: Tensor = self._compute(*weights)
        return result


@dataclass
class _Results:
    """Those of all the constants of a graph, for one module."""

    statistics: list[memoryview]
    watches: list[weakref.ref[torch.UntypedStorage]]
    versions: list[Any] = field(default_factory=list)
    results: list[_Result] = field(default_factory=list)


class Kept:
    """The constants of one graph. A model has hundreds, so a call tests all their weights at once.

    A batch norm leaves no trace when it updates its running `statistics`, so their elements are
    compared.
    """

    def __init__(
        self, roots: list[fx.Node], inputs: dict[fx.Node, int], statistics: Collection[fx.Node]
    ) -> None:
        self._constants = [_Constant(root, inputs, statistics) for root in roots]
        self._positions = sorted({x for constant in self._constants for x in constant.positions})
        self._statistics = [inputs[node] for node in statistics]
        # Several modules of one class share a graph.
        self._by_weights: dict[Hashable, _Results] = {}

    def tensors(self, args: Sequence[Any]) -> list[Tensor]:
        weights = [args[position] for position in self._positions]
        try:
            versions: list[Any] = [_optimiser_steps().count, *map(_version_of, weights)]
        except RuntimeError:  # Inference tensors have none.
            return [constant.result(args).tensor for constant in self._constants]
        identity = *map(torch._C._storage_address, weights), *map(Tensor.data_ptr, weights)
        if (known := self._by_weights.get(identity)) is None:
            forget = functools.partial(self._forget, identity)
            known = self._by_weights[identity] = _Results(
                [_memory_of(args[position]) for position in self._statistics],
                [weakref.ref(x.untyped_storage(), forget) for x in weights],
            )
        versions.append(b"".join(known.statistics))
        if known.versions != versions:
            known.results = [constant.result(args) for constant in self._constants]
            known.versions = versions
        return [result.tensor for result in known.results]

    def _forget(self, identity: Hashable, _: object) -> None:
        self._by_weights.pop(identity, None)


def _memory_of(x: Tensor) -> memoryview:
    """Of a CPU tensor, which this does not keep alive."""
    size = (last_offset(x.shape, x.stride()) + 1) * x.element_size()
    return memoryview((ctypes.c_char * size).from_address(x.data_ptr()))


def _formula(nodes: list[fx.Node]) -> str:
    """Text that is equal for two lists of nodes only if they compute the same."""
    numbers = {node: f"%{number}" for number, node in enumerate(nodes)}

    def describe(node: fx.Node) -> Any:
        x = example(node)
        if node.op == "placeholder":
            return x.dtype, x.shape, x.stride(), x.is_neg(), x.is_conj()
        return node.target, fx.map_arg((node.args, node.kwargs), numbers.__getitem__)

    return repr([describe(node) for node in nodes])
