"""A backend whose graphs add to a report as they run."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._functorch._aot_autograd.schemas import ViewAndMutationMeta
from torch._guards import TracingContext
from torch._subclasses.fake_tensor import is_fake
from torch.autograd.grad_mode import _unsafe_preserve_version_counter
from torch.multiprocessing.reductions import StorageWeakRef

from frit.pytorch import precision
from frit.pytorch.compiler import compile_graph, launcher
from frit.pytorch.devices import explain_for_gpu, preserving_rng
from frit.pytorch.explaining.steps import GraphSteps, Part, Steps
from frit.pytorch.explaining.timing import Timings, mark_origins
from frit.pytorch.freezing import can_freeze, compile_frozen
from frit.pytorch.lowerings.collectives import has_collectives
from frit.pytorch.metadata import static_bytes, storage_of, tensors
from frit.pytorch.names import Names
from frit.pytorch.placement import COPY_BACK
from frit.pytorch.region import Fusion
from frit.pytorch.replay import as_module
from frit.pytorch.tracing import Boxed, trace
from frit.report import Remark, Report
from frit.runtime.profiling import open_profilers
from frit.support.errors import Unsupported

# The runs of a graph before the one that counts. The first pays for compilation and page faults.
_TRIAL_RUNS = 2


class Recorder:
    def __init__(
        self,
        target: str | None,
        options: Mapping[str, Any],
        undo: contextlib.ExitStack,
        names: Names,
    ) -> None:
        self.report = Report(target=target or "cpu")
        self._target = target
        self._options = options
        self._undo = undo
        self._region_numbers = itertools.count()
        self._outputs: list[tuple[StorageWeakRef, Remark]] = []
        self._steps = Steps(self.report, names)
        # Of the graph that is running: its regions, its times, and whether this is a trial run.
        self._parts: list[Part] = []
        self._timings = Timings()
        self._is_timed = self._is_trial = False

    def backend(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
        placeholders = module.graph.find_nodes(op="placeholder")
        names = self._steps.names
        sources = [names.source_of(x) for x in placeholders]
        freezes = self._options.get("freezing") and can_freeze(example_inputs)
        frozen = functools.partial(compile_frozen, compile_rest=self._compile) if freezes else None
        compiled = trace(module, example_inputs, self._compile, self._note_fallback, frozen)

        def run(*args: Any) -> Any:
            # A new version would fail a backward pass that the caller has yet to run.
            versioned = tuple(x for x in args if torch.is_tensor(x) and not x.is_inference())
            self._undo.enter_context(_unsafe_preserve_version_counter(versioned))
            names.enter_graph(sources, args)
            self._steps.note_arguments(list(map(names.of_input, sources)), args)
            return compiled(*args)

        return run

    def count_intermediates(self) -> None:
        """A region's output is an intermediate unless the function's result keeps it alive."""
        self._steps.mark_outputs()
        for storage, cut in self._outputs:
            if storage.expired():
                self.report.cuts.append(cut)
                self.report.intermediate_bytes += cut.bytes

    def _note_fallback(self, reason: str, args: Sequence[Any]) -> None:
        self.report.fallbacks.append(Remark("a whole graph", reason, 0))
        _restore_on_exit(self._undo, [x for x in args if torch.is_tensor(x)])

    def _compile(self, module: fx.GraphModule) -> Boxed:
        if self._target is not None and self._target.startswith("cuda"):
            explain_for_gpu(module.graph)
        if self._options.get("emulate_precision_casts"):
            precision.require_rounding(module.graph.nodes)
        mark_origins(module.graph)
        compiled, placement = compile_graph(module, self._launcher)
        copies: list[Remark] = []
        fallbacks: list[Remark] = []
        for node in module.graph.nodes:
            if reason := placement.reasons.get(node):
                remark = Remark(str(node.target), reason, sum(map(static_bytes, tensors(node))))
                (copies if reason == COPY_BACK else fallbacks).append(remark)

        traced = TracingContext.get().fw_metadata
        assert traced is not None
        first = len(traced.tokens)
        inputs = list(module.graph.find_nodes(op="placeholder"))[first:]
        # Where autograd must see an update, AOTAutograd copies after the graph and not in it.
        copied: dict[int, fx.Node] = {}
        for result, position in enumerate(traced.mutated_inp_runtime_indices, first):
            if traced.input_info[position].mutates_data:
                copied[result] = inputs[position]
                size = sum(map(static_bytes, tensors(inputs[position])))
                copies.append(Remark(str(torch.ops.aten.copy_.default), COPY_BACK, size))
        updated = [i for i, usage in enumerate(traced.input_info, first) if usage.mutates_data]
        is_repeatable = _is_repeatable(traced) and not has_collectives(module.graph)
        trial_runs = _TRIAL_RUNS if is_repeatable else 0

        def run(args: list[Any]) -> Any:
            _restore_on_exit(self._undo, [args[position] for position in updated])
            self.report.copies += copies
            self.report.fallbacks += fallbacks
            steps = GraphSteps(self._steps, module.graph, args)
            self._parts, self._timings = [], Timings()
            # An open profiler takes the kernels' times for itself.
            self._is_timed = not (self._target or open_profilers or any(map(_has_no_data, args)))
            if self._is_timed:
                for _ in range(trial_runs):
                    self._run_trial(compiled, args, updated)
            results = self._timings.run_graph(compiled, args) if self._is_timed else compiled(args)
            steps.add(placement, self._parts, results, self._timings)
            for result, target in copied.items():
                steps.add_copy(result, target)
            return results

        return run

    def _run_trial(self, compiled: Boxed, args: list[Any], updated: Sequence[int]) -> None:
        """Runs a graph only for its times, and puts back all that it changes."""
        with contextlib.ExitStack() as undo:
            undo.enter_context(preserving_rng())
            _restore_on_exit(undo, [args[position] for position in updated])
            undo.callback(setattr, self, "_is_trial", False)
            self._is_trial = True
            self._timings.run_graph(compiled, list(args))

    def _launcher(self, fusion: Fusion) -> Boxed:
        # Where its tensors do not show a region's device, the target must.
        target = self._target or (None if fusion.device is None else fusion.device.type)
        # Only the first report of a plan counts the time that it took to compile.
        planned: list[Report] = []

        def explained_region(inputs: list[Any]) -> Any:
            if not planned:
                planned.append(fusion.program.explain(inputs, target))
            run = functools.partial(_results, fusion, inputs)
            outputs = self._timings.run_region(fusion, run) if self._is_timed else run()
            if not self._is_trial:
                self._add_region(fusion, planned.pop(), outputs)
            return outputs

        return explained_region

    def _add_region(self, fusion: Fusion, part: Report, outputs: Sequence[torch.Tensor]) -> None:
        prefix = f"region{next(self._region_numbers)}."
        self._parts.append(Part(fusion, part, prefix))
        for position, x in enumerate(outputs):
            cut = Remark(f"{prefix}out{position}", "PyTorch or a later region reads it", x.nbytes)
            self._outputs.append((storage_of(x), cut))
        for kernel in part.kernels:
            kernel.name = prefix + kernel.name
        for remark in part.cuts + part.copies:
            remark.name = prefix + remark.name
        whole = self.report
        whole.target = part.target
        whole.kernels += part.kernels
        whole.bytes_moved += part.bytes_moved
        whole.intermediate_bytes += part.intermediate_bytes
        whole.cuts += part.cuts
        whole.copies += part.copies
        whole.compile_seconds += part.compile_seconds


def _is_repeatable(traced: ViewAndMutationMeta) -> bool:
    """Whether restoring the elements of its inputs undoes all that a graph does."""
    changes_layout = any(
        x.mutates_metadata or x.mutates_storage_metadata for x in traced.input_info
    )
    # AOTAutograd gives a token to each effect, such as printing.
    return not (changes_layout or traced.tokens)


def _has_no_data(x: object) -> bool:
    return isinstance(x, torch.Tensor) and (x.is_meta or is_fake(x))


def _restore_on_exit(undo: contextlib.ExitStack, inputs: Sequence[torch.Tensor]) -> None:
    for x in inputs:
        # No update can write to an expanded tensor.
        if x.layout == torch.strided and not _is_expanded(x):
            undo.callback(x.data.copy_, x.data.clone())


def _is_expanded(x: torch.Tensor) -> bool:
    return any(extent > 1 and step == 0 for extent, step in zip(x.shape, x.stride(), strict=True))


def _results(fusion: Fusion, inputs: list[Any]) -> Any:
    """A build without LLVM can explain CPU tensors for a GPU, but cannot compute with them."""
    try:
        return launcher(fusion)(inputs)
    except Unsupported:
        if fusion.region.device.type != "cpu":
            raise
        return as_module(fusion, inputs)(*inputs)
