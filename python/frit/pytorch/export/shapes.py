"""Checks, in each call, what tracing assumed about the sizes of the inputs.

Under `torch.compile`, Dynamo's guards do that, and another call is traced anew.
"""

import functools
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from frit.graph.builder import GraphBuilder
from frit.graph.values import Scalar
from frit.pytorch.sizes import Size, Symbols, evaluate, expression
from frit.support.errors import Unsupported

_LOGIC = {
    sympy.Eq: operator.eq,
    sympy.Ne: operator.ne,
    sympy.Lt: operator.lt,
    sympy.Le: operator.le,
    sympy.Gt: operator.gt,
    sympy.Ge: operator.ge,
    sympy.And: operator.and_,
    sympy.Or: operator.or_,
}
_LONGEST_CONDITION = 800


class ShapeChecks:
    def __init__(self, ops: GraphBuilder, symbols: Symbols) -> None:
        self._ops = ops
        self._symbols = symbols
        # Each size of an input: what the user would call it, as it was traced, and in a call.
        self._sizes: list[tuple[str, sympy.Expr, Scalar]] = []

    def add_size(self, name: str, traced: Size, actual: Scalar) -> None:
        self._sizes.append((name, expression(traced), actual))

    def add_checks(self, shapes: ShapeEnv) -> None:
        """Call it last, since lowering may add guards."""
        known: dict[sympy.Expr, Scalar] = {}
        names: dict[sympy.Expr, sympy.Expr] = {}
        conditions: list[Any] = []
        for name, traced, actual in self._sizes:
            own = traced if traced.is_Symbol and traced not in known else sympy.Dummy(integer=True)
            known[own], names[own] = actual, sympy.Symbol(name)
            conditions += _bounds(own, shapes) if own is traced else [sympy.Eq(own, traced)]
        conditions += [shapes.replace(guard.expr) for guard in shapes.guards]
        for asserted in shapes.deferred_runtime_asserts.values():
            conditions += [shapes.replace(x.expr) for x in asserted]

        for condition in dict.fromkeys(x for x in conditions if not _always_holds(x)):
            text = _describe(condition, names)[:_LONGEST_CONDITION]
            holds = self._truth(condition, known, text)
            self._ops.check(holds, f"the model was exported for inputs with {text}")

    def _truth(self, condition: Any, known: Mapping[sympy.Expr, Scalar], text: str) -> Any:
        if isinstance(condition, sympy.Not):
            return self._ops.logical_not(self._truth(condition.args[0], known, text))
        if type(condition) in _LOGIC:
            parts = [self._truth(part, known, text) for part in condition.args]
            return functools.reduce(_LOGIC[type(condition)], parts)
        if condition not in known and not self._symbols.can_compute_expression(condition):
            raise Unsupported(
                f"export: tracing assumed {text}, which Frit cannot check; make those sizes static"
            )
        return evaluate(condition, known.get, self._ops.minimum, self._ops.maximum)


def _bounds(symbol: sympy.Expr, shapes: ShapeEnv) -> Iterator[Any]:
    """Tracing takes each size to be at least 2, but as in `torch.export`, 0 and 1 are let in."""
    limits = shapes.var_to_range[symbol]
    if limits.lower.is_Integer and limits.lower > 2:
        yield sympy.Ge(symbol, limits.lower, evaluate=False)
    if limits.upper.is_Integer and limits.upper < torch.iinfo(torch.int64).max - 1:
        yield sympy.Le(symbol, limits.upper, evaluate=False)


def _always_holds(condition: Any) -> bool:
    """Sizes have 64 bits, so any of them compares with a larger number as 0 does."""
    if (
        isinstance(condition, sympy.Rel)
        and condition.rhs.is_Integer
        and abs(condition.rhs) >= 2**63
    ):
        condition = condition.func(0, condition.rhs)
    return condition is sympy.true


def _describe(condition: Any, names: Mapping[sympy.Expr, sympy.Expr]) -> str:
    if isinstance(condition, sympy.Rel):
        left, right = (side.xreplace(names) for side in condition.args)
        return f"{left} {condition.rel_op} {right}"
    return str(condition.xreplace(names))
