"""A graph of labelled boxes, as SVG."""

import unicodedata
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from frit.report.picture.layout import Box, Edge, arrange
from frit.report.picture.markup import element

# In pixels, for the style sheet's monospaced font.
_LETTER_WIDTH = 6.7
_LINE_HEIGHT = 14
_PADDING = 8
_MARGIN = 3

_LONGEST_TEXT = 34
# A drawing shrinks to fit, down to this; then it scrolls.
_SMALLEST_SCALE = 0.8

Line = Sequence[tuple[str, str]]
"""Pieces of text, each with its class."""


class Drawing:
    def __init__(self) -> None:
        self._shapes: dict[Box, Element] = {}
        self._thickness: dict[Box, float] = {}

    def add(
        self,
        classes: str,
        lines: Sequence[Line],
        sources: Sequence[Box],
        tooltip: str,
        link: str | None = None,
        thickness: float = 1.2,
    ) -> Box:
        """Adds a box, with edges from `sources`. `thickness` is that of the edges that leave it."""
        pieces = [[(kind, _shortened(text)) for kind, text in line if text] for line in lines]
        pieces = [line for line in pieces if line]
        letters = max((_columns(" ".join(text for _, text in line)) for line in pieces), default=1)
        width = letters * _LETTER_WIDTH + 2 * _PADDING
        box = Box(width, len(pieces) * _LINE_HEIGHT + _PADDING, list(sources))
        shape = element(
            f"{'a' if link else 'g'}.box.{classes}",
            element("title", tooltip),
            element("rect", x=-width / 2, y=-box.height / 2, width=width, height=box.height),
            (
                element(
                    "text",
                    ((element(f"tspan.{kind}", text), " ") for kind, text in line),
                    y=(row - len(pieces) / 2 + 0.78) * _LINE_HEIGHT,
                )
                for row, line in enumerate(pieces)
            ),
        )
        if link:
            shape.set("href", f"#{link}")
        self._shapes[box] = shape
        self._thickness[box] = thickness
        return box

    def svg(self, description: str) -> Element:
        layout = arrange(list(self._shapes))
        for box, shape in self._shapes.items():
            shape.set("transform", f"translate({box.x:.1f} {box.y:.1f})")
        width, height = layout.width + 2 * _MARGIN, layout.height + 2 * _MARGIN
        svg = element(
            "svg",
            (self._edge(edge) for edge in layout.edges),
            self._shapes.values(),
            viewBox=f"{-_MARGIN} {-_MARGIN} {width:.0f} {height:.0f}",
            style=f"max-width:{width:.0f}px;min-width:{width * _SMALLEST_SCALE:.0f}px",
            aria_label=description,
        )
        return element("div.drawing", svg, style=f"flex-basis:{width:.0f}px")

    def _edge(self, edge: Edge) -> list[Element]:
        (x0, y0), (_, y1), (x3, y2), (_, y3) = edge.points
        # A thick line would blunt the point of its arrow.
        tip, y3 = y3, y3 - 4 * edge.arrives
        y2 = min(y2, y3)
        bend = (y1 + y2) / 2
        route = f"M{x0:.1f} {y0:.1f}V{y1:.1f}C{x0:.1f} {bend:.1f} {x3:.1f} {bend:.1f} "
        route += f"{x3:.1f} {y2:.1f}V{y3:.1f}"
        thickness = self._thickness[edge.source]
        parts = [element("path.edge", d=route, stroke_width=thickness)]
        if edge.arrives:
            half = 2.4 + thickness / 2
            head = f"M{x3:.1f} {tip:.1f}l{half:.1f} -5h{-2 * half:.1f}z"
            parts.append(element("path.head", d=head))
        return parts


def _shortened(text: str) -> str:
    """The end of a path says most, and the start of any other name. A tooltip has all of it."""
    if len(text) <= _LONGEST_TEXT:
        return text
    return "…" + text[1 - _LONGEST_TEXT :] if "." in text else text[: _LONGEST_TEXT - 1] + "…"


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
