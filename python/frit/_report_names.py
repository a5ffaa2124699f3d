"""Puts the user's names on the tensors and the operators of a report."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from frit._transcript import literal

if TYPE_CHECKING:
    from frit._recorder import Recorder
    from frit._report import Report


@dataclass(frozen=True)
class Caller:
    """One of the user's operators. Its fields are those of `OperatorReport`."""

    node: int
    """The greatest id among its results."""
    name: str
    result: str
    module: str = ""


def name_after(callers: Sequence[Caller], report: Report) -> None:
    """`callers` are in the order of the definition, so each made the nodes up to its last."""
    ends = list(itertools.accumulate((caller.node for caller in callers), max))
    labels: dict[str, str] = {}
    for step in report.steps:
        for op in step.operators:
            place = bisect.bisect_left(ends, op.node)
            caller = callers[place] if place < len(callers) else Caller(op.node, op.name, "")
            op.name, op.result, op.module = caller.name, caller.result, caller.module
        # A view goes by the name of the result that it shows.
        values = [""] * len(step.inputs)
        for op in step.operators:
            shown = values[op.operands[0]] if op.is_view and op.operands else ""
            values.append(shown or op.result)
        labels.update(zip(step.outputs, (values[k] for k in step.results), strict=False))

    # Several with one label are only parts of that operator's work.
    uses = Counter(labels.values())
    for tensor in report.tensors:
        if tensor.role == "intermediate":
            label = labels.get(tensor.name, "")
            tensor.label = label if uses[label] == 1 else ""


def name_as_recorded(ops: Recorder, report: Report, returned_inputs: Collection[int]) -> None:
    """As in ``repr(fd)``. The outputs at `returned_inputs` are no tensors of the plan."""
    transcript = ops._transcript
    handles = transcript.handles

    def spelled(index: int) -> str:
        return literal(ops._value(index))

    callers = [
        Caller(
            max(handles[index].id for index in call.results),
            call.method.removeprefix("ops."),
            ", ".join(map(spelled, call.results)),
        )
        for call in transcript.calls
        if call.results
    ]
    name_after(callers, report)
    outputs = [x for place, x in enumerate(transcript.outputs) if place not in returned_inputs]
    for role, indices in (("input", transcript.inputs), ("output", outputs)):
        tensors = (tensor for tensor in report.tensors if tensor.role == role)
        # A random fusion has one more input, the seed.
        for tensor, label in zip(tensors, [*map(spelled, indices), "seed"], strict=False):
            tensor.label = label
