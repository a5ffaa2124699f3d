"""Has the backward graph take each result's gradient to be laid out like the result.

AOTAutograd does so for plain tensors of static shapes. For others it assumes a contiguous one, and
the gradients of the inputs would then get other strides than in eager.
"""

import torch
from torch import fx
from torch._prims_common import suggest_memory_format
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from frit.pytorch.metadata import has_gaps, memory_order
from frit.pytorch.sizes import has_hint


def lay_out_like_results(module: fx.GraphModule) -> None:
    """Of Dynamo's graph."""
    (output,) = module.graph.find_nodes(op="output")
    permuted = [x for x in output.all_input_nodes if _is_mistaken(x.meta.get("example_value"))]
    for result in permuted:
        with module.graph.inserting_before(output):
            order = memory_order(result.meta["example_value"])
            module.graph.call_function(_reorder_gradient, (result, order))
    if permuted:
        module.recompile()


def _is_mistaken(x: object) -> bool:
    if not (isinstance(x, torch.Tensor) and x.grad_fn and x.layout == torch.strided):
        return False
    if not (is_traceable_wrapper_subclass(x) or x._has_symbolic_sizes_strides):
        return False
    if not all(map(has_hint, (*x.shape, *x.stride()))) or has_gaps(x):
        return False
    return not x.is_contiguous(memory_format=suggest_memory_format(x))


def _reorder_gradient(result: torch.Tensor, order: tuple[int, ...]) -> None:
    """A region moves no data for this copy."""
    back = [order.index(axis) for axis in range(result.ndim)]
    result.register_hook(lambda x: x if x is None else x.permute(order).contiguous().permute(back))
