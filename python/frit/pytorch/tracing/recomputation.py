"""Splits a training graph into its forward and backward halves.

PyTorch's min-cut partitioner picks what the backward half recomputes. It assumes that a value comes
out the same the second time. This module makes that so.
"""

from typing import Any

from torch import fx
from torch._functorch._aot_autograd.descriptors import InputMutationAOTOutput
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.utils.checkpoint import CheckpointPolicy

from frit.pytorch import precision
from frit.pytorch.aliases import base_of
from frit.pytorch.metadata import example, example_bytes, is_backward, tensors
from frit.pytorch.schemas import aten, is_random
from frit.pytorch.tracing.dead_code import DeadCode
from frit.pytorch.tracing.large_products import recompute_large_products
from frit.pytorch.tracing.saved_layouts import free_saved_layouts
from frit.pytorch.updates import versions_of_inputs

_RECOMPUTED = (CheckpointPolicy.MUST_RECOMPUTE, CheckpointPolicy.PREFER_RECOMPUTE)


def split(
    dead_code: DeadCode, joint: fx.GraphModule, *args: Any, **kwargs: Any
) -> tuple[fx.GraphModule, ...]:
    def partition() -> tuple[fx.GraphModule, ...]:
        forward, backward = min_cut_rematerialization_partition(joint, *args, **kwargs)
        dead_code.drop_all(backward.graph)
        backward.recompile()
        return forward, backward

    dead_code.drop_harmless(joint.graph)
    recompute_large_products(joint.graph)
    detached = {x.name for x in joint.graph.nodes if x.target is aten.detach.default}
    for node in joint.graph.nodes:
        if node.name in detached:
            # Autograd detaches each result that it saves, and the partitioner would take that for
            # an operator too costly to repeat. Inside a graph the two mean the same.
            node.target = aten.alias.default
        elif is_random(node.target):
            # Inside a checkpoint, PyTorch replays the draw.
            node.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)
        elif node.target is aten.eq.Tensor and is_backward(node):
            _keep_equal(node)

    forward, backward = partition()
    # A small memory budget overrides what must be saved.
    if redrawn := {x.name for x in _repeated(forward, backward) if is_random(x.target)}:
        for node in joint.graph.nodes:
            if node.name in redrawn:
                node.meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE
        forward, backward = partition()

    # An alias that is returned would follow its base in requiring a gradient.
    for node in forward.graph.nodes:
        if node.name in detached and node.target is aten.alias.default:
            node.target = aten.detach.default
    precision.require_rounding(_repeated(forward, backward) + _repeated(backward, forward))
    _save_copies_of_updated_inputs(forward, kwargs["num_fwd_outputs"])
    free_saved_layouts(forward.graph, backward.graph, kwargs["num_fwd_outputs"])
    return forward, backward


def _repeated(half: fx.GraphModule, other: fx.GraphModule) -> list[fx.Node]:
    """The nodes of `half` that `other` computes too."""
    names = {node.name for node in other.graph.nodes if node.op == "call_function"}
    return [x for x in half.graph.nodes if x.op == "call_function" and x.name in names]


def _keep_equal(comparison: fx.Node) -> None:
    """Saves or recomputes both operands of the `eq` in the gradient of a maximum or a median.

    If only one were recomputed, a sum in it could round differently, and no element would match.
    """
    operands, pending = set(), list(comparison.all_input_nodes)
    while pending:
        node = base_of(pending.pop())
        if node.op == "call_function" and any(x.is_floating_point() for x in tensors(node)):
            if not is_backward(node):
                operands.add(node)
            elif "recompute" not in node.meta:
                pending += node.all_input_nodes
    if not all(node.meta.get("recompute") in _RECOMPUTED for node in operands):
        for node in operands:
            node.meta["recompute"] = CheckpointPolicy.MUST_SAVE


def _save_copies_of_updated_inputs(forward: fx.GraphModule, result_count: int) -> None:
    """The backward half would otherwise recompute from their new values."""
    graph = forward.graph
    inputs, (output,) = graph.find_nodes(op="placeholder"), graph.find_nodes(op="output")
    # By the graph itself, or by AOTAutograd after it.
    updated = {x.args[0] for x in graph.find_nodes(op="call_function", target=aten.copy_.default)}
    described = (x for x in output.meta.get("desc", ()) if isinstance(x, InputMutationAOTOutput))
    updated_later = [x.mutated_input for x in described]
    updated |= {x for x in inputs if x.meta.get("desc") in updated_later}

    # A saved part of a later version would keep that from sharing the input's memory.
    versions = versions_of_inputs(graph)

    def needs_copy(saved: fx.Node) -> bool:
        base = base_of(saved)
        return base in updated or (base in versions and example_bytes(saved) < example_bytes(base))

    results = list(output.args[0])
    for position, saved in enumerate(results[result_count:], result_count):
        if tensors(saved) and needs_copy(saved):
            with graph.inserting_after(max(saved, inputs[-1])):
                results[position] = graph.call_function(aten.clone.default, (saved,))
            results[position].meta["val"] = example(saved).clone()
    output.args = (tuple(results),)
    forward.recompile()
