"""Which calls the traced graphs may serve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import fx
from torch._functorch._aot_autograd import descriptors
from torch._functorch._aot_autograd.schemas import OutputType, ViewAndMutationMeta
from torch.autograd import forward_ad

from frit.pytorch.metadata import example, has_gaps, is_dense, tensors, views_and_mutations
from frit.pytorch.tracing.overlaps import Overlaps
from frit.pytorch.tracing.oversight import Oversight

_OVERLAP = "it updates an input that shares memory with another"
_DUAL = "its inputs may have tangents, which kernels would drop"


@dataclass
class Admission:
    overlaps: Overlaps
    # Why the graphs, or AOTAutograd's wrapper around them, would give other values than eager.
    obstacle: str | None
    # Why eager is expected to raise an error.
    refusal: str | None

    @classmethod
    def of(cls, forward: fx.Graph, inputs: Sequence[Any], oversight: Oversight) -> "Admission":
        """Call it while AOTAutograd compiles the graph. `inputs` are those of Dynamo's."""
        # None if they are unknown, as when AOTAutograd has unwrapped a subclass.
        updated: list[int] | None = None
        obstacle = None
        if traced := views_and_mutations():
            written = [k for k, usage in enumerate(traced.input_info) if usage.mutates_data]
            updated = written if not written or len(traced.input_info) == len(inputs) else None
            _keep_views_from_replaying_twice(traced)
            if _returns_view_of_updated_gaps(traced, forward):
                obstacle = "it updates an input that has gaps in memory, and returns a view of it"
            if _returns_resized_elements(traced, forward):
                obstacle = "it returns a view of an input as another dtype, with dynamic sizes"
        # It merges inputs that may overlap into one, at offsets that no guard checks.
        origins = (node.meta.get("desc") for node in forward.find_nodes(op="placeholder"))
        merged = (descriptors.SyntheticBaseAOTInput, descriptors.ViewBaseAOTInput)
        if any(isinstance(origin, merged) for origin in origins):
            obstacle = _OVERLAP
        return cls(Overlaps(inputs, updated), obstacle or oversight.obstacle, oversight.refusal)

    def why_refused(self, args: tuple[Any, ...]) -> str | None:
        if reason := self.obstacle or self.refusal:
            return reason
        # Dynamo has a guard against neither of these.
        if forward_ad._current_level >= 0:
            return _DUAL
        return _OVERLAP if self.overlaps.exist(args) else None


def _keep_views_from_replaying_twice(traced: ViewAndMutationMeta) -> None:
    """AOTAutograd makes `y.detach()` from the output `y`, by all the views that led to `y` again.

    With no list of views, it goes by the traced strides.
    """
    for position, usage in enumerate(traced.output_info):
        if usage.output_type is OutputType.alias_of_intermediate_base_is_user_output:
            traced.output_info[position] = replace(usage, view_meta_sequence=None)


def _returns_view_of_updated_gaps(traced: ViewAndMutationMeta, forward: fx.Graph) -> bool:
    """AOTAutograd may make that view with the strides of the update's result, which is dense.
    Older versions also lose the input's offset."""
    knows_offsets = torch.__version__ >= "2.16"
    is_misplaced = has_gaps if knows_offsets else lambda x: not is_dense(x)
    viewed = {x.base_idx for x in traced.output_info if x.output_type is OutputType.alias_of_input}
    inputs = forward.find_nodes(op="placeholder")[len(traced.tokens) :]
    return any(
        position in viewed and usage.mutates_data and any(map(is_misplaced, tensors(node)))
        for position, (usage, node) in enumerate(zip(traced.input_info, inputs, strict=False))
    )


def _returns_resized_elements(traced: ViewAndMutationMeta, forward: fx.Graph) -> bool:
    """AOTAutograd would make that view in the input's dtype, with the strides of the other."""
    inputs = forward.find_nodes(op="placeholder")[len(traced.tokens) :]
    outputs: Any = forward.output_node().args[0]
    returned = outputs[len(traced.tokens) + traced.num_mutated_inp_runtime_indices :]
    return any(
        usage.output_type is OutputType.alias_of_input
        and usage.dynamic_dims
        and usage.base_idx is not None
        and example(node).dtype != example(inputs[usage.base_idx]).dtype
        for usage, node in zip(traced.output_info, returned, strict=False)
    )
