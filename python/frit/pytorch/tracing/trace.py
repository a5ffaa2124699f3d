"""Runs AOTAutograd, and hands its graphs to a compiler."""

import contextlib
import functools
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import torch
import torch._functorch.config
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.eval_frame import innermost_fn
from torch._dynamo.exc import RestartAnalysis
from torch._functorch._aot_autograd.schemas import SerializableAOTDispatchCompiler
from torch.fx._lazy_graph_module import _LazyGraphModule

from frit.pytorch.caching import entries
from frit.pytorch.lowerings.collectives import join_with_waits
from frit.pytorch.metadata import views_and_mutations
from frit.pytorch.placement import is_one_region
from frit.pytorch.tracing import flex_attention, foreach, layouts
from frit.pytorch.tracing.admission import Admission
from frit.pytorch.tracing.ahead_of_time import AheadOfTimeGraph
from frit.pytorch.tracing.bypass import Bypass, allows_bypass
from frit.pytorch.tracing.first_call import with_sound_first_call
from frit.pytorch.tracing.oversight import Oversight
from frit.pytorch.tracing.python_kernels import only_where_sound
from frit.pytorch.tracing.recomputation import split
from frit.pytorch.updates import flatten_puts, write_in_place
from frit.support.errors import Unsupported

# Takes its arguments as one list. A compiled graph empties that, to free each at its last use.
Boxed: TypeAlias = Callable[[list[Any]], Any]
Compiler: TypeAlias = Callable[[fx.GraphModule], Boxed]

_DEVICE_TYPES = ("cpu", "cuda")


def trace(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    compile_aten: Compiler,
    before_fallback: Callable[[str, Sequence[Any]], None],
    compile_inference: Compiler | None = None,
    cache_settings: str | None = None,
) -> Callable[..., Any]:
    """A function that does what `module` does, with ATen graphs wherever those can.

    Where they cannot, it tells `before_fallback` the reason and the arguments, and runs `module`.
    `compile_inference`, if given, compiles the graphs that have no backward pass. With
    `cache_settings`, which names all that the compilers depend on, their results may be cached.
    """

    def fall_back(args: Sequence[Any], reason: str) -> Any:
        before_fallback(reason, args)
        return _run_eagerly(module, args)

    flex_attention.write_out(module)
    oversight = Oversight()
    if cache_settings is not None and not entries.should_cache(module, example_inputs):
        cache_settings = None
    stages = _Stages(_write_in_place, compile_aten, compile_inference or compile_aten)
    may_bypass = allows_bypass(example_inputs)
    try:
        wrapped, forward = _compile(module, example_inputs, stages, oversight, cache_settings)
    except RestartAnalysis:
        raise
    except Exception as error:
        # No lowering need cope with a graph that will not be run.
        excuse = oversight.obstacle or oversight.refusal
        if entries.is_for_aot_compile() or (excuse is None and _is_fault_of_frit(error)):
            raise
        message = str(error).strip().partition("\n")[0]
        return lambda *args: fall_back(args, excuse or f"AOTAutograd cannot trace it: {message}")
    admission = forward.admission
    if entries.is_for_aot_compile():
        return AheadOfTimeGraph(wrapped, admission)
    # Dynamo turns itself off around `run`, so AOTAutograd need not do that again.
    later = (
        forward.bypass.caller(forward.run)
        if may_bypass and forward.bypass
        else innermost_fn(wrapped)
    )
    compiled = with_sound_first_call(wrapped, later)

    def run(*args: Any) -> Any:
        if (reason := admission.why_refused(args)) is None:
            return compiled(*args)
        results = fall_back(args, reason)
        # It did not raise, so only the rehearsal's made-up elements were refused.
        admission.refusal = None
        return results

    return run


def _write_in_place(graph: fx.Graph) -> None:
    # First, since how updates are written depends on whether all is one region.
    join_with_waits(graph)
    write_in_place(graph, is_one_region)


