"""Prints results a row at a time, since a suite can take minutes."""

from collections.abc import Sequence

LABEL_WIDTH = 32
LEAST_CELL_WIDTH = 9


class Table:
    def __init__(self, title: str, columns: Sequence[str]) -> None:
        self._widths = [max(LEAST_CELL_WIDTH, len(column)) for column in columns]
        print(f"\n{title}")
        self.add_row("", columns)

    def add_row(self, label: str, cells: Sequence[float | str], remark: str = "") -> None:
        texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
        aligned = (text.rjust(width) for text, width in zip(texts, self._widths, strict=True))
        print(" ".join([label.ljust(LABEL_WIDTH), *aligned, remark]).rstrip(), flush=True)
