"""Lists the kernels of all regions and PyTorch's operators as the steps of one report."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import torch
from torch import fx
from torch._ops import OpOverload
from torch.multiprocessing.reductions import StorageWeakRef

from frit.pytorch.builder import Value
from frit.pytorch.explaining.timing import Timings
from frit.pytorch.metadata import examples, static_bytes, storage_of, tensors
from frit.pytorch.names import Argument, Names
from frit.pytorch.partition import Region, partition
from frit.pytorch.placement import COPY_BACK, Placement
from frit.pytorch.region import Fusion, Item
from frit.pytorch.schemas import parameters
from frit.pytorch.sizes import static_shape
from frit.report import Report, StepReport, TensorReport
from frit.report.names import Caller, name_after

# Where a tensor starts. It does not keep the memory alive.
Place: TypeAlias = tuple[StorageWeakRef, int]


@dataclass(frozen=True)
class Part:
    """A region that ran, and its own report, whose names are to get `prefix`."""

    fusion: Fusion
    report: Report
    prefix: str


def place_of(x: object) -> Place | None:
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided:
        return None
    return storage_of(x), int(x.storage_offset())


class Steps:
    """Follows tensors from one graph to the next by their memory."""

    def __init__(self, report: Report, names: Names) -> None:
        self.report = report
        self.names = names
        self._numbers = itertools.count()
        self._arguments: dict[Place | None, Argument] = {}
        self._inputs: dict[Place, TensorReport] = {}
        self._results: dict[StorageWeakRef, TensorReport] = {}

    def note_arguments(self, known: Sequence[Argument], args: Sequence[object]) -> None:
        """Records the arguments of Dynamo's graph, which knows where each came from."""
        for argument, x in zip(known, args, strict=True):
            if place := place_of(x):
                self._arguments.setdefault(place, argument)

    def input_at(self, place: Place | None, node: fx.Node, x: torch.Tensor) -> TensorReport:
        if place and (known := self._results.get(place[0]) or self._inputs.get(place)):
            return known
        # Freezing adds inputs, which it computes from parameters.
        role = "parameter" if node.name.startswith("frozen_") else "input"
        tensor = self.add_tensor(x, *self._arguments.get(place, Argument(node.name, role)))
        if place:
            self._inputs[place] = tensor
        return tensor

    def add_tensor(self, x: torch.Tensor, label: str, role: str) -> TensorReport:
        name, dtype = f"tensor{next(self._numbers)}", str(x.dtype).removeprefix("torch.")
        tensor = TensorReport(
            name, role, dtype, static_shape(x.shape), static_bytes(x), label=label
        )
        self.report.tensors.append(tensor)
        return tensor

    def note_result(self, x: object, tensor: TensorReport) -> None:
        if tensor.role == "intermediate" and (place := place_of(x)):
            self._results.setdefault(place[0], tensor)

    def mark_outputs(self) -> None:
        """The outputs are the tensors that the function's result still keeps alive."""
        for storage, tensor in self._results.items():
            if not storage.expired():
                tensor.role = "output"


