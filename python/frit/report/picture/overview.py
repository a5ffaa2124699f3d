"""The drawing of a whole plan: a box for each step, and the bytes that pass between them."""

import math
from collections import defaultdict
from xml.etree.ElementTree import Element

from frit.report.picture.drawing import Drawing
from frit.report.picture.flow import Flow, Value
from frit.report.picture.layout import Box
from frit.report.text import amount

# More tensors than this share a box, if they have the same writer, readers and reason to be cut.
_MOST_APART = 2


def draw_overview(flow: Flow) -> Element:
    bundles = _bundles(flow)
    sizes = {x: sum(y.tensor.bytes for y in bundle) for x, bundle in bundles.items()}
    largest = max(sizes.values(), default=0) or 1
    marks = flow.reasons()
    drawing = Drawing()
    boxes: dict[Value, Box] = {}

    def add_bundle(x: Value, sources: list[Box]) -> None:
        count = len(bundles[x])
        name = "" if x.tensor.role == "intermediate" else x.label
        name = f"{count} tensors" if count > 1 else name
        size = ("note" if name else "name", amount(sizes[x]))
        boxes[x] = drawing.add(
            "tensor.cut" if x.cut else "tensor",
            [[("name", name)], [size, ("mark", x.cut and f"({marks[x.cut]})")]],
            sources,
            x.tooltip if count == 1 else ", ".join(y.label for y in bundles[x]),
            (x.writer or x.readers[0]).anchor,
            thickness=1 + 2 * math.sqrt(sizes[x] / largest),
        )

    for step in flow.steps:
        reads = [x for x in step.reads if x in bundles]
        for x in reads:
            if x not in boxes:
                add_bundle(x, [])
        box = drawing.add(
            f"{step.family}.solid",
            [
                [("note", str(step.number)), ("name", step.heading)],
                *([("note", x)] for x in step.modules[: max(step.gemm_count, 1)][:3]),
            ],
            [boxes[x] for x in reads],
            "\n".join(filter(None, [step.report.name, step.report.detail, *step.modules])),
            step.anchor,
        )
        for x in step.writes:
            if x in bundles:
                add_bundle(x, [box])
    return drawing.svg("The steps of the plan, and the tensors between them")


def _bundles(flow: Flow) -> dict[Value, list[Value]]:
    """The tensors of each box, keyed by the first. Parameters and unused results are left out."""
    alike = defaultdict(list)
    for x in dict.fromkeys(x for step in flow.steps for x in step.reads + step.writes):
        if (x.writer and x.readers) or x.tensor.role in ("input", "output"):
            alike[x.writer, tuple(x.readers), x.cut].append(x)
    bundles = {}
    for group in alike.values():
        bundles.update({group[0]: group} if len(group) > _MOST_APART else {x: [x] for x in group})
    return bundles
