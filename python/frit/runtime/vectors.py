"""Inputs that are passed as one list, and are as many scalars to the extension."""

from collections.abc import Sequence
from typing import NamedTuple

from frit.support.errors import BadValueError


class DeclaredVector(NamedTuple):
    position: int
    """That of its first scalar, among the flattened inputs."""
    length: int


def check_lengths(
    vectors: Sequence[DeclaredVector], inputs: Sequence[object], operator: str
) -> None:
    """A list may stand for any run of single scalars, but for a vector only as a whole."""
    position = 0
    for place, item in enumerate(inputs):
        if not isinstance(item, list | tuple):
            position += 1
            continue
        if (position, len(item)) not in vectors:
            for first, length in vectors:
                if first < position + max(len(item), 1) and position < first + length:
                    raise BadValueError(
                        f"{operator}: input {place} is {item}, which does not line up with a "
                        f"define_vector({length}); pass one list of {length} for that vector"
                    )
        position += len(item)
