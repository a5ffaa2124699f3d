"""Decides where a region rounds its halves.

A chain of arithmetic stays in float32, but only through values that nobody else can see. Once one
reader needs a tensor rounded, all its readers get that value:

    total = weight + step        returned, and so rounded
    lost = step - (total - weight)    sees the rounded total, or it would always be 0
"""

import contextlib
import enum
from collections.abc import Iterable

from torch import fx
from torch.fx.traceback import annotate

from frit.pytorch.aliases import operands
from frit.pytorch.lowerings import Kind
from frit.pytorch.metadata import tensors
from frit.pytorch.partition import Region
from frit.pytorch.placement import kind_of
from frit.pytorch.schemas import aten, is_among

_IS_ROUNDED = "frit_is_rounded"

# Like movement, these can give an element of their operand, to which the result must stay equal.
_SELECTIONS = (
    *(aten.abs, aten.neg, aten.relu, aten.clamp, aten.clamp_min, aten.clamp_max),
    *(aten.amax, aten.amin, aten.aminmax, aten.max, aten.min, aten.maximum, aten.minimum),
)


class Rounding(enum.Enum):
    # Only arithmetic reads the result.
    NEVER = enum.auto()
    # It has one reader, which rounds it or passes that on.
    BY_READER = enum.auto()
    AT_ONCE = enum.auto()


def require_rounding(nodes: Iterable[fx.Node]) -> None:
    for node in nodes:
        node.meta["custom"] = {**node.meta.get("custom", {}), _IS_ROUNDED: True}


def requiring_rounding() -> contextlib.AbstractContextManager[None]:
    """Applies `require_rounding` to the nodes that are traced in the block."""
    return annotate({_IS_ROUNDED: True})


def roundings(region: Region) -> dict[fx.Node, Rounding]:
    """How each node of the body is rounded, in order."""
    required = {node for node in region.body if _IS_ROUNDED in node.meta.get("custom", ())}
    seen_rounded = {*required, *region.outputs}
    for node in reversed(region.body):
        if _rounds_operands(node) or (node in seen_rounded and _passes_elements_on(node)):
            seen_rounded.update(operands(node))

    def rounding(node: fx.Node) -> Rounding:
        if node not in seen_rounded:
            return Rounding.NEVER
        return Rounding.AT_ONCE if node in required or len(node.users) > 1 else Rounding.BY_READER

    return {node: rounding(node) for node in region.body}


def _rounds_operands(node: fx.Node) -> bool:
    kind = kind_of(node)
    if kind in (Kind.VIEW, Kind.MOVEMENT) or node.kwargs.get("dtype"):
        given = {x.dtype for operand in operands(node) for x in tensors(operand)}
        is_cast = any(x.is_floating_point and x != tensors(node)[0].dtype for x in given)
        # Several results of one operator need not have one dtype.
        return is_cast and all(len(tensors(operand)) <= 1 for operand in operands(node))
    return kind in (Kind.EXACT, Kind.UPDATE)


def _passes_elements_on(node: fx.Node) -> bool:
    return is_among(node, _SELECTIONS) or kind_of(node) in (Kind.VIEW, Kind.MOVEMENT)
