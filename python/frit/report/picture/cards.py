"""The card for each step: its operators, loops, outputs and code."""

import itertools
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from frit.report.picture.flow import Flow, Step, Value
from frit.report.picture.markup import Content, element, table
from frit.report.picture.operators import draw_operators
from frit.report.records import KernelReport, LoopReport
from frit.report.text import amount, duration


def cards(flow: Flow) -> Iterator[Element]:
    marks = flow.reasons()
    first_with: dict[str, Step] = {}
    for step in flow.steps:
        kernel = step.kernel
        yield element(
            f"div.card.{step.family}",
            _heading(step),
            element(
                "div.body",
                draw_operators(step),
                _loops(kernel) if kernel else _detail(step),
            ),
            element("div.writes", (_written(x, marks) for x in step.writes)),
            _code(flow, step, kernel, first_with.setdefault(kernel.source, step))
            if kernel
            else None,
            id=step.anchor,
        )


def _link(step: Step) -> Element:
    return element("a", f"step {step.number}", href=f"#{step.anchor}")


def _heading(step: Step) -> Element:
    if step.kernel:
        facts = f"{step.report.name} · {amount(step.kernel.bytes_moved)} moved"
    else:
        facts = f"{step.report.name} · runs in PyTorch" if step.family == "pytorch" else ""
    if step.report.seconds is not None:
        facts += f" · {duration(step.report.seconds)}"
    return element(
        "div.heading",
        element("span.number", str(step.number)),
        element("span.title", step.heading),
        element("span.modules", ", ".join(step.modules)),
        element("span.facts", facts),
    )


def _written(x: Value, marks: dict[str, str]) -> Element:
    role = {"input": "overwritten", "parameter": "overwritten", "output": "output"}
    places: list[Content] = [role[x.tensor.role]] if x.tensor.role in role else []
    places += map(_link, x.readers)
    return element(
        "div.written",
        element("span.label", x.label),
        element("span.size", amount(x.tensor.bytes)),
        element("span", ([", " if k else "→ ", place] for k, place in enumerate(places))),
        x.cut and element("span.reason", element("span.badge", marks[x.cut]), f"Cut: {x.cut}"),
        x.copy and element("span.reason", f"Copy: {x.copy}"),
    )


def _detail(step: Step) -> Element:
    return element("div.aside", element("div.caption", step.report.kind), step.report.detail)


def _loops(kernel: KernelReport) -> Element:
    stages = [list(loops) for _, loops in itertools.groupby(kernel.loops, lambda x: x.stage)]
    return element(
        "div.aside",
        element("div.caption", "Loops"),
        (
            element(
                "div.stage",
                element("span.note", f"stage {loops[0].stage}") if len(stages) > 1 else None,
                element("div", (_loop(loop, depth) for depth, loop in enumerate(loops))),
            )
            for loops in stages
        )
        if stages
        else "none",
    )


def _loop(loop: LoopReport, depth: int) -> Element:
    return element(
        "div.loop",
        f"for {loop.variable} < {loop.extent}",
        None if loop.binding == "serial" else element("span.binding", loop.binding),
        title=f"{loop.expression} iterations, {loop.binding}",
        style=f"padding-left:{depth}ch",
    )


def _code(flow: Flow, step: Step, kernel: KernelReport, first: Step) -> Element:
    # A kernel's own names for its tensors lack the prefix of its region.
    local = {name.rpartition(".")[2]: name for name in step.report.inputs + step.report.outputs}
    labels = {short: flow.base(name).label for short, name in local.items()}
    accesses = table(
        ["access", "tensor", "", "width", "pattern", "offset"],
        (
            (
                "store" if x.is_store else "load",
                x.tensor,
                labels.get(x.tensor, ""),
                str(x.vector_width),
                x.pattern,
                x.index,
            )
            for x in kernel.accesses
        ),
    )
    launches = table(
        ["function", "blocks", "threads", "shared", "registers", "spilled"],
        (
            (
                x.name,
                str(x.blocks),
                str(x.threads),
                amount(x.shared_bytes),
                str(x.registers),
                amount(x.spill_bytes),
            )
            for x in kernel.launches
        ),
    )
    # The layers of a model share their code, which is most of the page's size.
    source = (
        element("pre", kernel.source)
        if first is step
        else element("span", "The same as ", _link(first))
    )
    language = "CUDA C++" if kernel.launches else "LLVM IR"
    return element(
        "div.code",
        _folded("Accesses", accesses),
        _folded("Launches", launches) if kernel.launches else None,
        _folded(f"Source ({language}, {len(kernel.source.splitlines())} lines)", source),
    )


def _folded(summary: str, content: Content) -> Element:
    return element("details", element("summary", summary), element("div.scroll", content))
