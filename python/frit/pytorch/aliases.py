"""Which nodes share memory, and which of them read it."""

import operator

from torch import fx

from frit.pytorch.lowerings import Kind, find_lowering
from frit.pytorch.schemas import aten, is_among

_SIZE_QUERIES = (aten.sym_size, aten.sym_stride, aten.sym_numel, aten.sym_storage_offset)


def is_view(node: fx.Node) -> bool:
    if lowering := find_lowering(node):
        return lowering.kind is Kind.VIEW
    return node.target is operator.getitem or getattr(node.target, "is_view", False)


def base_of(node: fx.Node) -> fx.Node:
    """The node that owns the memory of a chain of views."""
    while getattr(node.target, "is_view", False):
        node = node.all_input_nodes[0]
    return node


def operands(node: fx.Node) -> list[fx.Node]:
    """The inputs whose values a node reads."""
    if is_among(node, _SIZE_QUERIES):
        return []
    lowering = find_lowering(node)
    unread = lowering.unread if lowering else ()
    read: list[fx.Node] = []
    args = [arg for position, arg in enumerate(node.args) if position not in unread]
    fx.map_arg((args, node.kwargs), read.append)
    return read


def views_of(base: fx.Node) -> list[fx.Node]:
    """`base` and all its views, direct or not."""
    views = [base]
    for view in views:
        views += [user for user in view.users if is_view(user) and view in operands(user)]
    return views


def readers_of(base: fx.Node) -> set[fx.Node]:
    """The nodes that read `base`, directly or through views."""
    return {
        user
        for view in views_of(base)
        for user in view.users
        if not is_view(user) and view in operands(user)
    }
