"""Softmax, its logarithm, and their gradients."""

from typing import Any

import torch

from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.schemas import aten


@lowers(Kind.ARITHMETIC, aten._softmax, aten._log_softmax)
def _softmax(b: Builder, x: Value, dim: int, _half_to_float: bool) -> Value:
    return b.computed(getattr(b.ops, b.name.removeprefix("_"))(b.widen(x), dim))


@lowers(Kind.ARITHMETIC, aten._safe_softmax)
def _safe_softmax(b: Builder, x: Value, dim: int, dtype: torch.dtype | None = None) -> Value:
    """A row that is wholly masked by -inf gives zeros, and not NaN."""
    logits = b.widen(b.cast(x, dtype or x.dtype))
    is_masked = b.ops.isneginf(b.ops.max(logits, dim, keepdim=True))
    return b.computed(b.ops.where(is_masked, 0.0, b.ops.softmax(logits, dim)))


@lowers(Kind.ARITHMETIC, aten._softmax_backward_data)
def _softmax_backward(b: Builder, grad: Value, y: Value, dim: int, *_: Any) -> Value:
    upstream, p = b.widen(grad), b.widen(y)
    return b.computed(p * (upstream - b.ops.sum(upstream * p, dim, keepdim=True)))


@lowers(Kind.ARITHMETIC, aten._log_softmax_backward_data)
def _log_softmax_backward(b: Builder, grad: Value, y: Value, dim: int, *_: Any) -> Value:
    upstream = b.widen(grad)
    return b.computed(upstream - b.ops.exp(b.widen(y)) * b.ops.sum(upstream, dim, keepdim=True))
