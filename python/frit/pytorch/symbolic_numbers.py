"""Keeps symbolic Python numbers to the values for which a compiled graph is right.

A kernel's integers wrap at 64 bits, and Python's do not. And eager refuses a number that a dtype
cannot hold, which tracing sees only for the call that it traces. Guards send any other call back
to Dynamo.
"""

from collections.abc import Iterator

import sympy
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv, StrictMinMaxConstraint

from frit.pytorch.metadata import example, is_backward, is_inexact, tensors
from frit.pytorch.schemas import argument, aten, element_kind, parameters
from frit.pytorch.sizes import NOT_MODULAR, Symbols, expression, has_hint

# An extent times this is still far below 2**63.
_MODEST_FACTOR = 1 << 14


def why_numbers_may_not_fit(node: fx.Node, symbols: Symbols) -> str | None:
    for number in map(example, node.all_input_nodes):
        if isinstance(number, torch.SymInt):
            parts = (x for x in _exact_parts(expression(number)) if not _is_modest(x, symbols))
            fits = (bound for x in parts for bound in (x >= -(1 << 63), x < 1 << 63))
            if not all(_guard(number, bound) for bound in fits):
                return "arithmetic on a Python integer may pass 64 bits"
    for number in () if is_backward(node) else _symbolic_scalars(node):
        value = number.node.expr
        exceeds = (value > x if x > 0 else value < x for x in _limits(node, number))
        if not has_hint(number) or None in [_guard(number, x) for x in exceeds]:
            return "eager may refuse one of its numbers in a later call"
    return None


def _exact_parts(whole: sympy.Expr) -> list[sympy.Expr]:
    """The subexpressions that must not wrap: the result, and what is divided or compared."""
    operands = (x for part in whole.atoms(*NOT_MODULAR) for x in part.args)
    return sorted({whole, *operands, *whole.atoms(sympy.Integer)}, key=str)


def _is_modest(expr: sympy.Expr, symbols: Symbols) -> bool:
    """Whether it is made of small multiples of extents, which need no guard."""
    if isinstance(expr, (sympy.Add, *NOT_MODULAR)):
        return all(_is_modest(arg, symbols) for arg in expr.args)
    factor, rest = expr.as_coeff_Mul()
    return bool(abs(factor) < _MODEST_FACTOR and (rest == 1 or rest in symbols.extents))


def _symbolic_scalars(node: fx.Node) -> Iterator[torch.SymInt | torch.SymFloat]:
    """A number in the place of a tensor, as in `x + n`, is never refused."""
    for parameter in parameters(node.target):
        if element_kind(parameter) == "NumberType":
            given = argument(node, parameter.name)
            number = example(given) if isinstance(given, fx.Node) else None
            if isinstance(number, (torch.SymInt, torch.SymFloat)):
                yield number


def _limits(node: fx.Node, number: torch.SymInt | torch.SymFloat) -> list[float]:
    """The last values that eager may accept, in each direction."""
    limits: set[float] = set()
    for dtype in {x.dtype for operand in (node, *node.all_input_nodes) for x in tensors(operand)}:
        if dtype == torch.bool:
            continue
        if is_inexact(dtype):
            limits |= {torch.finfo(dtype).min, torch.finfo(dtype).max}
        else:
            # An exponent must not be negative. An unsigned dtype takes what it can negate.
            least, greatest = torch.iinfo(dtype).min, torch.iinfo(dtype).max
            limits |= {least or -greatest, greatest}
            limits |= {0} if least == 0 or node.target is aten.pow.Tensor_Scalar else set()
    reach = (1 << 63) - 1 if isinstance(number, torch.SymInt) else torch.finfo(torch.float64).max
    return sorted(limit for limit in limits if abs(limit) < reach)


def _guard(number: torch.SymInt | torch.SymFloat, condition: sympy.Basic) -> bool | None:
    """None if the caller has promised a range with `mark_dynamic`, which no guard may narrow."""
    shape_env = number.node.shape_env
    assert shape_env is not None
    if (known := shape_env._maybe_evaluate_static(condition)) is not None:
        return bool(known)
    if len(condition.free_symbols) == 1 and condition.free_symbols <= _promised(shape_env):
        return None
    return bool(shape_env.evaluate_expr(condition))


def _promised(shape_env: ShapeEnv) -> set[sympy.Expr]:
    return {
        expression(tracked.fake.size(axis))
        for tracked in shape_env.tracked_fakes or ()
        for axis, bounds in enumerate(getattr(tracked.symbolic_context, "constraint_sizes", ()))
        if isinstance(bounds, StrictMinMaxConstraint)
    }
