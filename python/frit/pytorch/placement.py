"""Decides who runs each node of an ATen graph: Frit or PyTorch."""

import enum
import operator
from dataclasses import dataclass

import torch
from torch import fx
from torch._ops import OpOverload

from frit.pytorch.aliases import is_view
from frit.pytorch.devices import crosses_devices, host_numbers
from frit.pytorch.lowerings import Kind, find_lowering
from frit.pytorch.lowerings.dtypes.support import why_dtype_is_refused
from frit.pytorch.metadata import example, is_dense, is_inexact, is_lazy, tensors, why_unreadable
from frit.pytorch.schemas import argument, is_random, may_mutate, parameters
from frit.pytorch.sizes import Size, Symbols, hint
from frit.pytorch.symbolic_numbers import why_numbers_may_not_fit
from frit.pytorch.updates import is_partial_write, updated

COPY_BACK = "the function updates an input, and PyTorch copies the new value in"
# The parameters by which a scatter takes what it writes.
_UPDATES = ("source", "src", "values")


class Role(enum.Enum):
    # An integer that follows from the sizes of the inputs. Whoever needs it computes it.
    SIZE = enum.auto()
    # Belongs to no region. Each region that reads it has a copy, and PyTorch replays it for others.
    VIEW = enum.auto()
    # The part of an input that a region writes, or the input afterwards. PyTorch makes this view.
    WINDOW = enum.auto()
    FUSED = enum.auto()
    # Runs in PyTorch. The graph's inputs, constants and output count as such.
    EAGER = enum.auto()


@dataclass(frozen=True)
class Placement:
    roles: dict[fx.Node, Role]
    # Why PyTorch runs them, for the eager nodes that compute tensors.
    reasons: dict[fx.Node, str]


def place(graph: fx.Graph, symbols: Symbols) -> Placement:
    placement = Placement({}, {})
    arguments = host_numbers(graph)
    for node in graph.nodes:
        if node.op != "call_function":
            placement.roles[node] = Role.EAGER
        elif _is_size(node, symbols):
            placement.roles[node] = Role.SIZE
        elif node.target is updated or (is_view(node) and _is_written(node)):
            placement.roles[node] = Role.WINDOW
        elif node.target is operator.getitem:
            placement.roles[node] = placement.roles[node.all_input_nodes[0]]
        elif reason := obstacle(node, symbols):
            _leave_to_pytorch(placement, node, reason)
        elif node in arguments and kind_of(node) is not Kind.FACTORY:
            # So no region waits for another in the same phase, and no kernel computes one number.
            _leave_to_pytorch(placement, node, "it is a number on the host, for a GPU's kernel")
        else:
            placement.roles[node] = Role.VIEW if kind_of(node) is Kind.VIEW else Role.FUSED
    _keep_early_updates(graph, placement)
    _keep_visible_layouts(graph, placement)
    return placement


def is_one_region(graph: fx.Graph) -> bool:
    """Whether PyTorch runs no operator of the graph, and all that Frit runs is on one device."""
    roles = place(graph, Symbols(graph)).roles
    calls = [node for node in graph.nodes if node.op == "call_function"]
    devices = {x.device for node in calls for x in tensors(node)}
    return len(devices) == 1 and all(roles[node] is not Role.EAGER for node in calls)


def kind_of(node: fx.Node) -> Kind:
    """The kind of a view or a fused node. Taking one of several results counts as a view."""
    lowering = find_lowering(node)
    return lowering.kind if lowering else Kind.VIEW


def is_update(node: fx.Node) -> bool:
    return kind_of(node) is Kind.UPDATE


def _is_written(node: fx.Node) -> bool:
    return any(is_partial_write(user) and user.args[0] is node for user in node.users)


def _is_size(node: fx.Node, symbols: Symbols) -> bool:
    value = example(node)
    is_integer = isinstance(value, torch.SymInt) or type(value) is int
    is_pure = not isinstance(node.target, OpOverload) or node.target.namespace == "aten"
    return is_integer and is_pure and symbols.can_compute(value)


