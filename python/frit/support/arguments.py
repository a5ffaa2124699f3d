"""Checks on the types of plain arguments, so that an error names the operator and the argument."""

import operator as builtin_operators
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from frit.support.errors import BadIndexError, BadTypeError

_Item = TypeVar("_Item")

_INT64 = range(-(2**63), 2**63)


def type_name(kind: type) -> str:
    """The name with its package, since "must be a Tensor, not Tensor" would explain nothing."""
    package = kind.__module__.partition(".")[0]
    return kind.__name__ if package == "builtins" else f"{package}.{kind.__name__}"


def wrong_type(operator: str, role: str, wanted: str, given: object) -> BadTypeError:
    is_short = given is None or isinstance(given, bool | int | float | str)
    shown = repr(given) if is_short else type_name(type(given))
    return BadTypeError(f"{operator}: {role} must be {wanted}, not {shown}")


def is_integer(given: object) -> bool:
    """Whether it is a Python or NumPy integer. A bool is not."""
    return isinstance(given, int | np.integer) and not isinstance(given, bool)


def is_beyond_int64(given: Any) -> bool:
    """Whether it is an integer that only a uint64 holds."""
    return is_integer(given) and 2**63 <= int(given) < 2**64


def is_flag(given: object) -> bool:
    return isinstance(given, bool | np.bool_)


def integer(given: Any, operator: str, role: str) -> int:
    try:
        value = builtin_operators.index(given)
    except TypeError:
        raise wrong_type(operator, role, "an integer", given) from None
    if value not in _INT64:
        raise BadTypeError(f"{operator}: {role} is {value}, which does not fit int64")
    return value


def sequence(given: object, operator: str, role: str) -> Sequence[object]:
    if not isinstance(given, list | tuple | range):
        raise wrong_type(operator, role, "a list or a tuple", given)
    return given


def integers(given: object, operator: str, role: str) -> list[int]:
    items = sequence(given, operator, role)
    return [integer(item, operator, f"{role}[{index}]") for index, item in enumerate(items)]


def item_at(items: Sequence[_Item], index: int, operator: str) -> _Item:
    if not -len(items) <= integer(index, operator, "the index") < len(items):
        raise BadIndexError(f"{operator}: index {index} is out of range for {len(items)} elements")
    return items[index]


def real(
    given: object, operator: str, role: str, wanted: str = "a real number"
) -> bool | int | float:
    """`given`, which may be a NumPy scalar, as exactly one of Python's three real types."""
    if type(given) is float:
        return given
    if is_flag(given):
        return bool(given)
    if isinstance(given, int | np.integer):
        return integer(given, operator, role)
    if isinstance(given, float | np.floating):
        return float(given)
    # Those of ml_dtypes, such as bfloat16.
    if isinstance(given, np.generic) and "float" in given.dtype.name:
        return float(given.item())
    raise wrong_type(operator, role, wanted, given)


def number(given: object, operator: str, role: str, wanted: str = "a number") -> complex:
    """The same, but it may be complex too."""
    if isinstance(given, complex | np.complexfloating):
        return complex(given)
    return real(given, operator, role, wanted)
