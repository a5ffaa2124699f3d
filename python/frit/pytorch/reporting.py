"""`explain` for PyTorch functions and modules."""

import contextlib
import copy
import inspect
import itertools
import types
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch._guards import TracingContext
from torch.autograd.grad_mode import _unsafe_preserve_version_counter
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_map_only

from frit.pytorch.compiler import compile_graph, launcher
from frit.pytorch.devices import explain_for_gpu, preserving_rng
from frit.pytorch.metadata import static_bytes, storage_of, tensors
from frit.pytorch.names import Names
from frit.pytorch.placement import COPY_BACK
from frit.pytorch.region import Fusion
from frit.pytorch.replay import as_module
from frit.pytorch.steps import GraphSteps, Part, Steps
from frit.pytorch.tracing import Boxed, trace
from frit.report import Remark, Report
from frit.support.errors import Unsupported


def explain(fn: Callable[..., Any], *args: Any, target: str | None = None, **kwargs: Any) -> Report:
    """Describe what `torch.compile(fn, backend="frit")(*args, **kwargs)` runs, in one report.

    This calls `fn` once, on copies of the tensors in `args`. Other tensors that the call updates,
    such as a module's buffers, are put back, and so are the random generators. The call runs where
    its tensors are, whatever `target` the report is for.
    """
    with contextlib.ExitStack() as undo:
        undo.enter_context(preserving_rng())
        recorder = _Recorder(target, undo, Names(fn))
        compiled = torch.compile(
            _with_own_code(fn), backend=recorder.backend, dynamic=False, **_isolation()
        )
        copies, keywords = _copies((args, kwargs))
        result = compiled(*copies, **keywords)
        recorder.count_intermediates()
        del result
    return recorder.report


def _isolation() -> dict[str, Any]:
    """Keeps frames behind a graph break from using up the caller's recompilations, if it can."""
    option = "isolate_recompiles"
    return {option: True} if option in inspect.signature(torch.compile).parameters else {}


def _with_own_code(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `fn` in a new code object, since Dynamo caches graphs and shapes by code object."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    return types.FunctionType(call.__code__.replace(), call.__globals__, closure=call.__closure__)


def _copies(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Copies the tensors with their strides, offsets and shared storage, which affect a plan."""
    memo: dict[int, torch.Tensor] = {}

    def data_of(x: torch.Tensor) -> torch.Tensor:
        if x.is_neg():
            return torch._neg_view(data_of(torch._neg_view(x)))
        try:
            return copy.deepcopy(x, memo)
        except RuntimeError:
            # It has no storage to copy, or is of a subclass that only `clone` keeps.
            return x.clone()

    def duplicate(x: torch.Tensor) -> torch.Tensor:
        if id(x) not in memo:
            twin = data_of(x.detach()).requires_grad_(x.requires_grad)
            # Autograd lets only a computed tensor be updated in place.
            memo[id(x)] = twin if x.is_leaf else twin.clone()
        return memo[id(x)]

    copies: tuple[Any, ...] = tree_map_only(torch.Tensor, duplicate, args)
    return copies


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


class _Recorder:
    """A backend whose graphs add to a report as they run."""

    def __init__(self, target: str | None, undo: contextlib.ExitStack, names: Names) -> None:
        self.report = Report(target=target or "cpu")
        self._target = target
        self._undo = undo
        self._region_numbers = itertools.count()
        self._outputs: list[tuple[StorageWeakRef, Remark]] = []
        self._steps = Steps(self.report, names)
        # The regions of the graph that is running.
        self._parts: list[Part] = []

    def backend(self, module: fx.GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
        known = [self._steps.names.of_input(x) for x in module.graph.find_nodes(op="placeholder")]
        compiled = trace(module, example_inputs, self._compile, self._note_fallback)

        def run(*args: Any) -> Any:
            # A new version would fail a backward pass that the caller has yet to run.
            versioned = tuple(x for x in args if torch.is_tensor(x) and not x.is_inference())
            self._undo.enter_context(_unsafe_preserve_version_counter(versioned))
            self._steps.note_arguments(known, args)
            return compiled(*args)

        return run

    def _note_fallback(self, reason: str, args: Sequence[Any]) -> None:
        self.report.fallbacks.append(Remark("a whole graph", reason, 0))
        self._restore_later([x for x in args if torch.is_tensor(x)])

    def _restore_later(self, inputs: Sequence[torch.Tensor]) -> None:
        for x in inputs:
            # No update can write to an expanded tensor.
            if x.layout == torch.strided and not _is_expanded(x):
                self._undo.callback(x.data.copy_, x.data.clone())

    def _compile(self, module: fx.GraphModule) -> Boxed:
        if self._target is not None and self._target.startswith("cuda"):
            explain_for_gpu(module.graph)
        compiled, placement = compile_graph(module, self._launcher)
        copies: list[Remark] = []
        fallbacks: list[Remark] = []
        for node in module.graph.nodes:
            if reason := placement.reasons.get(node):
                remark = Remark(str(node.target), reason, sum(map(static_bytes, tensors(node))))
                (copies if reason == COPY_BACK else fallbacks).append(remark)

        inputs = list(module.graph.find_nodes(op="placeholder"))
        traced = TracingContext.get().fw_metadata
        assert traced is not None
        # Where autograd must see an update, AOTAutograd copies after the graph and not in it.
        copied: dict[int, fx.Node] = {}
        for result, position in enumerate(traced.mutated_inp_runtime_indices, len(traced.tokens)):
            if traced.input_info[position].mutates_data:
                copied[result] = inputs[position]
                size = sum(map(static_bytes, tensors(inputs[position])))
                copies.append(Remark(str(torch.ops.aten.copy_.default), COPY_BACK, size))
        updated = [i for i, usage in enumerate(traced.input_info) if usage.mutates_data]

        def run(args: list[Any]) -> Any:
            self._restore_later([args[position] for position in updated])
            self.report.copies += copies
            self.report.fallbacks += fallbacks
            steps = GraphSteps(self._steps, module.graph, args)
            self._parts = []
            results = compiled(args)
            steps.add(placement, self._parts, results)
            for result, target in copied.items():
                steps.add_copy(result, target)
            return results

        return run

    def _launcher(self, fusion: Fusion) -> Boxed:
        # Where its tensors do not show a region's device, the target must.
        target = self._target or (None if fusion.device is None else fusion.device.type)

        def explained_region(inputs: list[Any]) -> Any:
            prefix = f"region{next(self._region_numbers)}."
            report = fusion.program.explain(inputs, target)
            self._merge(report, prefix)
            self._parts.append(Part(fusion, report, prefix))
            outputs = _results(fusion, inputs)
            for position, x in enumerate(outputs):
                cut = Remark(
                    f"{prefix}out{position}", "PyTorch or a later region reads it", x.nbytes
                )
                self._outputs.append((storage_of(x), cut))
            return outputs

        return explained_region

    def _merge(self, part: Report, prefix: str) -> None:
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

    def count_intermediates(self) -> None:
        """A region's output is an intermediate unless the function's result keeps it alive."""
        self._steps.mark_outputs()
        for storage, cut in self._outputs:
            if storage.expired():
                self.report.cuts.append(cut)
                self.report.intermediate_bytes += cut.bytes
