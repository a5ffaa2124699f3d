"""The drawing of one step: its inputs, the user's operators that it computes, and its outputs."""

from collections import Counter
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from frit.report.picture.drawing import Drawing, Line
from frit.report.picture.flow import Step, Value
from frit.report.picture.layout import Box
from frit.report.picture.markup import element, table
from frit.report.records import OperatorReport
from frit.report.text import type_text

# A larger graph is a tangle, and is listed instead.
_MOST_BOXES = 160


@dataclass(eq=False)
class _Call:
    """The primitives of one of the user's operators, or of a chain of views."""

    primitives: list[OperatorReport] = field(default_factory=list)
    sources: list["_Call | Value"] = field(default_factory=list)

    @property
    def is_view(self) -> bool:
        return all(op.is_view for op in self.primitives) and bool(self.sources)

    @property
    def name(self) -> str:
        if not self.is_view:
            return self.primitives[-1].name
        return ", ".join(dict.fromkeys(op.primitive for op in self.primitives))

    @property
    def label(self) -> str:
        return self.primitives[-1].result

    @property
    def heading(self) -> Line:
        if self.is_view:
            return [("name", self.name)]
        # PyTorch names a result after its operator.
        if self.label.startswith(self.name):
            return [("name", self.label)]
        return [("name", self.name), ("note", self.label)]

    @property
    def type(self) -> str:
        return type_text(self.primitives[-1].dtype, self.primitives[-1].shape)

    @property
    def tooltip(self) -> str:
        last = self.primitives[-1]
        lines = [f"{op.primitive}: {type_text(op.dtype, op.shape)}" for op in self.primitives]
        heading = f"{last.result} = {last.name}" if last.result else last.name
        return "\n".join(filter(None, [heading, last.module, *lines]))


def draw_operators(step: Step) -> Element:
    calls, results = _calls(step)
    if len(step.reads) + len(calls) + len(step.writes) > _MOST_BOXES:
        return _listing(step, calls)
    drawing = Drawing()
    boxes: dict[_Call | Value, Box] = {}

    def box_of(source: _Call | Value) -> Box:
        if source not in boxes:
            assert isinstance(source, Value)
            boxes[source] = _add_tensor(drawing, source, [], source.writer)
        return boxes[source]

    for call in calls:
        is_retyped = not call.sources or call.type != call.sources[0].type
        boxes[call] = drawing.add(
            "view" if call.is_view else step.family,
            [
                call.heading,
                [("note", call.type if is_retyped else "")],
            ],
            [box_of(source) for source in call.sources],
            call.tooltip,
        )
    if results:
        writers = [box_of(result) for result in results]
    else:
        name = [[("name", step.title)]]
        whole = drawing.add(step.family, name, [box_of(x) for x in step.reads], step.report.detail)
        writers = [whole] * len(step.writes)
    for x, writer in zip(step.writes, writers, strict=True):
        _add_tensor(drawing, x, [writer], next(iter(x.readers), None))
    return drawing.svg(f"The operators of step {step.number}")


def _add_tensor(drawing: Drawing, x: Value, sources: list[Box], other_end: Step | None) -> Box:
    origin = f"from {x.writer.number}" if x.writer and not sources else ""
    return drawing.add(
        "tensor.cut" if x.cut else "tensor",
        [[("name", x.label), ("note", origin)], [("note", x.type)]],
        sources,
        x.tooltip,
        other_end.anchor if other_end else None,
    )


def _calls(step: Step) -> tuple[list[_Call], list[_Call | Value]]:
    """In the user's order, which respects the edges; and what the step writes to each output."""
    grouped: dict[str | int, _Call] = {}
    values: list[_Call | Value] = list(step.reads)
    for op in step.report.operators:
        if op.name == "stride_order" and op.operands:  # It only gives an output its layout.
            values.append(values[op.operands[0]])
            continue
        call = grouped.setdefault(op.result or op.node, _Call())
        call.primitives.append(op)
        for source in (values[operand] for operand in op.operands):
            if source is not call and source not in call.sources:
                call.sources.append(source)
        values.append(call)
    calls = sorted(grouped.values(), key=lambda call: max(op.node for op in call.primitives))
    results = [values[result] for result in step.report.results]

    uses = Counter([*results, *(source for call in calls for source in call.sources)])
    absorbed = set()
    for call in calls:
        before = call.sources[0] if call.is_view and len(call.sources) == 1 else None
        if isinstance(before, _Call) and before.is_view and uses[before] == 1:
            call.primitives[:0], call.sources = before.primitives, before.sources
            absorbed.add(before)
    return [call for call in calls if call not in absorbed], results


def _listing(step: Step, calls: list[_Call]) -> Element:
    rows = (
        (call.label, call.name, ", ".join(x.label for x in call.sources), call.type)
        for call in calls
    )
    return element(
        "details.listing",
        element("summary", f"{len(calls)} operators on {len(step.reads)} tensors"),
        element("div.scroll", table(["result", "operator", "operands", "type"], rows)),
    )
