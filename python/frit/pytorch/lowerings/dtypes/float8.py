"""Scaled products of 8-bit floats."""

from typing import Any

from torch import fx

from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.matmul import why_pytorch_multiplies
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import DATA_TYPES, example
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import constant


def _why_pytorch_scales(node: fx.Node, scales: list[list[fx.Node]]) -> str | None:
    for axis, own in enumerate(scales):
        shape = example(own[0]).shape
        is_line = len(shape) < 2 or (len(shape) == 2 and constant(shape[1 - axis]) == 1)
        if len(own) > 1 or not is_line:
            return "Frit takes one scale for a matrix, or one for each row or column"
    return why_pytorch_multiplies(node)


def _declines(node: fx.Node) -> str | None:
    if argument(node, "scale_result") is not None:
        return "Frit does not scale the result"
    return _why_pytorch_scales(node, [[argument(node, x)] for x in ("scale_a", "scale_b")])


def _declines_lists(node: fx.Node) -> str | None:
    if argument(node, "contraction_dim"):
        return "Frit contracts only the inner axes"
    return _why_pytorch_scales(node, [argument(node, x) for x in ("scale_a", "scale_b")])


@lowers(Kind.EXACT, aten._scaled_mm.default, declines=_declines)
def _scaled_mm(
    b: Builder,
    x: Value,
    y: Value,
    scale_a: Value,
    scale_b: Value,
    bias: Value | None = None,
    *_: Any,
    **_options: Any,
) -> Value:
    left, right, row_scale, column_scale = (b.rounded(v).tensor for v in (x, y, scale_a, scale_b))
    offset, dtype = None if bias is None else b.rounded(bias).tensor, b.result.dtype
    product = b.ops._scaled_mm(left, right, row_scale, column_scale, offset, DATA_TYPES[dtype])
    return Value(product, b.result.shape, dtype)


@lowers(Kind.EXACT, aten._scaled_mm_v2.default, declines=_declines_lists)
def _scaled_mm_with_recipes(b: Builder, x: Value, y: Value, *rest: Any, **_options: Any) -> Value:
    """Each operand's scales come with a recipe and a swizzle, which their shapes imply here."""
    (scale_a,), _, _, (scale_b,), _, _, bias = rest[:7]
    return _scaled_mm(b, x, y, scale_a, scale_b, bias)
