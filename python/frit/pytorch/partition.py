"""Groups the fused nodes of a graph into regions, and orders them among PyTorch's operators.

Each node gets a phase. PyTorch has the even phases, and each odd phase is one region on each
device:

    0  x = convolution(image)
    1  rope(x @ wq), rope(x @ wk)
    2  attention

No node has an earlier phase than its operands, so there is no cycle. PyTorch's operators keep
their order, and so do their side effects, and collectives wherever they run. A write into a part of
an input follows the reads of its old value, and every earlier node that may raise an error. Other
updates go in the last region.

A program that works in chunks stays in chunks: once PyTorch has read several large tensors for the
last time, no later node joins the region that made them.
"""

import bisect
import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import fx

from frit.pytorch.aliases import operands, readers_of
from frit.pytorch.devices import device_of
from frit.pytorch.lowerings import Kind, may_raise
from frit.pytorch.lowerings.collectives import may_communicate
from frit.pytorch.metadata import example, example_bytes, is_row_major
from frit.pytorch.placement import Role, is_update, kind_of
from frit.pytorch.schemas import aten, is_among, may_mutate
from frit.pytorch.sizes import hint
from frit.pytorch.updates import is_partial_write, readers_before

# A tensor is *spent* once its last reader has run, and eager then frees it. A region may keep this
# many such bytes alive. Computing that much takes far longer than starting one more region.
_MOST_SPENT_BYTES = 4 << 20

_JOINS = (aten.cat, aten.stack)
_RESHAPES = (
    *(aten.view.default, aten._unsafe_view, aten.squeeze, aten.unsqueeze),
    *(aten.view_as_real, aten.view_as_complex),
)


@dataclass(frozen=True)
class Region:
    """Each list is in the graph's order."""

    device: torch.device
    inputs: list[fx.Node]
    body: list[fx.Node]
    outputs: list[fx.Node]
    # The nodes of the body that overwrite one of the inputs.
    updates: list[fx.Node]


_Roles: TypeAlias = dict[fx.Node, Role]
_Phases: TypeAlias = dict[fx.Node, int]
# For each node in the graph's order, the nodes that must not run after it.
_Predecessors: TypeAlias = dict[fx.Node, list[fx.Node]]


def partition(graph: fx.Graph, roles: _Roles) -> list[fx.Node | Region]:
    """The steps that compute `graph`: regions, and nodes for PyTorch. Sizes are left out."""
    nodes = [node for node in graph.nodes if roles[node] is not Role.SIZE]
    predecessors = _predecessors(nodes, roles)
    phases = _earliest_phases(predecessors, roles)
    _postpone(predecessors, roles, phases)
    return _steps(nodes, roles, phases)


def _predecessors(nodes: list[fx.Node], roles: _Roles) -> _Predecessors:
    found: _Predecessors = {}
    fallible: list[fx.Node] = []
    last_communicating: list[fx.Node] = []
    for node in nodes:
        found[node] = node.all_input_nodes
        if may_communicate(node):
            found[node] += last_communicating
            last_communicating = [node]
        if is_partial_write(node):
            found[node] += [*readers_before(node), *fallible]
            # The next write follows this one, and so all of those too.
            fallible = [node]
        elif may_raise(node) or (roles[node] is Role.EAGER and node.op == "call_function"):
            fallible.append(node)
    return found


def _earliest_phases(predecessors: _Predecessors, roles: _Roles) -> _Phases:
    """The earliest phases give the fewest regions, and put independent chains in one."""
    phases: _Phases = {}
    last_eager = last_barrier = latest = spent = 0
    freed = _bytes_freed(list(predecessors), roles)
    for node, earlier in predecessors.items():
        ready = max((phases.get(operand, 0) for operand in earlier), default=0)
        if roles[node] is Role.FUSED:
            goes_last = is_update(node) and not is_partial_write(node)
            phase = (latest if goes_last else max(ready, last_barrier)) | 1
        elif roles[node] is Role.WINDOW:
            phase = ready + ready % 2
        elif roles[node] is Role.VIEW or node.op == "get_attr" or node.target is operator.getitem:
            phase = ready
        else:
            # Nothing moves across a mutation, which might change what it reads.
            is_barrier = may_mutate(node) or node.op == "output"
            phase = max(ready, latest if is_barrier else last_eager)
            last_eager = phase = phase + phase % 2
            if is_barrier:
                last_barrier = phase
        spent += freed[node]
        if spent > _MOST_SPENT_BYTES:
            last_barrier, spent = max(last_barrier, phase), 0
            last_eager = max(last_eager, phase + phase % 2)
        phases[node] = phase
        latest = max(latest, phase)
    return phases


def _bytes_freed(nodes: list[fx.Node], roles: _Roles) -> Counter[fx.Node]:
    """By their last readers, the sizes of the tensors that pass between Frit and PyTorch."""
    positions = {node: position for position, node in enumerate(nodes)}
    freed: Counter[fx.Node] = Counter()
    for node in nodes:
        if node.op != "call_function" or roles[node] not in (Role.FUSED, Role.EAGER):
            continue
        readers = [x for x in readers_of(node) if x in positions]
        if node.target is not operator.getitem and any(
            roles[x] is not roles[node] for x in readers
        ):
            freed[max(readers, key=positions.__getitem__)] += example_bytes(node)
    return freed


