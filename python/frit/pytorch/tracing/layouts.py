"""Gives traced tensors the layouts that eager gives them, where AOTAutograd would pick others.

A region moves no data for the copies that this adds.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias, TypeGuard

import torch
import torch._functorch.config
from torch import fx
from torch._prims_common import suggest_memory_format
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from frit.pytorch.metadata import has_gaps, memory_order
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import has_hint, hint

# The axes of a tensor from outermost to innermost, or None if it has gaps or is no tensor.
Order: TypeAlias = tuple[int, ...] | None


def order_of(result: Any) -> Order:
    is_strided = isinstance(result, torch.Tensor) and result.layout == torch.strided
    return memory_order(result) if is_strided and not has_gaps(result) else None


def is_in_order(x: torch.Tensor, order: Sequence[int]) -> bool:
    """An axis of extent 1 may lie anywhere, unless its place marks a channels-last layout."""
    may_be_image = x.ndim in (4, 5) and hint(x.stride(1)) == 1
    wanted, found = (
        [axis for axis in axes if may_be_image or hint(x.shape[axis]) != 1]
        for axes in (order, memory_order(x))
    )
    return wanted == found or 0 in map(hint, x.shape)


def laid_out(results: Any, orders: Sequence[Order]) -> Any:
    """The result or results of an operator, each copied into its order if it has another."""
    if isinstance(results, (tuple, list)):
        is_matched = len(results) == len(orders)
        return type(results)(map(_in_order, results, orders)) if is_matched else results
    return _in_order(results, orders[0]) if orders else results


def _in_order(x: Any, order: Order) -> Any:
    if order is None or not isinstance(x, torch.Tensor) or x.ndim != len(order):
        return x
    if not all(map(has_hint, x.shape)) or (is_in_order(x, order) and not has_gaps(x)):
        return x
    memory = aten.empty_permuted.default(x.shape, order, dtype=x.dtype, device=x.device)
    return aten.copy.default(memory, x)


def laying_out_tangents(module: fx.GraphModule) -> AbstractContextManager[Any]:
    """Gives the gradient of each result of Dynamo's graph the layout of that result.

    AOTAutograd does so only for plain tensors of static shapes. For others it assumes a contiguous
    gradient, and the gradients of the inputs would then get other strides than in eager. It also
    does so for a result that repeats elements, whose gradient then loses some of its own.
    """
    (output,) = module.graph.find_nodes(op="output")
    values = {node: node.meta.get("example_value") for node in output.all_input_nodes}
    results = {node: x for node, x in values.items() if _has_tangent(x)}
    may_guess = not any(map(_may_repeat_elements, results.values()))
    for node, x in results.items():
        is_guessed = not (is_traceable_wrapper_subclass(x) or x._has_symbolic_sizes_strides)
        if not (may_guess and is_guessed) and _is_permuted(x):
            with module.graph.inserting_before(output):
                module.graph.call_function(_reorder_gradient, (node, memory_order(x)))
    module.recompile()
    settings = {} if may_guess else {"guess_tangent_strides_as_outputs": False}
    patch: AbstractContextManager[Any] = torch._functorch.config.patch(settings)
    return patch


def _has_tangent(x: object) -> TypeGuard[torch.Tensor]:
    if not (isinstance(x, torch.Tensor) and x.grad_fn and x.layout == torch.strided):
        return False
    return all(map(has_hint, (*x.shape, *x.stride())))


def _may_repeat_elements(x: torch.Tensor) -> bool:
    """AOTAutograd itself notices a stride of 0."""
    span = 1
    for stride, extent in sorted(zip(map(hint, x.stride()), map(hint, x.shape), strict=True)):
        if extent > 1 and 0 < stride < span:
            return True
        span += stride * (extent - 1)
    return False


def _is_permuted(x: torch.Tensor) -> bool:
    return not has_gaps(x) and not x.is_contiguous(memory_format=suggest_memory_format(x))


def _reorder_gradient(result: torch.Tensor, order: tuple[int, ...]) -> None:
    back = [order.index(axis) for axis in range(result.ndim)]
    result.register_hook(lambda x: x if x is None else x.permute(order).contiguous().permute(back))
