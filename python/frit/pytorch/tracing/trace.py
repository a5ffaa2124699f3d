"""Runs AOTAutograd, and decides which calls its graphs may serve."""

import functools
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import torch
import torch._functorch.config
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import RestartAnalysis
from torch._functorch._aot_autograd import descriptors
from torch._functorch._aot_autograd.schemas import OutputType, ViewAndMutationMeta
from torch._guards import TracingContext
from torch.autograd import forward_ad
from torch.fx._lazy_graph_module import _LazyGraphModule

from frit.pytorch.metadata import example, has_gaps, tensors
from frit.pytorch.placement import is_one_region
from frit.pytorch.tracing import flex_attention, foreach, layouts
from frit.pytorch.tracing.overlaps import Overlaps
from frit.pytorch.tracing.oversight import Oversight
from frit.pytorch.tracing.python_kernels import only_where_sound
from frit.pytorch.tracing.recomputation import split
from frit.pytorch.updates import flatten_puts, write_in_place
from frit.support.errors import Unsupported

# Takes its arguments as one list. A compiled graph empties that, to free each at its last use.
Boxed: TypeAlias = Callable[[list[Any]], Any]

_DEVICE_TYPES = ("cpu", "cuda")

_OVERLAP = "it updates an input that shares memory with another"
_DUAL = "its inputs may have tangents, which kernels would drop"


@dataclass
class _Inputs:
    """What AOTAutograd found about the inputs of Dynamo's graph."""

    # Positions, or None if they are unknown, as when it has unwrapped a subclass.
    updated: list[int] | None = None
    # Why its wrapper around the graph would give other values than eager.
    obstacle: str | None = None

    def note(self, forward: fx.Graph, count: int) -> None:
        context = TracingContext.try_get()
        if context and context.fw_metadata:
            usages = context.fw_metadata.input_info
            updated = [position for position, usage in enumerate(usages) if usage.mutates_data]
            self.updated = updated if not updated or len(usages) == count else None
            _keep_views_from_replaying_twice(context.fw_metadata)
            if _returns_view_of_updated_gaps(context.fw_metadata, forward):
                self.obstacle = (
                    "it updates an input that has gaps in memory, and returns a view of it"
                )
            if _returns_resized_elements(context.fw_metadata, forward):
                self.obstacle = "it returns a view of an input as another dtype, with dynamic sizes"
        # It merges inputs that may overlap into one, at offsets that no guard checks.
        origins = (node.meta.get("desc") for node in forward.find_nodes(op="placeholder"))
        merged = (descriptors.SyntheticBaseAOTInput, descriptors.ViewBaseAOTInput)
        if any(isinstance(origin, merged) for origin in origins):
            self.obstacle = _OVERLAP


def _keep_views_from_replaying_twice(traced: ViewAndMutationMeta) -> None:
    """AOTAutograd makes `y.detach()` from the output `y`, by all the views that led to `y` again.

    With no list of views, it goes by the traced strides.
    """
    for position, usage in enumerate(traced.output_info):
        if usage.output_type is OutputType.alias_of_intermediate_base_is_user_output:
            traced.output_info[position] = replace(usage, view_meta_sequence=None)


