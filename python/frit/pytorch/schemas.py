"""What an operator's schema and tags say: its arguments, what it writes, and its other forms."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._ops import HigherOrderOperator, OpOverload

from frit.pytorch.metadata import tensors_in

aten = torch.ops.aten


def is_among(node: fx.Node, operators: Collection[Any]) -> bool:
    """Each of `operators` is one overload, or a packet that stands for all of its overloads."""
    return node.target in operators or getattr(node.target, "overloadpacket", None) in operators


def is_random(operator: object) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(operator, "tags", ())


def may_mutate(node: fx.Node) -> bool:
    if isinstance(node.target, OpOverload):
        return bool(node.target._schema.is_mutable)
    return isinstance(node.target, HigherOrderOperator)


def parameters(operator: object) -> list[torch.Argument]:
    return operator._schema.arguments if isinstance(operator, OpOverload) else []


def named_arguments(
    operator: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of a call, by the names in the schema. Defaults are not filled in."""
    names = (parameter.name for parameter in parameters(operator))
    return {**dict(zip(names, args, strict=False)), **kwargs}


def argument(node: fx.Node, name: str) -> Any:
    """An argument of an ATen node, by the name in its schema."""
    for position, parameter in enumerate(parameters(node.target)):
        if parameter.name == name:
            if position < len(node.args):
                return node.args[position]
            return node.kwargs.get(name, parameter.default_value)
    raise KeyError(f"{node.target} has no argument {name}")


def element_kind(parameter: torch.Argument) -> str:
    """Such as "SymIntType", for a parameter of the type `SymInt[]?`."""
    declared: Any = parameter.real_type
    while contained := declared.containedTypes():
        declared = contained[0]
    return str(declared.kind())


def written_tensors(operator: OpOverload, arguments: Mapping[str, Any]) -> list[torch.Tensor]:
    if torch.Tag.inplace_view in operator.tags:
        return []
    return tensors_in([arguments.get(x.name) for x in parameters(operator) if x.is_write])


def returns_operand(operator: OpOverload) -> bool:
    """False for batch norm, which writes its running statistics but returns a new tensor."""
    return any(result.alias_info for result in operator._schema.returns)


def functional_overloads(name: str) -> Iterator[OpOverload]:
    """The overloads of `aten.name`, if that exists, which write to no argument."""
    packet = getattr(aten, name, None)
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    return (x for x in overloads if not x._schema.is_mutable)


@functools.cache
def functional_form(operator: OpOverload) -> OpOverload | None:
    """`add` for `add_` and for `add` with `out`: the overload with the same other parameters."""
    if not operator._schema.is_mutable:
        return operator
    if operator.namespace != "aten" or torch.Tag.inplace_view in operator.tags:
        return None

    def inputs(overload: OpOverload) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in parameters(overload) if not x.is_out]

    names = operator._opname.removesuffix("_"), f"{operator._opname}_functional"
    overloads = (x for name in names for x in functional_overloads(name))
    return next((x for x in overloads if inputs(x) == inputs(operator)), None)
