"""Puts the parts together: the totals, the summary, the overview, and a card for each step."""

from importlib import resources
from xml.etree.ElementTree import Element, tostring

from frit.report.picture.cards import cards
from frit.report.picture.flow import Flow
from frit.report.picture.markup import element, table
from frit.report.picture.overview import draw_overview
from frit.report.records import Plan
from frit.report.summary import summarise
from frit.report.text import amount


def document(report: Plan) -> str:
    page = element(
        "html",
        element(
            "head",
            element("meta", charset="utf-8"),
            element("meta", name="viewport", content="width=device-width, initial-scale=1"),
            element("title", f"Frit's plan for {report.target}"),
        ),
        element("body", _picture(report, "page"), style="margin:0"),
        lang="en",
    )
    return f"<!DOCTYPE html>\n{tostring(page, 'unicode', method='html')}\n"


def fragment(report: Plan) -> str:
    """HTML to embed in another page. Its CSS matches nothing outside it, and its ids are unique."""
    return tostring(_picture(report, "cell"), "unicode", method="html")


def _picture(report: Plan, setting: str) -> Element:
    flow = Flow(report)
    picture = element(
        f"div.report.{setting}",
        element("style", resources.files(__package__).joinpath("style.css").read_text("utf-8")),
        _totals(report),
        _summary(report),
        element(
            "div.columns",
            _overview(flow) if len(flow.steps) > 1 else None,
            element("div.cards", cards(flow), _views(flow)),
        ),
    )
    # Or a notebook would typeset what lies between two dollar signs.
    picture.attrib["class"] += " tex2jax_ignore mathjax_ignore"
    return picture


def _totals(report: Plan) -> Element:
    def counted(count: int, one: str, many: str) -> tuple[str, str]:
        return str(count), one if count == 1 else many

    figures = [
        counted(len(report.kernels), "kernel", "kernels"),
        (amount(report.bytes_moved), "moved"),
        counted(len(report.cuts), "cut", "cuts"),
        (amount(report.intermediate_bytes), "of intermediates"),
        counted(len(report.copies), "copy", "copies"),
        counted(len(report.fallbacks), "fallback", "fallbacks"),
        (f"{1e3 * report.compile_seconds:.0f} ms", "to compile"),
    ]
    return element(
        "div.totals",
        element("div.brand", "Frit's plan for ", element("span.target", report.target)),
        element(
            "div.figures",
            (element("div", element("span.figure", x), f" {what}") for x, what in figures),
        ),
    )


def _summary(report: Plan) -> list[Element]:
    return [
        element(
            "div.summary",
            element("div.caption", section.heading),
            element("div.scroll", table(section.columns, section.rows)),
        )
        for section in summarise(report)
    ]


def _overview(flow: Flow) -> Element:
    reasons = flow.reasons()
    return element(
        "div.overview",
        element("div.caption", "Why fusion stops") if reasons else None,
        (element("div.reason", element("span.badge", x), why) for why, x in reasons.items()),
        element("div.caption", "Steps, and the bytes between them"),
        draw_overview(flow),
    )


def _views(flow: Flow) -> list[Element]:
    notes = [
        f"{x.label or x.name} is a view of {flow.base(x.name).label or x.view_of}, "
        "and needs no kernel."
        for x in flow.tensors.values()
        if x.view_of and x.role == "output"
    ]
    if not notes and not flow.steps:
        notes = ["Nothing is computed."]
    return [element("div.note", note) for note in notes]
