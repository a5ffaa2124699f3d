"""Which device a node runs on, and what may cross from the host to a GPU's kernel.

PyTorch lets a 0-d CPU tensor mix with CUDA tensors, as a number does. A region on a
GPU takes such a *host number* as a scalar argument.
"""

import contextlib
import operator

import torch
from torch import fx
from torch._subclasses.fake_tensor import unset_fake_temporarily

from frit.pytorch.metadata import DATA_TYPES, example, tensors
from frit.pytorch.schemas import aten

_AS_IF_ON_GPU = "frit_as_if_on_gpu"


def device_of(node: fx.Node) -> torch.device:
    """The device of a node whose results are tensors."""
    return tensors(node)[0].device


def is_for_gpu(node: fx.Node) -> bool:
    """Whether its result is on a GPU, or it is being explained as if that were so."""
    return device_of(node).type == "cuda" or _AS_IF_ON_GPU in node.meta


def explain_for_gpu(graph: fx.Graph) -> None:
    for node in graph.nodes:
        node.meta[_AS_IF_ON_GPU] = True


def crosses_devices(node: fx.Node) -> bool:
    """Whether `node` moves a tensor from one device to another, as `to` and `copy` can."""
    operands = [operand for operand in node.all_input_nodes if tensors(operand)]
    foreign = [operand for operand in operands if device_of(operand) != device_of(node)]
    return bool(foreign) and (foreign == operands or not all(map(_is_host_number, foreign)))


def host_numbers(graph: fx.Graph) -> set[fx.Node]:
    """The nodes that give the host numbers which a GPU reads, and those that they come from."""
    found: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        if node in found and node.target is operator.getitem:
            found.update(node.all_input_nodes)
        elif node in found or any(x.is_cuda for x in tensors(node)):
            found.update(filter(_is_host_number, node.all_input_nodes))
    return found


def inline_host_literals(module: fx.GraphModule) -> None:
    """Replaces each 0-d CPU tensor that holds a literal, as for ``y[...] = 3``, by a factory.

    The literal is then a constant in the kernel that reads it, on any device.
    """
    for node in module.graph.find_nodes(op="call_function", target=aten.lift_fresh_copy.default):
        (source,) = node.all_input_nodes
        if source.op == "get_attr" and _is_host_number(node) and example(node).dtype in DATA_TYPES:
            with unset_fake_temporarily():
                literal = operator.attrgetter(source.target)(module)
                node.target, node.args = aten.scalar_tensor.default, (literal.item(),)
            node.kwargs = {"dtype": literal.dtype, "device": literal.device}


def preserving_rng() -> contextlib.AbstractContextManager[None]:
    """Restores PyTorch's generators after the block, without initialising CUDA."""
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    return torch.random.fork_rng(gpus)


def _is_host_number(node: fx.Node) -> bool:
    return [(x.device.type, x.ndim) for x in tensors(node)] == [("cpu", 0)]