def _returns_view_of_updated_gaps(traced: ViewAndMutationMeta, forward: fx.Graph) -> bool:
    """AOTAutograd may make that view with the strides of the update's result, which is dense."""
    viewed = {x.base_idx for x in traced.output_info if x.output_type is OutputType.alias_of_input}
    inputs = forward.find_nodes(op="placeholder")[len(traced.tokens) :]
    return any(
        position in viewed and usage.mutates_data and any(map(has_gaps, tensors(node)))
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


def trace(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    compile_aten: Callable[[fx.GraphModule], Boxed],
    before_fallback: Callable[[str, Sequence[Any]], None],
    compile_inference: Callable[[fx.GraphModule], Boxed] | None = None,
) -> Callable[..., Any]:
    """A function that does what `module` does, with ATen graphs wherever those can.

    Where they cannot, it tells `before_fallback` the reason and the arguments, and runs `module`.
    `compile_inference`, if given, compiles the graphs that have no backward pass.
    """

    def fall_back(args: Sequence[Any], reason: str) -> Any:
        before_fallback(reason, args)
        return _run_eagerly(module, args)

    flex_attention.write_out(module)
    oversight, inputs = Oversight(), _Inputs()
    try:
        compiled = _compile(
            module,
            example_inputs,
            compile_aten,
            compile_inference or compile_aten,
            oversight,
            inputs,
            functools.partial(write_in_place, is_one_region=is_one_region),
        )
    except RestartAnalysis:
        raise
    except Exception as error:
        # No lowering need cope with a graph that will not be run.
        excuse = oversight.obstacle or oversight.refusal
        if excuse is None and _is_fault_of_frit(error):
            raise
        message = str(error).strip().partition("\n")[0]
        return lambda *args: fall_back(args, excuse or f"AOTAutograd cannot trace it: {message}")

    overlaps = Overlaps(example_inputs, inputs.updated)
    obstacle, refusal = inputs.obstacle or oversight.obstacle, oversight.refusal

    def run(*args: Any) -> Any:
        nonlocal refusal
        if reason := obstacle or refusal:
            results = fall_back(args, reason)
            # It did not raise, so only the rehearsal's made-up elements were refused.
            refusal = None
            return results
        # Dynamo has a guard against neither of these.
        if forward_ad._current_level >= 0:
            return fall_back(args, _DUAL)
        if overlaps.exist(args):
            return fall_back(args, _OVERLAP)
        return compiled(*args)

    return run


class _InterceptedError(Exception):
    """Carries the arguments of a graph out of AOTAutograd's wrappers."""


def trace_inference(
    module: fx.GraphModule, example_inputs: Sequence[Any], args: Sequence[Any]
) -> tuple[fx.GraphModule, list[Any]]:
    """One ATen graph, whose updates come last, and what it takes for `args`: tensor subclasses are
    unwrapped. Raises an error where `trace` would fall back."""
    graphs = []

    def keep(aten: fx.GraphModule) -> Boxed:
        def intercept(unwrapped: list[Any]) -> None:
            raise _InterceptedError(*unwrapped)

        graphs.append(aten)
        return intercept

    flex_attention.write_out(module)
    oversight, inputs = Oversight(), _Inputs()
    with torch.no_grad():
        compiled = _compile(module, example_inputs, keep, keep, oversight, inputs, flatten_puts)
        overlap = Overlaps(example_inputs, inputs.updated).exist(args) and _OVERLAP
        if reason := inputs.obstacle or oversight.obstacle or oversight.refusal or overlap:
            raise Unsupported(f"export: only PyTorch can run this model, since {reason}")
        try:
            compiled(*args)
        except _InterceptedError as intercepted:
            return graphs[0], list(intercepted.args)
    raise AssertionError("AOTAutograd did not call the graph")


def _compile(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    compile_aten: Callable[[fx.GraphModule], Boxed],
    compile_inference: Callable[[fx.GraphModule], Boxed],
    oversight: Oversight,
    inputs: _Inputs,
    rewrite_updates: Callable[[fx.Graph], None],
) -> Callable[..., Any]:
    dead_code = oversight.dead_code

    def forward_compiler(aten: fx.GraphModule, _examples: Sequence[Any]) -> Boxed:
        rewrite_updates(aten.graph)
        inputs.note(aten.graph, len(example_inputs))
        return _boxed(compile_aten(aten))

    def inference_compiler(aten: fx.GraphModule, _examples: Sequence[Any]) -> Boxed:
        dead_code.drop_harmless(aten.graph)
        rewrite_updates(aten.graph)
        inputs.note(aten.graph, len(example_inputs))
        return _boxed(compile_inference(aten))

    def backward_compiler(aten: fx.GraphModule, _examples: Sequence[Any]) -> Boxed:
        compiled = compile_aten(aten)

        def in_traced_dtypes(args: list[Any]) -> Any:
            with torch._C._DisableAutocast():
                return compiled(args)

        return _boxed(in_traced_dtypes)

    tracer = aot_autograd(
        fw_compiler=forward_compiler,
        bw_compiler=backward_compiler,
        inference_compiler=inference_compiler,
        decompositions=foreach.DECOMPOSITIONS,
        partition_fn=functools.partial(split, dead_code),
        keep_inference_input_mutations=True,
    )
    with (
        # By default the caller's autocast would reach gradients that the forward pass kept from it.
        torch._functorch.config.patch(backward_pass_autocast="off"),
        layouts.laying_out_tangents(module),
        dead_code,
        only_where_sound(),
        oversight,
    ):
        traced: Callable[..., Any] = tracer(module, example_inputs)
    return traced


def _is_fault_of_frit(error: Exception) -> bool:
    """Frit's code in `tracing` also passes on the errors of the operators that it calls."""
    package, tracing = Path(__file__).parents[2], Path(__file__).parent
    files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
    is_compiling = any(package in x.parents and x.parent != tracing for x in files)
    return is_compiling or package in files[-1].parents


def _boxed(function: Boxed) -> Boxed:
    """A partial can carry the mark of the calling convention, and adds no Python frame."""
    marked = functools.partial(function)
    vars(marked)["_boxed_call"] = True
    return marked


def _run_eagerly(module: fx.GraphModule, args: Sequence[Any]) -> Any:
    """Restores grad and autocast modes after an error, which skips the exit of a `with` block."""
    # Calling the module itself would print the graph's source beside each error.
    _LazyGraphModule.force_recompile(module)
    with_gradients, depth = torch.is_grad_enabled(), _autocast_depth()
    autocasts = [
        (x, torch.is_autocast_enabled(x), torch.get_autocast_dtype(x)) for x in _DEVICE_TYPES
    ]
    try:
        return module.forward(*args)
    except BaseException:
        torch.set_grad_enabled(with_gradients)
        for device_type, is_enabled, dtype in autocasts:
            torch.set_autocast_enabled(device_type, is_enabled)
            torch.set_autocast_dtype(device_type, dtype)
        for _ in range(_autocast_depth() - depth):
            if torch.autocast_decrement_nesting() == 0:
                torch.clear_autocast_cache()
        raise


def _autocast_depth() -> int:
    torch.autocast_increment_nesting()
    return torch.autocast_decrement_nesting()
