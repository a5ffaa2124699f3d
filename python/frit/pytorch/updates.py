"""Turns updates of a part of an input back into writes of that part.

Tracing makes a whole new *version* of an input for each update, and writes the last one back at
the end. For a KV cache that would be a copy of the cache for each token:

    row = copy(slice(cache), key)                   window = slice(cache)
    new = slice_scatter(cache, row)        ->       write = copy_(window, copy(window, key))
    attention(new)                                  attention(updated(cache, write))
    copy_(cache, new)
"""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch._functorch._aot_autograd.schemas import OutputType
from torch._guards import TracingContext

from frit.pytorch.aliases import base_of, readers_of, views_of
from frit.pytorch.metadata import example
from frit.pytorch.sizes import expression

aten = torch.ops.aten

# Each operator that replaces a view of its first operand, with that view.
_VIEW_SCATTERS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
}
# These change only the elements that their indices name.
_SCATTERS = (
    aten.index_add,
    aten.index_copy,
    aten.index_fill,
    aten.index_put,
    aten.scatter,
    aten.scatter_add,
    aten.scatter_reduce,
)


def updated(tensor: torch.Tensor, _write: torch.Tensor) -> torch.Tensor:
    """An input after a write into it. What reads this node runs later than the write."""
    return tensor


def is_partial_write(node: fx.Node) -> bool:
    return node.target is aten.copy_.default and any(x.target is updated for x in node.users)


def readers_before(write: fx.Node) -> set[fx.Node]:
    """The nodes that must see an input as it is before a partial write."""
    return readers_of(base_of(write.all_input_nodes[0])) - {write, *write.users}


def write_in_place(graph: fx.Graph) -> None:
    """Of a graph for inference, while AOTAutograd is compiling it."""
    own_outputs = _outputs_with_own_memory(graph)
    order = {node: position for position, node in enumerate(graph.nodes)}
    chains = {
        write_back: versions
        for write_back in graph.find_nodes(op="call_function", target=aten.copy_.default)
        if (versions := _versions(write_back))
        and _can_share_memory(versions, write_back, own_outputs, order)
    }
    for write_back, versions in chains.items():
        write_back.replace_all_uses_with(functools.reduce(_write, versions))
        graph.erase_node(write_back)


def _outputs_with_own_memory(graph: fx.Graph) -> set[Any]:
    """All but those that AOTAutograd replaces with inputs, or with views of them."""
    outputs = graph.find_nodes(op="output")[0].args[0]
    context = TracingContext.try_get()
    traced = context.fw_metadata if context else None
    # A tensor subclass or an effect adds outputs, and the positions then mean nothing.
    if traced is None or len(outputs) != traced.num_forward_returns:
        return set(outputs)
    described = enumerate(traced.output_info, traced.num_mutated_inp_runtime_indices)
    kinds = (OutputType.is_input, OutputType.alias_of_input)
    aliases = {position for position, output in described if output.output_type in kinds}
    return {x for position, x in enumerate(outputs) if position not in aliases}


@dataclass(frozen=True)
class _Change:
    """How a tensor differs from `base`: a view of that has a new value."""

    base: fx.Node
    view: Any
    arguments: tuple[Any, ...]
    value: fx.Node

    def windows(self) -> list[fx.Node]:
        """Tracing takes the same view anew each time that it needs it."""
        view = (self.view, self.arguments, {})
        return [x for x in self.base.users if (x.target, x.args[1:], x.kwargs) == view]


def _change_through_view(node: fx.Node) -> _Change | None:
    if node.target in _VIEW_SCATTERS and not node.kwargs:
        base, value = node.all_input_nodes[0], node.args[1]
        assert isinstance(value, fx.Node)
        return _Change(base, _VIEW_SCATTERS[node.target], node.args[2:], value)
    if node.target not in (aten.view.default, aten.transpose.int):
        return None
    # Does it undo the view through which its operand was changed?
    value = node.all_input_nodes[0]
    window = _changed_tensor(value)
    if window is None or window.target is not node.target:
        return None
    base = window.all_input_nodes[0]
    if node.target is aten.transpose.int:
        is_undone = node.args[1:] == window.args[1:]
    else:
        is_undone = _layout(node) == _layout(base)
    return _Change(base, window.target, window.args[1:], value) if is_undone else None


def _changed_tensor(node: fx.Node) -> fx.Node | None:
    """The tensor that `node` equals but for a part."""
    if getattr(node.target, "overloadpacket", None) in _SCATTERS:
        return node.all_input_nodes[0]
    change = _change_through_view(node)
    return change.base if change else None


def _versions(write_back: fx.Node) -> list[fx.Node]:
    """From the input to its last value, if each update on the way is of a part."""
    target, *last = write_back.all_input_nodes
    versions = last
    while versions and (earlier := _changed_tensor(versions[-1])):
        versions.append(earlier)
    return versions[::-1] if target.op == "placeholder" and versions[-1:] == [target] else []


def _layout(node: fx.Node) -> list[Any]:
    x = example(node)
    return [x.dtype, *map(expression, (*x.shape, *x.stride()))]


def _can_share_memory(
    versions: list[fx.Node], write_back: fx.Node, own_outputs: set[Any], order: dict[fx.Node, int]
) -> bool:
    """A function may also make these graphs with out-of-place operators, and keep each version."""
    for old, new in itertools.pairwise(versions):
        if any(order[reader] > order[new] for reader in readers_of(old) - {write_back}):
            return False
        # `as_strided` counts from the start of the storage, which a new version has to itself.
        names_storage = any(x.target is aten.as_strided.default for x in views_of(new))
        if names_storage or _layout(new) != _layout(old):
            return False
    return own_outputs.isdisjoint(views_of(versions[-1]))


def _write(current: fx.Node, version: fx.Node) -> fx.Node:
    """Replaces `version` by a write into the input, which `current` stands for until then."""
    window, value, replaced = current, version, []
    while (change := _change_through_view(value)) and change.base is window and change.windows():
        window, *twins = sorted(change.windows())
        for twin in twins:
            twin.replace_all_uses_with(window)
        replaced.append(value)
        value = change.value

    graph = version.graph
    with graph.inserting_before(version.next):
        write = graph.call_function(aten.copy_.default, (window, value))
        after = graph.call_function(updated, (current, write))
    write.meta["val"], after.meta["val"] = example(window), example(current)
    version.replace_all_uses_with(after, lambda user: user is not write)
    for node in replaced:
        if not node.users:
            graph.erase_node(node)
    return after
