"""Turns updates of a part of an input back into writes of that part.

Tracing makes a whole new *version* of an input for each update, and writes the last one back at
the end. For a KV cache that would be a copy of the cache for each token:

    row = copy(slice(cache), key)                   window = slice(cache)
    new = slice_scatter(cache, row)        ->       write = copy_(window, copy(window, key))
    attention(new)                                  attention(updated(cache, write))
    copy_(cache, new)
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import fx
from torch._functorch._aot_autograd.schemas import OutputType

from frit.pytorch.aliases import base_of, is_view, operands, readers_of, views_of
from frit.pytorch.lowerings.collectives import writes_collective
from frit.pytorch.metadata import add_before, example, tensors, views_and_mutations
from frit.pytorch.schemas import argument, aten, is_among
from frit.pytorch.sizes import expression
from frit.pytorch.updates import by_pytorch
from frit.pytorch.updates.by_pytorch import SCATTERS
from frit.pytorch.updates.flat_puts import flatten_put

# Each operator that replaces a view of its first operand, with that view.
_VIEW_SCATTERS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
    aten.diagonal_scatter.default: aten.diagonal.default,
}
# Views of all of a tensor. Tracing undoes each with another of its kind.
_RESHAPES = (aten.alias, aten.squeeze, aten.unsqueeze, aten.view.default)
_PERMUTATIONS = (aten.permute, aten.t, aten.transpose)


def updated(tensor: torch.Tensor, _write: torch.Tensor) -> torch.Tensor:
    """An input after a write into it. What reads this node runs later than the write."""
    return tensor


def is_partial_write(node: fx.Node) -> bool:
    return node.target is aten.copy_.default and any(x.target is updated for x in node.users)


def readers_before(write: fx.Node) -> Iterator[fx.Node]:
    """The earlier nodes that may read what a partial write overwrites, and so must run before it.

    A read of any input with the written dtype counts. That is conservative, since a call whose
    updated input overlaps another runs eagerly (see `tracing.overlaps`). The search stops at the
    previous partial write of that dtype, which already follows the reads before it.
    """
    dtype, node = example(write).dtype, write.prev
    while node.op != "root":
        reads = not is_view(node) and node.target is not updated
        if reads and any(_is_view_of_input(x, dtype) for x in operands(node)):
            yield node
            if is_partial_write(node) and example(node).dtype == dtype:
                return
        node = node.prev


def _is_view_of_input(node: fx.Node, dtype: torch.dtype) -> bool:
    while is_view(node) and (read := operands(node)):
        node = read[0]
    is_input = node.op == "placeholder" or node.target is updated
    return is_input and any(x.dtype == dtype for x in tensors(node))


def write_in_place(graph: fx.Graph, is_one_region: Callable[[fx.Graph], bool]) -> None:
    """Call it while AOTAutograd is compiling the graph."""
    write_backs = graph.find_nodes(op="call_function", target=aten.copy_.default)
    flatten_puts(graph)
    own_outputs = _outputs_with_own_memory(graph)
    order = {node: position for position, node in enumerate(graph.nodes)}
    by_pytorch.overwrite_temporaries(graph, order)
    chains = {
        write_back: versions
        for write_back in write_backs
        if (versions := _versions(write_back))
        and _can_share_memory(versions, write_back, own_outputs, order)
    }
    # Writes would split the graph.
    if not chains or (all(map(_region_writes_in_place, chains.values())) and is_one_region(graph)):
        return
    for write_back, versions in chains.items():
        write_back.replace_all_uses_with(functools.reduce(_write, versions))
        graph.erase_node(write_back)


def _region_writes_in_place(versions: list[fx.Node]) -> bool:
    """It does for a lone scatter, and for slices that collectives fill."""
    changes = versions[1:]
    if len(changes) == 1 and is_among(changes[0], SCATTERS):
        return not by_pytorch.is_for_pytorch(changes[0])
    return bool(changes) and all(map(writes_collective, changes))


def flatten_puts(graph: fx.Graph) -> None:
    """Those into inputs become scatters, which a kernel can make in place."""
    for version in sorted(versions_of_inputs(graph)):
        if version.target is aten.index_put.default:
            flatten_put(version)


def versions_of_inputs(graph: fx.Graph) -> set[fx.Node]:
    """The values that inputs have between partial updates."""
    write_backs = graph.find_nodes(op="call_function", target=aten.copy_.default)
    return {x for write_back in write_backs for x in _versions(write_back)}


def _outputs_with_own_memory(graph: fx.Graph) -> set[Any]:
    """All the outputs but those that AOTAutograd replaces with inputs, or with views of them."""
    outputs = graph.find_nodes(op="output")[0].args[0]
    traced = views_and_mutations()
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
        """The nodes for that view of `base`. Tracing makes a new one for each use."""
        view: tuple[Any, ...] = (self.view, self.arguments, {})
        found = [x for x in self.base.users if (x.target, x.args[1:], x.kwargs) == view]
        if self.view is aten.select.int:
            dim, index = self.arguments
            unbound = (x for x in self.base.users if x.target is aten.unbind.int)
            along = (x for x in unbound if argument(x, "dim") == dim)
            found += [piece for x in along for piece in x.users if piece.args[1] == index]
        return found


def _change_through_view(node: fx.Node) -> _Change | None:
    if node.target in _VIEW_SCATTERS and not node.kwargs:
        base, value = node.all_input_nodes[0], node.args[1]
        assert isinstance(value, fx.Node)
        return _Change(base, _VIEW_SCATTERS[node.target], node.args[2:], value)
    if not is_among(node, _RESHAPES + _PERMUTATIONS):
        return None
    value = node.all_input_nodes[0]
    window = _changed_tensor(value)
    if window is None or not _undoes(node, window):
        return None
    return _Change(window.all_input_nodes[0], window.target, window.args[1:], value)


def _undoes(second: fx.Node, first: fx.Node) -> bool:
    if all(is_among(view, _RESHAPES) for view in (first, second)):
        return _shape(second) == _shape(first.all_input_nodes[0])
    if all(is_among(view, _PERMUTATIONS) for view in (first, second)):
        moved = _axes(first)
        return [moved[axis] for axis in _axes(second)] == sorted(moved)
    return False


def _axes(permutation: fx.Node) -> list[int]:
    """For each axis of its result, the axis of its operand."""
    axes = list(range(example(permutation).ndim))
    if permutation.target is aten.permute.default:
        return [axes[dim] for dim in argument(permutation, "dims")]
    if axes:
        first, second = cast("tuple[int, int]", permutation.args[1:] or (0, -1))
        axes[first], axes[second] = axes[second], axes[first]
    return axes


def _changed_tensor(node: fx.Node) -> fx.Node | None:
    """The tensor of which `node` is a partial update."""
    if is_among(node, SCATTERS):
        return node.all_input_nodes[0]
    change = _change_through_view(node)
    return change.base if change else by_pytorch.mutated_by_custom_operator(node)


def _versions(write_back: fx.Node) -> list[fx.Node]:
    """The versions from the input to its last value, or none unless each update is partial."""
    target, *last = write_back.all_input_nodes
    versions = last
    while versions and (earlier := _changed_tensor(versions[-1])):
        versions.append(earlier)
    return versions[::-1] if target.op == "placeholder" and versions[-1:] == [target] else []


def _shape(node: fx.Node) -> list[Any]:
    return [expression(extent) for extent in example(node).shape]


def _strides(node: fx.Node) -> list[Any]:
    """Leaves out the axes of extent 1, whose strides do not matter."""
    pairs = zip(_shape(node), example(node).stride(), strict=True)
    return [expression(stride) for extent, stride in pairs if extent != 1]


def _can_share_memory(
    versions: list[fx.Node], write_back: fx.Node, own_outputs: set[Any], order: dict[fx.Node, int]
) -> bool:
    """Out-of-place operators can make the same graph, and then old versions may still be read."""
    for old, new in itertools.pairwise(versions):
        if any(order[reader] > order[new] for reader in readers_of(old) - {write_back}):
            return False
        # `as_strided` counts from the start of the storage, which a new version has to itself.
        names_storage = any(x.target is aten.as_strided.default for x in views_of(new))
        if names_storage or _strides(new) != _strides(old):
            return False
    return own_outputs.isdisjoint(views_of(versions[-1]))


def _may_run_in_place(change: fx.Node, current: fx.Node, replaced: list[fx.Node]) -> bool:
    """Whether PyTorch should make `change` in the input itself.

    That writes earlier than the nodes in `replaced`, which put its result back, would have.
    """
    if not by_pytorch.is_for_pytorch(change):
        return False
    if is_among(change, SCATTERS) and current in map(base_of, change.all_input_nodes[1:]):
        return False
    later = {x for x in readers_of(current) if x > change and x.target is not aten.copy_.default}
    return not replaced or (len(change.users) == 1 and later <= set(replaced))


def _write(current: fx.Node, version: fx.Node) -> fx.Node:
    """Replaces `version` by a write into the input, which `current` stands for until then."""
    window, value, replaced = current, version, []
    while (change := _change_through_view(value)) and change.base is window:
        made = change.windows() or [add_before(value, change.view, window, *change.arguments)]
        window, *twins = sorted(made)
        for twin in twins:
            twin.replace_all_uses_with(window)
        replaced.append(value)
        value = change.value

    graph = version.graph
    with graph.inserting_before(version.next):
        if _changed_tensor(value) is window and _may_run_in_place(value, current, replaced):
            by_pytorch.overwrite_operand(value)
            write = value
        else:
            write = graph.call_function(aten.copy_.default, (window, value))
            write.meta["val"] = example(window)
        after = graph.call_function(updated, (current, write))
    after.meta["val"] = example(current)
    version.replace_all_uses_with(after, lambda user: user not in (write, after))
    for node in replaced:
        if not node.users:
            graph.erase_node(node)
    return after
