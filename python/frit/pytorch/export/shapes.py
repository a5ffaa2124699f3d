"""Checks, in each call, what tracing assumed about the sizes of the inputs.

Under `torch.compile`, Dynamo's guards do that, and another call is traced anew.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.functions import FloorDiv

from frit.graph.builder import GraphBuilder
from frit.graph.values import Scalar
from frit.pytorch.metadata import example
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


def restore_guards(exported: ExportedProgram) -> None:
    """`torch.export.load` keeps them only as source code. Running that on the traced inputs
    records them again."""
    if not exported._guards_code:
        return
    module: Any = exported.module()
    if not hasattr(module, "_guards_fn"):
        raise Unsupported("export: the program's guards cannot be read; export its module instead")
    module._guards_fn(*map(example, module.graph.find_nodes(op="placeholder")))


def hidden_sizes(inputs: Iterable[Any], shapes: ShapeEnv) -> list[torch.SymInt]:
    """The symbols that are no input's size, such as `n` where only `2 * n` is an extent."""
    sizes = [x.shape if isinstance(x, torch.Tensor) else [x] for x in inputs]
    exprs = set(map(expression, itertools.chain(*sizes)))
    hidden = sorted({symbol for x in exprs for symbol in x.free_symbols} - exprs, key=str)
    hints = shapes.backed_var_to_val
    return [cast(torch.SymInt, shapes.create_symintnode(x, hint=int(hints[x]))) for x in hidden]


class ShapeChecks:
    def __init__(self, ops: GraphBuilder, symbols: Symbols, shapes: ShapeEnv) -> None:
        self._ops, self._symbols, self._shapes = ops, symbols, shapes
        # Each size of an input: what the user would call it, as it was traced, and in a call.
        self._sizes: list[tuple[sympy.Expr, sympy.Expr, Scalar]] = []
        # The same for each symbol.
        self._names: dict[sympy.Expr, sympy.Expr] = {}
        self._known: dict[sympy.Expr, Scalar] = {}

    @property
    def example(self) -> Mapping[sympy.Expr, int]:
        return {symbol: int(x) for symbol, x in self._shapes.backed_var_to_val.items()}

    def add_size(self, name: str, traced: Size, actual: Scalar) -> None:
        self._sizes.append((sympy.Symbol(name), expression(traced), actual))

    def add_hidden_size(self, symbol: sympy.Expr) -> Scalar:
        """Solves for it. A check then finds any remainder."""
        for name, traced, actual in self._sizes:
            offset, multiple = traced.as_coeff_Add()
            factor, root = multiple.as_coeff_Mul()
            if root == symbol:
                value: Scalar = (actual - int(offset)) // int(factor)
                self._sizes.append((FloorDiv(name - offset, factor), symbol, value))
                return value
        raise Unsupported(f"export: no size of an input is a multiple of {symbol} plus a constant")

    def possibly_small(self) -> list[sympy.Expr]:
        """The symbols that the checks let be 0 or 1."""
        ranges = self._shapes.var_to_range
        return [x for x in self._known if x in ranges and ranges[x].lower <= 2]

    def exclude(self, values: Mapping[sympy.Expr, int]) -> None:
        self._check(sympy.Or(*(sympy.Ne(x, n, evaluate=False) for x, n in values.items())))

    def add_checks(self) -> None:
        """Call it after lowering, which may add guards."""
        shapes, known = self._shapes, self._known
        conditions: list[Any] = []
        for name, traced, actual in self._sizes:
            own = traced if traced.is_Symbol and traced not in known else sympy.Dummy(integer=True)
            known[own], self._names[own] = actual, name
            conditions += _bounds(own, shapes) if own is traced else [sympy.Eq(own, traced)]
        conditions += [shapes.replace(guard.expr) for guard in shapes.guards]
        for asserted in shapes.deferred_runtime_asserts.values():
            conditions += [shapes.replace(x.expr) for x in asserted]

        for condition in dict.fromkeys(x for x in conditions if not _always_holds(x)):
            self._check(condition)

    def _check(self, condition: Any) -> None:
        text = _describe(condition, self._names)[:_LONGEST_CONDITION]
        holds = self._truth(condition, self._known, text)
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
    """Tracing takes each size to be at least 2, so `small_extents` decides on 0 and 1."""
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
    if isinstance(condition, sympy.Or):
        return " or ".join(_describe(part, names) for part in condition.args)
    return str(condition.xreplace(names))
