"""The release of nvFuser whose API Frit has, for scripts that choose their calls by it."""

import functools
import re


def _numbers(version: object) -> tuple[int, ...] | None:
    found = re.match(r"\d+(\.\d+)*", str(version))
    return found and tuple(map(int, re.sub(r"(\.0+)+$", "", found[0]).split(".")))


@functools.total_ordering
class Version:
    """Compares with strings number by number, so that 0.2.36 comes after 0.2.4."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return _numbers(self) == _numbers(other)

    def __lt__(self, other: object) -> bool:
        own, others = _numbers(self), _numbers(other)
        return NotImplemented if own is None or others is None else own < others


def version() -> Version:
    """nvFuser's. Frit's own is `frit.__version__`."""
    return Version("0.2.36")
