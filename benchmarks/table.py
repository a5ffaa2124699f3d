"""Prints results a row at a time, since a suite can take minutes."""

import contextlib
from collections.abc import Iterator, Sequence

LABEL_WIDTH = 32
LEAST_CELL_WIDTH = 9


failed_rows: list[str] = []


class Table:
    def __init__(self, title: str, columns: Sequence[str]) -> None:
        self._widths = [max(LEAST_CELL_WIDTH, len(column)) for column in columns]
        print(f"\n{title}")
        self.add_row("", columns)

    def add_row(self, label: str, cells: Sequence[float | str], remark: str = "") -> None:
        texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
        aligned = (text.rjust(width) for text, width in zip(texts, self._widths, strict=True))
        print(" ".join([label.ljust(LABEL_WIDTH), *aligned, remark]).rstrip(), flush=True)

    @contextlib.contextmanager
    def attempt(self, label: str) -> Iterator[None]:
        """An error or a wrong result takes the place of the row, and the other rows go on."""
        try:
            yield
        except Exception as error:
            failed_rows.append(label)
            print(f"{label.ljust(LABEL_WIDTH)} FAILED: {type(error).__name__}: {error}", flush=True)
