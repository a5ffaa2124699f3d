"""The release of nvFuser whose API Frit has, for scripts that choose their calls by it."""

import operator
import re
from collections.abc import Callable
from typing import Any


def _numbers(version: object) -> tuple[int, ...] | None:
    found = re.match(r"\d+(\.\d+)*", str(version))
    return found and tuple(map(int, re.sub(r"(\.0+)+$", "", found[0]).split(".")))


def _by_numbers(compare: Callable[[Any, Any], bool]) -> Any:
    def method(self: object, other: object) -> Any:
        own, others = _numbers(self), _numbers(other)
        return NotImplemented if own is None or others is None else compare(own, others)

    return method


class Version(str):
    """A string that compares number by number, so that 0.2.36 comes after 0.2.4."""

    __eq__ = _by_numbers(operator.eq)
    __ne__ = _by_numbers(operator.ne)
    __lt__ = _by_numbers(operator.lt)
    __le__ = _by_numbers(operator.le)
    __gt__ = _by_numbers(operator.gt)
    __ge__ = _by_numbers(operator.ge)
    __hash__ = str.__hash__
    __repr__ = str.__str__


def version() -> Version:
    """The version of nvFuser's API. Frit's own version is `frit.__version__`."""
    return Version("0.2.36")
