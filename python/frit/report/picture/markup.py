"""Elements, and the words for sizes and types. All text goes into a tree, and so is escaped."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element

Content: TypeAlias = "Element | str | Iterable[Content] | None"

_SHORT_DTYPES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i"}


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


def amount(size: int) -> str:
    """Such as "512 B" or "1.5 MiB"."""
    scaled, units = float(size), ["B", "KiB", "MiB", "GiB", "TiB"]
    while scaled >= 1024 and len(units) > 1:
        scaled, units = scaled / 1024, units[1:]
    return f"{scaled:.1f}".removesuffix(".0") + f" {units[0]}"


def type_text(dtype: str, shape: Sequence[int]) -> str:
    """Such as "bf16[2,128]". An extent that depends on data is "?"."""
    stem = dtype.rstrip("0123456789")
    extents = ",".join("?" if extent < 0 else str(extent) for extent in shape)
    return f"{dtype.replace(stem, _SHORT_DTYPES.get(stem, stem))}[{extents}]"