class GraphSteps:
    """The steps of one run of one ATen graph."""

    def __init__(self, whole: Steps, graph: fx.Graph, args: Sequence[object]) -> None:
        self._whole = whole
        self._graph = graph
        inputs = graph.find_nodes(op="placeholder")
        self._places = dict(zip(inputs, map(place_of, args), strict=True))
        # What each node gives, result by result. Any other node stands for its first operand.
        self._made: dict[fx.Node, list[TensorReport | None]] = {}

    def add(
        self,
        placement: Placement,
        parts: Sequence[Part],
        results: Sequence[object],
        timings: Timings,
    ) -> None:
        """`parts`, `results` and `timings` are those of the run."""
        regions = iter(parts)
        for step in partition(self._graph, placement.roles):
            if isinstance(step, Region):
                self._add_region(next(regions), timings)
            elif reason := placement.reasons.get(step):
                self._add_operator(step, reason, timings.of_operator(step))
        for node, x in zip(self._returned(), results, strict=True):
            for tensor in self._tensors_of(node):
                self._whole.note_result(x, tensor)

    def add_copy(self, result: int, target: fx.Node) -> None:
        """Adds the copy with which AOTAutograd updates an input, after the graph."""
        inputs, outputs = (self._names_of([x]) for x in (self._returned()[result], target))
        name = str(torch.ops.aten.copy_.default)
        self._whole.report.steps.append(StepReport("copy", name, inputs, outputs, detail=COPY_BACK))

    def _returned(self) -> Sequence[object]:
        (output,) = self._graph.find_nodes(op="output")
        returned: Sequence[object] = output.args[0]
        return returned

    def _add_region(self, part: Part, timings: Timings) -> None:
        fusion, report = part.fusion, part.report
        name_after([self._caller(*item) for item in fusion.results.items()], report)
        own = {tensor.name: tensor for tensor in report.tensors}
        for tensor in report.tensors:
            tensor.name = part.prefix + tensor.name
            tensor.view_of = tensor.view_of and part.prefix + tensor.view_of
        for position, source in enumerate(fusion.inputs):
            origin = source.node if isinstance(source, Item) else source
            tensor = own[f"in{position}"]
            tensor.label = str(origin)
            for base in self._tensors_of(origin):
                tensor.view_of = base.name
        for position, node in enumerate(fusion.region.outputs):
            tensor = own[f"out{position}"]
            tensor.label, tensor.role = node.name, "intermediate"
            self._made[node] = [tensor]
        for number, step in enumerate(x for x in report.steps if x.kind == "kernel"):
            step.seconds = timings.of_kernel(fusion, number)
        for step in report.steps:
            inputs, outputs = ([own[x].name for x in xs] for xs in (step.inputs, step.outputs))
            self._whole.report.steps.append(
                replace(step, name=part.prefix + step.name, inputs=inputs, outputs=outputs)
            )
        self._whole.report.tensors += report.tensors

    def _caller(self, node: fx.Node, result: Any) -> Caller:
        values = result.values() if isinstance(result, dict) else [result]
        last = max((x.tensor._handle.id for x in values if isinstance(x, Value)), default=-1)
        name = node.target._opname if isinstance(node.target, OpOverload) else node.name
        return Caller(last, name, node.name, self._whole.names.of_module(node))

    def _add_operator(self, node: fx.Node, reason: str, seconds: float | None) -> None:
        arguments = zip(node.args, parameters(node.target), strict=False)
        written = [x for x, parameter in arguments if parameter.is_write]
        if not written:
            results = examples(node)
            labels = [f"{node.name}[{k}]" for k in range(len(results))]
            self._made[node] = [
                self._whole.add_tensor(x, label if len(results) > 1 else node.name, "intermediate")
                if isinstance(x, torch.Tensor)
                else None
                for x, label in zip(results, labels, strict=True)
            ]
        step = StepReport(
            "copy" if reason == COPY_BACK else "fallback",
            str(node.target),
            self._names_of(node.all_input_nodes),
            self._names_of(written or [node]),
            detail=reason,
            module=self._whole.names.of_module(node),
            seconds=seconds,
        )
        self._whole.report.steps.append(step)

    def _names_of(self, nodes: Sequence[object]) -> list[str]:
        return list(dict.fromkeys(x.name for node in nodes for x in self._tensors_of(node)))

    def _tensors_of(self, node: object) -> list[TensorReport]:
        """The tensors whose memory holds the results of `node`."""
        while isinstance(node, fx.Node) and node not in self._made:
            base = next(iter(node.all_input_nodes), None)
            if base is None:
                place = self._places.get(node)
                self._made[node] = [self._whole.input_at(place, node, x) for x in tensors(node)]
            elif node.target is operator.getitem and len(self._made.get(base, ())) > 1:
                assert isinstance(node.args[1], int)
                self._made[node] = [self._made[base][node.args[1]]]
            else:
                node = base
        return list(filter(None, self._made[node])) if isinstance(node, fx.Node) else []
