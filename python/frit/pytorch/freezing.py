"""`options={"freezing": True}`: what depends on a model's weights alone is computed once.

    y = x @ (weight + up @ down).T       ->      y = x @ merged.T

The result is kept until one of those weights is written, replaced or freed.
"""

import functools
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch._guards import TracingContext
from torch._ops import OpOverload
from torch.optim.optimizer import register_optimizer_step_post_hook

from frit.pytorch.aliases import is_view, views_of
from frit.pytorch.metadata import example, static_bytes, storage_of, tensors
from frit.pytorch.schemas import is_random, may_mutate
from frit.pytorch.tracing import Boxed


@dataclass
class _Result:
    versions: list[int]
    tensor: torch.Tensor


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
    """One tensor that depends only on the frozen inputs at `positions`."""

    def __init__(self, root: fx.Node, inputs: dict[fx.Node, int]) -> None:
        nodes = sorted(_ancestors(root))
        self._positions = [inputs[node] for node in nodes if node in inputs]
        graph = fx.Graph()
        copies: dict[fx.Node, fx.Node] = {}
        for node in nodes:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output(copies[root])
        self._compute = fx.GraphModule({}, graph).forward
        self._formula = _formula(nodes)
        # Several modules of one class share a graph.
        self._own: dict[Hashable, _Result] = {}
        self._watches: dict[Hashable, list[weakref.ref[torch.UntypedStorage]]] = {}

    def value(self, args: Sequence[Any]) -> torch.Tensor:
        weights = [args[position] for position in self._positions]
        if any(x.is_inference() for x in weights):  # They have no version.
            return self._computed(weights)
        # A weak reference keeps a later storage from being taken for this one.
        identity = tuple((storage_of(x), x.data_ptr()) for x in weights)
        versions = [_optimiser_steps().count, *(x._version for x in weights)]
        result = self._own.get(identity)
        if result is None or result.versions != versions:
            result = _results.get((self._formula, identity))
            if result is None or result.versions != versions:
                result = _Result(versions, self._computed(weights))
            self._own[identity] = _results[self._formula, identity] = result
            forget = functools.partial(self._forget, identity)
            self._watches[identity] = [weakref.ref(x.untyped_storage(), forget) for x in weights]
        return result.tensor

    def _forget(self, identity: Hashable, _: object) -> None:
        self._own.pop(identity, None)
        self._watches.pop(identity, None)

    def _computed(self, weights: list[torch.Tensor]) -> torch.Tensor:
        with torch.inference_mode(False), torch.no_grad():
            result: torch.Tensor = self._compute(*weights)
        return result


def compile_frozen(
    module: fx.GraphModule, compile_rest: Callable[[fx.GraphModule], Boxed]
) -> Boxed:
    """Makes each constant a further input of the graph. Call it while AOTAutograd compiles that."""
    graph = module.graph
    frozen = _frozen_inputs(graph)
    roots = _worth_keeping(graph, frozen)
    constants = [_Constant(root, frozen) for root in roots]
    for root in roots:
        with graph.inserting_after(graph.find_nodes(op="placeholder")[-1]):
            kept = graph.placeholder(f"frozen_{root.name}")
        kept.meta["val"] = example(root)
        root.replace_all_uses_with(kept)
    for node in sorted({x for root in roots for x in _ancestors(root)}, reverse=True):
        if not node.users and node not in frozen:
            graph.erase_node(node)
    compiled = compile_rest(module)

    def run(args: list[Any]) -> Any:
        args += [constant.value(args) for constant in constants]
        return compiled(args)

    return run if constants else compiled


def _frozen_inputs(graph: fx.Graph) -> dict[fx.Node, int]:
    """The positions of the parameters and buffers that a graph for inference does not write."""
    traced = TracingContext.get().fw_metadata
    inputs = graph.find_nodes(op="placeholder")
    # An effect adds inputs, and the positions then mean nothing.
    if traced is None or len(inputs) != len(traced.input_info):
        return {}
    return {
        inputs[position]: position
        for position in traced.static_input_indices
        if not traced.input_info[position].mutates_data and _is_plain(inputs[position])
    }


def _is_plain(node: fx.Node) -> bool:
    """Whether it is one strided tensor, whose layout is the same in every call."""
    x = example(node)
    return (
        isinstance(x, torch.Tensor)
        and x.layout == torch.strided
        and all(type(n) is int for n in (*x.shape, *x.stride()))
    )


def _worth_keeping(graph: fx.Graph, frozen: dict[fx.Node, int]) -> list[fx.Node]:
    """The last constants before the rest of the graph, unless they are larger than their weights.

    So a quantised weight stays as it is, for its GEMM to decode.
    """
    constant = set(frozen)
    for node in graph.nodes:
        target = node.target
        is_pure = isinstance(target, OpOverload) and target.namespace == "aten"
        is_pure = is_pure and not is_random(target) and not may_mutate(node)
        if is_pure and _is_plain(node) and constant.issuperset(node.all_input_nodes):
            constant.add(node)

    def pays(node: fx.Node) -> bool:
        readers = {user for view in views_of(node) for user in view.users} - constant
        weights = sum(static_bytes(example(x)) for x in _ancestors(node) if x in frozen)
        # The caller could change a tensor that is returned.
        is_private = all(user.op != "output" and not may_mutate(user) for user in readers)
        return bool(readers) and is_private and 0 < sum(map(static_bytes, tensors(node))) <= weights

    return [x for x in sorted(constant) if x not in frozen and not is_view(x) and pays(x)]


def _ancestors(root: fx.Node) -> set[fx.Node]:
    """With `root` itself."""
    found, pending = {root}, [root]
    while pending:
        fresh = set(pending.pop().all_input_nodes) - found
        found |= fresh
        pending += fresh
    return found


def _formula(nodes: list[fx.Node]) -> str:
    """Text that is equal for two lists of nodes only if they compute the same."""
    numbers = {node: f"%{number}" for number, node in enumerate(nodes)}

    def describe(node: fx.Node) -> Any:
        x = example(node)
        if node.op == "placeholder":
            return x.dtype, x.shape, x.stride(), x.is_neg(), x.is_conj()
        return node.target, fx.map_arg((node.args, node.kwargs), numbers.__getitem__)

    return repr([describe(node) for node in nodes])
