"""Which device a node runs on, and what may cross from the host to a GPU's kernel.

PyTorch lets a CPU tensor without axes stand beside CUDA tensors, as a number does. A region on a
GPU takes such a *host number* as a scalar argument.
"""

from __future__ import annotations

import operator

import torch
from torch import fx

from frit.pytorch.metadata import tensors

_AS_IF_ON_GPU = "frit_as_if_on_gpu"


def device_of(node: fx.Node) -> torch.device:
    """Of a node whose results are tensors."""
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


def _is_host_number(node: fx.Node) -> bool:
    return [(x.device.type, x.ndim) for x in tensors(node)] == [("cpu", 0)]
