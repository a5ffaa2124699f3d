"""Finds whether a program's results depend on how its inputs lie in memory.

A kernel takes any strides. But in eager PyTorch, strides decide what `as_strided` reads, and
whether a write to the result of `reshape` reaches its operand.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import torch
from torch import fx
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind

from frit.pytorch.metadata import example, has_gaps, memory_order, storage_of, tensors
from frit.pytorch.schemas import aten, is_among, named_arguments, written_tensors
from frit.support.errors import Unsupported

_STRIDED = (aten.as_strided, aten.as_strided_, aten.as_strided_copy, aten.as_strided_scatter)
_VIEW_OR_COPY = (aten.reshape, aten.reshape_as, aten.flatten, aten.ravel, aten.contiguous)


def required_orders(exported: ExportedProgram, inputs: dict[str, Any]) -> dict[str, Any]:
    """The order of each input's axes in the example, if a call must have the same."""
    arrays = {name: x for name, x in inputs.items() if isinstance(x, torch.Tensor)}
    if not _depends_on_layout(exported, arrays.values()):
        return {}
    if gapped := [name for name, x in arrays.items() if has_gaps(x)]:
        raise Unsupported(
            f"export: the results depend on the strides of {gapped[0]}; pass a contiguous example"
        )
    return {name: memory_order(x) for name, x in arrays.items()}


def _depends_on_layout(exported: ExportedProgram, inputs: Iterable[torch.Tensor]) -> bool:
    # In a functional program, each `reshape` has already become a view or a copy.
    if any(x.kind is OutputKind.USER_INPUT_MUTATION for x in exported.graph_signature.output_specs):
        return True
    written_later: set[Hashable] = set()
    for node in reversed(list(_calls(exported.graph_module))):
        if is_among(node, _STRIDED):
            return True
        if is_among(node, _VIEW_OR_COPY):
            sides = [*tensors(node), *tensors(node.all_input_nodes[0])]
            if not written_later.isdisjoint(map(storage_of, sides)):
                return True
        if isinstance(node.target, OpOverload):
            arguments = named_arguments(node.target, node.args, node.kwargs)
            examples: Any = fx.map_arg(arguments, example)
            written_later.update(map(storage_of, written_tensors(node.target, examples)))
    # Tracing does not record a `contiguous` that returns its operand.
    return not written_later.isdisjoint(map(storage_of, inputs))


def _calls(module: fx.GraphModule) -> Iterator[fx.Node]:
    """With those of subgraphs, such as the body of a `with torch.autocast`."""
    for node in module.graph.nodes:
        if node.op == "call_function":
            yield node
        elif node.op == "get_attr" and isinstance(
            x := getattr(module, node.target), fx.GraphModule
        ):
            yield from _calls(x)
