"""Puts the user's names on the tensors and the operators of a report."""

import bisect
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from frit.report.records import Plan


@dataclass(frozen=True)
class Caller:
    """One of the user's operators. Its fields are those of `OperatorReport`."""

    node: int
    """The greatest id among its results."""
    name: str
    result: str
    module: str = ""


def name_after(callers: Sequence[Caller], report: Plan) -> None:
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

    # Tensors that share a label are partial results of one operator, and get no label.
    uses = Counter(labels.values())
    for tensor in report.tensors:
        if tensor.role == "intermediate":
            label = labels.get(tensor.name, "")
            tensor.label = label if uses[label] == 1 else ""
