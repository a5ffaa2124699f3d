"""The table of lowerings, which the other modules of this package fill."""

import enum
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import fx
from torch._ops import OpOverload

from frit.pytorch.schemas import argument

Rule = TypeVar("Rule", bound=Callable[..., Any])


class Kind(enum.Enum):
    # Free in PyTorch: a view, or memory that is left uninitialised.
    VIEW = enum.auto()
    # Reads no tensor, so each region that wants it makes its own.
    FACTORY = enum.auto()
    # Copies or selects elements.
    MOVEMENT = enum.auto()
    # Computes on halves in float32, and leaves the result unrounded.
    ARITHMETIC = enum.auto()
    # Reads its operands as rounded to their dtypes: a comparison, or an operator on bits.
    EXACT = enum.auto()
    # Draws random numbers. Unlike a factory it is made once, since a second draw would differ.
    RANDOM = enum.auto()
    # Overwrites an input of the graph with its new value.
    UPDATE = enum.auto()


@dataclass(frozen=True)
class Lowering:
    kind: Kind
    # Takes a `Builder` and the operator's arguments, and returns a `Value` or a list of them.
    rule: Callable[..., Any]
    # Positions of the tensors that give only a shape or a dtype. The rule gets None for them.
    unread: tuple[int, ...] = ()
    # Gives the reason, if the rule cannot take a node's arguments.
    declines: Callable[[fx.Node], str | None] = lambda _: None
    # Whether a node may raise an error for some elements, such as an index that is out of range.
    # It then runs even if nothing reads its result.
    may_raise: Callable[[fx.Node], bool] = lambda _: False


_LOWERINGS: dict[Any, Lowering] = {}


def lowers(kind: Kind, *operators: Any, **details: Any) -> Callable[[Rule], Rule]:
    """Register a rule for single overloads, or for all the overloads of an operator."""

    def register(rule: Rule) -> Rule:
        _LOWERINGS.update(dict.fromkeys(operators, Lowering(kind, rule, **details)))
        return rule

    return register


# For an operator that checks its operands' elements, such as indices or probabilities.
lowers_checked = functools.partial(lowers, may_raise=lambda _: True)


def find_lowering(node: fx.Node) -> Lowering | None:
    return lowering_of(node.target)


def lowering_of(operator: object) -> Lowering | None:
    if not isinstance(operator, OpOverload):
        return None
    # A rule for all the overloads is not for those that write to an `out` argument.
    if operator._schema.is_mutable:
        return _LOWERINGS.get(operator)
    return _LOWERINGS.get(operator) or _LOWERINGS.get(operator.overloadpacket)


def may_raise(node: fx.Node) -> bool:
    lowering = find_lowering(node)
    return lowering is not None and lowering.may_raise(node)


def needs_constant(name: str) -> Callable[[fx.Node], str | None]:
    """Declines a node if the argument, or an entry of it, is symbolic."""

    def declines(node: fx.Node) -> str | None:
        symbolic: list[fx.Node] = []
        fx.map_arg(argument(node, name), symbolic.append)
        return f"its {name} varies from call to call" if symbolic else None

    return declines
