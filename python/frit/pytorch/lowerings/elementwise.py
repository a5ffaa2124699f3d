"""Turns formulas into lowerings, by converting their operands as PyTorch would.

A formula takes the `GraphBuilder` and the operator's arguments. All its tensors have one dtype,
so Frit's own promotion rules, which differ from PyTorch's, never come into play.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch

from frit.graph.dtypes import DataType
from frit.graph.values import Scalar, Tensor
from frit.pytorch.builder import Builder, Value, converted
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import is_inexact, widened

Formula: TypeAlias = Callable[..., Any]
# A Frit tensor or scalar, or a Python number.
Operand: TypeAlias = Any


def lower_arithmetic(formulas: Mapping[Any, Formula], **details: Any) -> None:
    """Register formulas that compute in the result's dtype, or in float32 for a half."""
    for operator, formula in formulas.items():
        lowers(Kind.ARITHMETIC, operator, **details)(functools.partial(arithmetic, formula))


def lower_exact(
    formulas: Mapping[Any, Formula], dtype: torch.dtype | None = None, **details: Any
) -> None:
    """Register formulas whose operands are rounded to `dtype`, or else to their common dtype."""
    for operator, formula in formulas.items():
        lowers(Kind.EXACT, operator, **details)(functools.partial(_exact, formula, dtype))


def arithmetic(formula: Formula, b: Builder, *args: Any, **kwargs: Any) -> Value | list[Value]:
    dtype = b.result.dtype
    # Frit has no arithmetic on bool. In bytes, `+` and `*` come out as `or` and `and`.
    computed = torch.uint8 if dtype == torch.bool else widened(dtype)

    def convert(arg: Any) -> Any:
        if isinstance(arg, Value):
            return b.held_as(b.broadcastable(arg), computed)
        if dtype == torch.bool and isinstance(arg, (int, torch.SymInt, Scalar)):
            # As a byte, an `alpha` of -1 or 256 would wrap a true result to 0.
            return b.scalar(b.scalar(arg, dtype), computed)
        is_unsigned = type(arg) is int and dtype == torch.uint64
        if isinstance(arg, (torch.SymInt, Scalar)) or is_unsigned or _overflows(arg, computed):
            return b.scalar(arg, computed)
        return converted(arg, computed) if type(arg) is int else arg

    def finish(tensor: Tensor) -> Value:
        if dtype == torch.bool:
            return b.cast(Value(tensor, b.result.shape, computed), dtype)
        return Value.computed(tensor, b.result.shape, dtype)

    keywords = {name: convert(arg) for name, arg in kwargs.items()}
    results = formula(b.ops, *map(convert, args), **keywords)
    return [finish(x) for x in results] if isinstance(results, tuple) else finish(results)


def _overflows(arg: Any, dtype: torch.dtype) -> bool:
    """Whether it is a number that PyTorch turns into an infinity, and that Frit would refuse."""
    if not (isinstance(arg, (int, float, complex)) and is_inexact(dtype)):
        return False
    return any(torch.finfo(dtype).max < abs(part) < math.inf for part in (arg.real, arg.imag))


def _exact(formula: Formula, dtype: torch.dtype | None, b: Builder, *args: Any) -> Value:
    common = dtype or _common_dtype(args)
    operands = [
        b.rounded(b.cast(b.broadcastable(arg), common)).tensor
        if isinstance(arg, Value)
        else b.scalar(arg, common)
        for arg in args
    ]
    return Value(formula(b.ops, *operands), b.result.shape, b.result.dtype)


def _common_dtype(args: tuple[Any, ...]) -> torch.dtype:
    def stand_in(arg: Any) -> Any:
        if isinstance(arg, Value):
            return torch.empty([1] * arg.ndim, dtype=arg.dtype, device="meta")
        if isinstance(arg, Scalar):
            return {DataType.Bool: True, DataType.Int: 1}.get(arg.dtype(), 1.0)
        return 1 if isinstance(arg, torch.SymInt) or type(arg) is int else arg

    return torch.result_type(stand_in(args[0]), stand_in(args[-1]))
