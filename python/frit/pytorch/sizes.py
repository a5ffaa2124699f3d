"""PyTorch's symbolic integers, and how to compute them from a graph's inputs."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import sympy
import torch
from torch import fx
from torch.utils._sympy import functions

Size: TypeAlias = int | torch.SymInt
Shape: TypeAlias = Sequence[Size]

_POWERS = (sympy.Pow, functions.PowByNatural)
_REMAINDERS = (sympy.Mod, functions.Mod, functions.PythonMod)
_MINIMA = (sympy.Min, functions.Min)
_MAXIMA = (sympy.Max, functions.Max)
# These give another result if an operand has wrapped.
NOT_MODULAR = (functions.FloorDiv, *_REMAINDERS, *_MINIMA, *_MAXIMA)
_OPERATIONS = (sympy.Add, sympy.Mul, *NOT_MODULAR)


def expression(size: Size) -> sympy.Expr:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


def constant(size: Size) -> int | None:
    """The value of a size that is the same in every call."""
    return int(value) if (value := expression(size)).is_Integer else None


def static_shape(shape: Shape) -> list[int]:
    """With -1 for each extent that may vary."""
    return [-1 if (known := constant(extent)) is None else known for extent in shape]


def last_offset(shape: Shape, strides: Shape) -> Any:
    """How many elements lie between the first of a strided view and its last."""
    return sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))


def hint(size: Size) -> int:
    """The value in the call that was traced. Unlike a comparison, this adds no guard."""
    return cast(int, size.node.hint) if isinstance(size, torch.types.py_sym_types) else size


def has_hint(number: object) -> bool:
    """False for a number that depends on data."""
    return not isinstance(number, torch.types.py_sym_types) or bool(number.node.has_hint())


class Symbols:
    """The input that holds each symbol of a graph."""

    def __init__(self, graph: fx.Graph) -> None:
        # An integer input with None, or a tensor input with one of its axes.
        self.sources: dict[sympy.Expr, tuple[fx.Node, int | None]] = {}
        self._computable: dict[sympy.Expr, bool] = {}
        self.extents: set[sympy.Expr] = set()
        for node in graph.find_nodes(op="placeholder"):
            value = node.meta.get("val")
            if isinstance(value, torch.SymInt):
                self._add(value, node, None)
            elif isinstance(value, torch.Tensor):
                self.extents.update(map(expression, value.shape))
                for axis, extent in enumerate(value.shape):
                    self._add(extent, node, axis)

    def _add(self, size: Size, node: fx.Node, axis: int | None) -> None:
        # A size that depends on data has no hint to show whether it broadcasts.
        if isinstance(size, torch.SymInt) and size.node.has_hint() and expression(size).is_Symbol:
            self.sources.setdefault(expression(size), (node, axis))

    def can_compute(self, size: Size) -> bool:
        """Whether `evaluate` can work `size` out from the graph's inputs."""
        return isinstance(size, int) or self.can_compute_expression(expression(size))

    def can_compute_expression(self, expr: sympy.Expr) -> bool:
        if expr.is_Integer or expr in self.sources:
            return True
        if expr not in self._computable:
            is_power = isinstance(expr, _POWERS) and expr.args[1].is_Integer and expr.args[1] > 0
            is_known = is_power or isinstance(expr, _OPERATIONS)
            self._computable[expr] = is_known and all(map(self.can_compute_expression, expr.args))
        return self._computable[expr]


def evaluate(
    expr: sympy.Expr,
    look_up: Callable[[sympy.Expr], Any],
    minimum: Callable[[Any, Any], Any],
    maximum: Callable[[Any, Any], Any],
) -> Any:
    """Compute `expr` with Python's operators, on whatever stands in for its symbols.

    `look_up` is offered each subexpression, largest first, and returns its value or None.
    """
    if expr.is_Integer:
        return int(expr)
    if (known := look_up(expr)) is not None:
        return known
    operands = [evaluate(arg, look_up, minimum, maximum) for arg in expr.args]
    if isinstance(expr, sympy.Add):
        return sum(operands[1:], start=operands[0])
    if isinstance(expr, sympy.Mul):
        return math.prod(operands[1:], start=operands[0])
    if isinstance(expr, _POWERS):
        base, exponent = operands
        return math.prod([base] * (exponent - 1), start=base)
    if isinstance(expr, _MINIMA + _MAXIMA):
        return functools.reduce(minimum if isinstance(expr, _MINIMA) else maximum, operands)
    dividend, divisor = operands
    quotient = dividend // divisor
    return dividend - quotient * divisor if isinstance(expr, _REMAINDERS) else quotient