class _InterceptedError(Exception):
    """Carries the arguments of a graph out of AOTAutograd's wrappers."""


def trace_inference(
    module: fx.GraphModule, example_inputs: Sequence[Any], args: tuple[Any, ...]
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
    with torch.no_grad():
        stages = _Stages(flatten_puts, keep, keep)
        compiled, forward = _compile(module, example_inputs, stages, Oversight(), None)
        if reason := forward.admission.why_refused(args):
            raise Unsupported(f"export: only PyTorch can run this model, since {reason}")
        try:
            compiled(*args)
        except _InterceptedError as intercepted:
            return graphs[0], list(intercepted.args)
    raise AssertionError("AOTAutograd did not call the graph")


@dataclass(frozen=True)
class _Stages:
    """What happens to the graphs that AOTAutograd traces."""

    rewrite_updates: Callable[[fx.Graph], None]
    compile_training: Compiler
    compile_inference: Compiler


def _compile(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    stages: _Stages,
    oversight: Oversight,
    cache_settings: str | None,
) -> tuple[Callable[..., Any], entries.ForwardGraph]:
    """AOTAutograd's function, and the graph that it calls first."""
    dead_code = oversight.dead_code
    forwards: list[entries.ForwardGraph] = []

    def finish(compiled: Boxed, *findings: Any) -> Any:
        return _boxed(compiled) if cache_settings is None else entries.Entry(compiled, *findings)

    def compile_forward(compiler: Compiler, aten: fx.GraphModule, bypass: Bypass | None) -> Any:
        stages.rewrite_updates(aten.graph)
        _decline_donations()
        admission = Admission.of(aten.graph, example_inputs, oversight)
        forwards.append(entries.ForwardGraph(compiler(aten), admission, bypass))
        return finish(*forwards[-1])

    def inference_compiler(aten: fx.GraphModule, _examples: Sequence[Any]) -> Any:
        dead_code.drop_harmless(aten.graph)
        bypass = Bypass.of(aten.graph, len(example_inputs))
        return compile_forward(stages.compile_inference, aten, bypass)

    def training_compiler(aten: fx.GraphModule, _examples: Sequence[Any]) -> Any:
        return compile_forward(stages.compile_training, aten, bypass=None)

    def backward_compiler(aten: fx.GraphModule, _examples: Sequence[Any]) -> Any:
        return finish(functools.partial(_in_traced_dtypes, stages.compile_training(aten)))

    forward_compiler: Any = training_compiler
    if cache_settings is not None:
        forward_compiler = SerializableAOTDispatchCompiler(entries.Entry, forward_compiler)
    tracer = aot_autograd(
        fw_compiler=forward_compiler,
        bw_compiler=backward_compiler,
        inference_compiler=inference_compiler,
        decompositions=foreach.DECOMPOSITIONS,
        partition_fn=functools.partial(split, dead_code),
        keep_inference_input_mutations=True,
    )
    with (
        contextlib.nullcontext() if cache_settings is None else entries.caching(cache_settings),
        entries.receiving_forward_graphs(forwards.append),
        # By default the caller's autocast would reach gradients that the forward pass kept from it.
        torch._functorch.config.patch(backward_pass_autocast="off"),
        layouts.laying_out_tangents(module),
        dead_code,
        only_where_sound(),
        oversight,
    ):
        traced: Callable[..., Any] = tracer(module, example_inputs)
    return traced, forwards[-1]


def _decline_donations() -> None:
    """Frit overwrites no saved tensor. If it might, a cached graph would refuse `retain_graph`."""
    traced = views_and_mutations()
    if traced and traced.bw_donated_idxs:
        # AOTAutograd's wrapper has the same list.
        traced.bw_donated_idxs.clear()


def _in_traced_dtypes(backward: Boxed, args: list[Any]) -> Any:
    with torch._C._DisableAutocast():
        return backward(args)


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