def _leave_to_pytorch(placement: Placement, node: fx.Node, reason: str) -> None:
    placement.roles[node] = Role.EAGER
    if not is_view(node) and (tensors(node) or may_mutate(node)):
        placement.reasons[node] = COPY_BACK if is_update(node) else reason


def obstacle(node: fx.Node, symbols: Symbols) -> str | None:
    """Why Frit cannot run `node`."""
    lowering = find_lowering(node)
    if lowering is None or not tensors(node):
        return _describe_foreign(node)
    if node.kwargs.get("pin_memory"):
        return "Frit does not pin memory"
    if lowering.kind is not Kind.VIEW and any(map(is_lazy, tensors(node))):
        return "the values of its result are not those in its memory"
    for operand in (node, *node.all_input_nodes):
        # Such as a draw that a checkpoint replays.
        if "val" not in operand.meta:
            return "tracing recorded nothing about an operand"
        value = example(operand)
        sizes: list[Size] = [value] if isinstance(value, torch.SymInt) else []
        for x in tensors(operand):
            if reason := why_unreadable(x):
                return reason
            sizes += [*x.shape, *x.stride()]
        if not all(map(symbols.can_compute, sizes)):
            return "a size depends on data, or on floating-point arithmetic"
    if crosses_devices(node):
        return "it moves data between devices"
    if lowering.may_raise(node) and _drops_its_indices(node):
        return "its result is empty, so no kernel would meet its errors"
    return (
        why_dtype_is_refused(node, lowering.kind)
        or why_numbers_may_not_fit(node, symbols)
        or lowering.declines(node)
    )


def _drops_its_indices(node: fx.Node) -> bool:
    """Whether the result is empty, though there are indices to check."""

    def is_empty(x: torch.Tensor) -> bool:
        return 0 in map(hint, x.shape)

    updates = [argument(node, x.name) for x in parameters(node.target) if x.name in _UPDATES]
    operands = [
        x for other in node.all_input_nodes[1:] if other not in updates for x in tensors(other)
    ]
    indices = [x for x in operands if not is_inexact(x.dtype)]
    return any(map(is_empty, tensors(node))) and not any(map(is_empty, indices))


def _describe_foreign(node: fx.Node) -> str:
    target = node.target
    if not isinstance(target, OpOverload):
        return "it is not an ATen operator"
    if target.namespace not in ("aten", "prims"):
        return "it is a custom operator"
    if is_random(target):
        return "it may draw from PyTorch's random generator"
    if torch.Tag.pointwise in target.tags:
        return "Frit lacks this elementwise operator"
    return "Frit has no lowering for this operator"


def _keep_early_updates(graph: fx.Graph, placement: Placement) -> None:
    """All the reads in a region see an input's old value, so only the last steps may update it.

    A partial write is exempt: later reads of its input depend on it through `updated`.
    """
    is_last = True
    for node in reversed(graph.nodes):
        role = placement.roles[node]
        if node.op != "call_function" or role in (Role.SIZE, Role.WINDOW) or is_view(node):
            continue
        is_last = (
            is_last
            and role is Role.FUSED
            and is_update(node)
            and node.all_input_nodes[0].op == "placeholder"
            and all(user.op == "output" for user in node.users)
        )
        if is_update(node) and not (is_last or is_partial_write(node)):
            _leave_to_pytorch(placement, node, COPY_BACK)


def _keep_visible_layouts(graph: fx.Graph, placement: Placement) -> None:
    """Frit's outputs are dense, so PyTorch runs what has gaps that its operators could notice.

    `copy` and the scatters keep the strides and the offset of their first operand.
    """
    visible: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        is_allocated = placement.roles[node] is Role.FUSED and not is_update(node)
        if is_allocated and node in visible and not all(map(is_dense, tensors(node))):
            _leave_to_pytorch(placement, node, "its result has gaps, or an offset, in memory")
        role = placement.roles[node]
        sees_layout = role is Role.EAGER and not is_update(node)
        if sees_layout or (role is Role.VIEW and node in visible):
            visible.update(node.all_input_nodes)
