"""Functional collectives, as steps of a region that their own process group runs.

Each makes the call that eager PyTorch would, so the other ranks may run any code that matches.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, fx
from torch._ops import OpOverload
from torch.fx.experimental.symbolic_shapes import statically_known_true

from frit import _core
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.registry import Kind, lowers_checked
from frit.pytorch.metadata import example, why_unreadable
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import constant
from frit.runtime.process_groups import start_collective

_NAMESPACE = "_c10d_functional"
_KINDS = {
    "all_reduce": "all_reduce",
    "reduce_scatter_tensor": "reduce_scatter",
    "all_gather_into_tensor": "all_gather",
    "all_to_all_single": "all_to_all",
}
_REDUCTIONS = ("sum", "avg", "product", "min", "max", "band", "bor", "bxor")
_BACKENDS = {"cpu": "gloo", "cuda": "nccl"}


@torch.library.custom_op("frit::collective", mutates_args=())
def _collective(x: Tensor, kind: str, reduction: str, group: str) -> Tensor:
    """A collective and the wait for it. Blocks are equal, and lie along axis 0."""
    ops, size = torch.ops._c10d_functional, _group_called(group).size()
    if kind == "all_reduce":
        started = ops.all_reduce(x, reduction, group)
    elif kind == "reduce_scatter":
        started = ops.reduce_scatter_tensor(x, reduction, size, group)
    elif kind == "all_gather":
        started = ops.all_gather_into_tensor(x, size, group)
    else:
        started = ops.all_to_all_single(x, *[[len(x) // size] * size] * 2, group)
    result: Tensor = ops.wait_tensor(started)
    return result


collective = torch.ops.frit.collective.default


def may_communicate(node: fx.Node) -> bool:
    """A custom operator or a subgraph may have collectives inside it."""
    if isinstance(node.target, OpOverload):
        return node.target is collective or node.target.namespace not in ("aten", "prims", "frit")
    return isinstance(node.target, torch._ops.HigherOrderOperator)


def has_collectives(graph: fx.Graph) -> bool:
    return any(node.target is collective or _functional_name(node) for node in graph.nodes)


def writes_collective(node: fx.Node) -> bool:
    """Whether it puts the result of a collective in a slice, where that can arrive directly."""
    is_slice = node.target is aten.slice_scatter.default and argument(node, "step") == 1
    if not (is_slice or node.target is aten.select_scatter.default):
        return False
    value: Any = node.args[1]
    if value.target is aten.copy.default:
        value = value.args[1]
    return getattr(value, "target", None) is collective


def join_with_waits(graph: fx.Graph) -> None:
    """Makes one node of each collective that a region can run and its wait. Apart, a region could
    take the wait alone, and read what has not arrived."""
    started = [node for node in graph.nodes if _functional_name(node)]
    # The regions of two devices have no order between them.
    if len({x.device for node in started for x in [example(node)] if torch.is_tensor(x)}) > 1:
        return
    for node in filter(_can_be_a_step, started):
        kind = _KINDS[_functional_name(node)]
        reduction = argument(node, "reduce_op") if "reduce" in kind else "sum"
        node.args = node.args[0], kind, reduction, argument(node, "group_name")
        node.target, node.kwargs = collective, {}
        for wait in list(node.users):
            wait.replace_all_uses_with(node)
            graph.erase_node(wait)


def _functional_name(node: fx.Node) -> str:
    target = node.target
    is_functional = isinstance(target, OpOverload) and target.namespace == _NAMESPACE
    return target._opname if is_functional else ""  # type: ignore[union-attr]


def _group_called(name: Any) -> Any:
    return torch._C._distributed_c10d._resolve_process_group(name)


def _can_be_a_step(node: fx.Node) -> bool:
    name = _functional_name(node)
    if name not in _KINDS or not isinstance(argument(node, "group_name"), str):
        return False
    x, group = example(node.all_input_nodes[0]), _group_called(argument(node, "group_name"))
    # A plan skips an empty collective, for which the other ranks would wait.
    if why_unreadable(x) or (x.ndim == 0 and name != "all_reduce") or 0 in map(constant, x.shape):
        return False
    if "reduce" in name and argument(node, "reduce_op") not in _REDUCTIONS:
        return False
    if name == "all_to_all_single" and not _has_equal_splits(node, group.size()):
        return False
    is_known = _BACKENDS[x.device.type] in str(dist.get_backend_config(group))
    return is_known and all(_functional_name(user) == "wait_tensor" for user in node.users)


def _has_equal_splits(node: fx.Node, size: int) -> bool:
    splits = [*argument(node, "output_split_sizes"), *argument(node, "input_split_sizes")]
    rows = example(node.all_input_nodes[0]).shape[0]
    sizes = [example(x) if isinstance(x, fx.Node) else x for x in splits]
    return all(statically_known_true(x * size == rows) for x in sizes)


def _start(
    group: str, reduction: Any, transfer: _core.Transfer, device: _core.Device
) -> Callable[[], object]:
    place = torch.device("cpu") if device.is_cpu else torch.device("cuda", device.index)
    wait: Callable[[], object] = start_collective(
        _group_called(group), transfer, place, reduction
    ).wait
    return wait


@lowers_checked(Kind.EXACT, collective)
def _lower(b: Builder, x: Value, kind: str, reduction: str, group: str) -> Value:
    start = functools.partial(_start, group, getattr(dist.ReduceOp, reduction.upper()))
    operand = b.ops._tensor(b.rounded(x).tensor, kind, "x")
    size = _group_called(group).size()
    result = _core.foreign_collective(operand, _core.CollectiveKind[kind], size, start)
    return Value(b.ops._wrap(result), b.result.shape, x.dtype)