def _postpone(predecessors: _Predecessors, roles: _Roles, phases: _Phases) -> None:
    """Move each connected group of fused nodes, whole, to the phase of its first reader.

    Otherwise all that depends on the inputs alone, such as the cast of every weight and what a
    backward graph recomputes, would be written to memory at the start.
    """
    nodes, edges = list(predecessors), list(_fused_edges(predecessors, roles))
    leaders = {node: node for node in nodes if roles[node] is Role.FUSED}

    def leader(node: fx.Node) -> fx.Node:
        while leaders[node] is not node:
            leaders[node] = leaders[leaders[node]]
            node = leaders[node]
        return node

    for producer, reader in edges:
        if phases[producer] == phases[reader]:
            leaders[leader(reader)] = leader(producer)

    readers = defaultdict(list)
    for producer, reader in edges:
        if phases[producer] != phases[reader] and reader.op != "output":
            readers[leader(producer)].append(reader)

    mutations = [phases[node] for node in nodes if roles[node] is Role.EAGER and may_mutate(node)]
    for group in sorted(readers, key=phases.__getitem__, reverse=True):
        deadlines = [phases[leader(r) if r in leaders else r] for r in readers[group]]
        next_mutation = bisect.bisect(mutations, phases[group])
        deadline = min(deadlines + mutations[next_mutation : next_mutation + 1])
        phases[group] = (deadline - 1) | 1

    for node in nodes:
        if roles[node] is Role.FUSED:
            phases[node] = phases[leader(node)]
        elif roles[node] is Role.VIEW:
            phases[node] = max((phases.get(x, 0) for x in node.all_input_nodes), default=0)


def _fused_edges(predecessors: _Predecessors, roles: _Roles) -> Iterator[tuple[fx.Node, fx.Node]]:
    """Each fused node with each of its readers, looking through views."""
    bases: dict[fx.Node, fx.Node] = {}
    for node, earlier in predecessors.items():
        for operand in earlier:
            producer = bases.get(operand, operand)
            if roles[producer] is not Role.FUSED:
                continue
            if roles[node] is Role.VIEW:
                bases[node] = producer
            else:
                yield producer, node


def _steps(nodes: list[fx.Node], roles: _Roles, phases: _Phases) -> list[fx.Node | Region]:
    """Works backwards, so that only what a later step reads, or what has an effect, is made."""
    positions = {node: position for position, node in enumerate(nodes)}
    by_phase = defaultdict(list)
    for node in nodes:
        by_phase[phases[node]].append(node)

    steps: list[fx.Node | Region] = []
    needed: set[fx.Node] = set()
    for phase in sorted(by_phase, reverse=True):
        roots = []
        for node in reversed(by_phase[phase]):
            if roles[node] is Role.FUSED:
                if node in needed or is_update(node) or may_raise(node):
                    roots.append(node)
            elif node in needed and _is_written_in_final_shape(node, roles, needed):
                roots.append(node)
            elif node in needed or roles[node] is Role.EAGER:
                steps.append(node)
                needed.update(node.all_input_nodes)
        for device, results in _by_device(roots[::-1]):
            inputs, body = (
                sorted(group, key=positions.__getitem__)
                for group in _trace_back(results, roles, phases)
            )
            outputs = [node for node in results if node in needed and not is_update(node)]
            updates = list(filter(is_update, results))
            # A graph needs an output, even if it is only there for its errors.
            steps.append(
                Region(device, inputs, body, outputs or ([] if updates else results[-1:]), updates)
            )
            needed.update(inputs)
    return steps[::-1]


def _is_written_in_final_shape(view: fx.Node, roles: _Roles, needed: set[fx.Node]) -> bool:
    """Whether it only merges axes of a pointwise result or a cat that nothing else reads. The same
    loops can then write it, which saves a call of PyTorch for each view.

    [2, 3, 4] as [6, 4] is a merge, since each prefix has a product that one of the base's has. As
    [4, 6] it is not. The whole product may differ, as it does for `view_as_real`.
    """
    base = view
    while roles[base] is Role.VIEW and is_among(base, _RESHAPES):
        base = base.all_input_nodes[0]
        if len(base.users) > 1 or base in needed:
            return False
    is_pointwise = torch.Tag.pointwise in getattr(base.target, "tags", ())
    if roles[base] is not Role.FUSED or not (is_pointwise or is_among(base, _JOINS)):
        return False
    before, after = (
        [1, *itertools.accumulate(map(hint, example(x).shape), operator.mul)] for x in (base, view)
    )
    return is_row_major(example(base)) and set(after) <= {*before, after[-1]}


def _by_device(nodes: list[fx.Node]) -> list[tuple[torch.device, list[fx.Node]]]:
    """The CPU comes first, and so runs last: it may update a number that a GPU's kernel takes."""
    groups = defaultdict(list)
    for node in nodes:
        groups[device_of(node)].append(node)
    return sorted(groups.items(), key=lambda group: group[0].type != "cpu")


def _trace_back(
    outputs: list[fx.Node], roles: _Roles, phases: _Phases
) -> tuple[set[fx.Node], set[fx.Node]]:
    """The inputs and the body of the region that computes `outputs`."""
    phase = phases[outputs[0]]

    def is_inside(node: fx.Node) -> bool:
        if roles[node] is Role.FUSED:
            return phases[node] == phase or kind_of(node) is Kind.FACTORY
        return roles[node] is Role.VIEW

    inputs: set[fx.Node] = set()
    body, pending = set(outputs), list(outputs)
    while pending:
        for operand in operands(pending.pop()):
            if is_inside(operand):
                if operand not in body:
                    body.add(operand)
                    pending.append(operand)
            elif roles[operand] is not Role.SIZE:
                inputs.add(operand)
    return inputs, body
