"""Elements. All text goes into a tree, and so is escaped."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element

Content: TypeAlias = "Element | str | Iterable[Content] | None"


def element(selector: str, *content: Content, **attributes: str | float) -> Element:
    """`selector` is a tag and its classes, as in "div.step.kernel". Each class gets a prefix, since
    a notebook has rules of its own for names such as "input" and "output".
    """
    tag, *classes = selector.split(".")
    result = Element(tag)
    if classes:
        result.set("class", " ".join(f"frit-{name}" for name in classes))
    for name, value in attributes.items():
        result.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.6g}")
    _append(result, content)
    return result


def _append(parent: Element, content: Content) -> None:
    if isinstance(content, Element):
        parent.append(content)
    elif isinstance(content, str) and len(parent):
        parent[-1].tail = (parent[-1].tail or "") + content
    elif isinstance(content, str):
        parent.text = (parent.text or "") + content
    elif content is not None:
        for part in content:
            _append(parent, part)


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    return element(
        "table",
        element("tr", (element("th", heading) for heading in headings)),
        (element("tr", (element("td", cell) for cell in row)) for row in rows),
    )
