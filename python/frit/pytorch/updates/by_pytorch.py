"""Lets an operator that PyTorch runs overwrite its operand, as it does in eager.

Tracing gives a custom operator that mutates a copy of the whole tensor, and so does the functional
form of a scatter.
"""

import operator
from typing import Any

import torch
from torch import fx
from torch._higher_order_ops.auto_functionalize import auto_functionalized_v2
from torch._ops import OpOverload

from frit.pytorch.aliases import is_view, readers_of
from frit.pytorch.lowerings import find_lowering
from frit.pytorch.metadata import example, examples, widened
from frit.pytorch.schemas import argument, aten, is_among

# These change only the elements that their indices name.
SCATTERS = (
    aten.index_add,
    aten.index_copy,
    aten.index_fill,
    aten.index_put,
    aten.index_reduce,
    aten.put,
    aten.scatter,
    aten.scatter_add,
    aten.scatter_reduce,
)

_BASES, _COPIED_BASES = "_all_bases", "_only_clone_these_bases"


def mutated_by_custom_operator(result: fx.Node) -> fx.Node | None:
    """The tensor of which `result` is the value after such an operator."""
    position = _position_of_base(result)
    return None if position is None else _bases(result.all_input_nodes[0])[position]


def is_for_pytorch(change: fx.Node) -> bool:
    """Whether Frit could make this partial change only with a pass over the whole tensor."""
    if not is_among(change, SCATTERS):
        return mutated_by_custom_operator(change) is not None
    lowering = find_lowering(change)
    return lowering is None or lowering.declines(change) is not None or _needs_pass(change)


def overwrite_operand(change: fx.Node) -> None:
    """`change` must be `is_for_pytorch`. Its result is then that operand itself."""
    if isinstance(change.target, OpOverload):
        in_place = getattr(aten, f"{change.target._opname}_")
        change.target = getattr(in_place, change.target._overloadname)
        return
    call, position = change.all_input_nodes[0], _position_of_base(change)
    copied: Any = call.kwargs.get(_COPIED_BASES, range(len(_bases(call))))
    call.update_kwarg(_COPIED_BASES, tuple(k for k in copied if k != position))


def overwrite_temporaries(graph: fx.Graph, order: dict[fx.Node, int]) -> None:
    """Has custom operators mutate the graph's own tensors in place, after their last reads."""
    for call in graph.find_nodes(op="call_function", target=auto_functionalized_v2):
        for result in call.users:
            base = mutated_by_custom_operator(result)
            is_spent = base is not None and all(order[x] <= order[call] for x in readers_of(base))
            if base is not None and is_spent and _has_own_memory(base):
                overwrite_operand(result)


def _bases(call: fx.Node) -> list[fx.Node]:
    bases: Any = call.kwargs.get(_BASES, [])
    return list(bases)


def _position_of_base(result: fx.Node) -> int | None:
    """The call returns the operator's own results, and then each base."""
    if result.target is not operator.getitem:
        return None
    call, index = result.all_input_nodes[0], result.args[1]
    if call.target is not auto_functionalized_v2 or not isinstance(call.args[0], OpOverload):
        return None
    assert isinstance(index, int)
    bases = _bases(call)
    position = index - (len(examples(call)) - len(bases))
    return position if position >= 0 and bases.count(bases[position]) == 1 else None


def _has_own_memory(node: fx.Node) -> bool:
    """A custom operator might return memory that something else holds."""
    if (base := mutated_by_custom_operator(node)) is not None:
        return _has_own_memory(base)
    is_aten = isinstance(node.target, OpOverload) and node.target.namespace == "aten"
    is_empty = is_among(node, (aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty))
    return is_empty or (is_aten and not is_view(node) and not node.target._schema.is_mutable)  # type: ignore[union-attr]


def _needs_pass(scatter: fx.Node) -> bool:
    """Whether its lowering touches all of the base.

    That widens a half before it adds to it, flattens several indexed axes, and counts for a mean.
    """
    dtype = example(scatter).dtype
    if is_among(scatter, (aten.index_put,)):
        indices = [example(x) for x in argument(scatter, "indices") if x is not None]
        if any(x.dtype in (torch.bool, torch.uint8) for x in indices):
            return False
        return len(indices) > 1 or (widened(dtype) != dtype and argument(scatter, "accumulate"))
    if is_among(scatter, (aten.index_reduce, aten.scatter_reduce)) and (
        argument(scatter, "reduce") == "mean" or not argument(scatter, "include_self")
    ):
        return True
    overwrites = (aten.index_copy, aten.index_fill, aten.scatter.src, aten.scatter.value)
    return is_among(scatter, (aten.put,)) or (
        widened(dtype) != dtype and not is_among(scatter, overwrites)
    )
