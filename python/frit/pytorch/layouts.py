"""Corrects the operators to which tracing gives other strides than eager PyTorch does.

Every output takes its strides from tracing. These decompositions surround the operator with copies,
so that its result and all that follows from it are laid out as in eager. A region moves no data for
such a copy.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._prims_common import suggest_memory_format

from frit.pytorch.metadata import is_dense, stride_order, why_unreadable
from frit.pytorch.sizes import Shape, hint

aten = torch.ops.aten


def _is_traced_right(x: torch.Tensor) -> bool:
    """What stays in PyTorch gets eager's strides anyway."""
    return why_unreadable(x) is not None or x.is_contiguous()


def _roll(x: torch.Tensor, shifts: Shape, dims: Sequence[int] = ()) -> Any:
    if not dims or _is_traced_right(x):
        return NotImplemented
    rolled = aten.roll(x.contiguous(), shifts, dims)
    return rolled if x.is_cuda else rolled.contiguous(memory_format=suggest_memory_format(x))


def _log_sigmoid(x: torch.Tensor) -> Any:
    is_right = x.is_cuda or _is_traced_right(x)
    return NotImplemented if is_right else aten.log_sigmoid_forward(x.contiguous())


def _power_of_number(base: float, x: torch.Tensor) -> Any:
    return NotImplemented if _is_traced_right(x) else aten.pow(base, x.contiguous())


def _nll_loss_of_images(x: torch.Tensor, target: torch.Tensor, *args: Any) -> Any:
    if _is_traced_right(target):
        return NotImplemented
    return aten.nll_loss2d_forward(x, target.contiguous(), *args)


def _membership(operator: Any) -> Callable[..., Any]:
    def of_contiguous(x: torch.Tensor, members: Any, **options: Any) -> Any:
        is_right = _is_traced_right(x)
        return NotImplemented if is_right else operator(x.contiguous(), members, **options)

    return of_contiguous


def _quantifier(operator: Any) -> Callable[..., Any]:
    def over_no_axis(x: torch.Tensor, dim: Sequence[int] | None = None, *_: Any) -> Any:
        is_right = dim is None or len(dim) > 0 or _is_traced_right(x)
        return NotImplemented if is_right else operator(x.contiguous(), dim)

    return over_no_axis


def _batch_norm(operator: Any) -> Callable[..., Any]:
    def in_a_named_layout(x: torch.Tensor, *args: Any) -> Any:
        layout = suggest_memory_format(x)
        if _is_traced_right(x) or x.is_contiguous(memory_format=layout):
            return NotImplemented
        return operator(x.contiguous(memory_format=layout), *args)

    return in_a_named_layout


def _is_permuted(x: Any) -> bool:
    if not isinstance(x, torch.Tensor) or _is_traced_right(x):
        return False
    steps = [hint(step) for n, step in zip(x.shape, x.stride(), strict=True) if hint(n) != 1]
    return any(outer < inner for outer, inner in itertools.pairwise(filter(None, steps)))


def _binary(operator: Any) -> Callable[..., Any]:
    """Eager lays these out as it does a product, which is traced for that and never computed."""

    def like_a_product(x: torch.Tensor, y: Any, **options: Any) -> Any:
        if not (_is_permuted(x) or _is_permuted(y)):
            return NotImplemented
        tensors = [t for t in (x, y) if isinstance(t, torch.Tensor)]
        if any(map(why_unreadable, tensors)):
            return NotImplemented
        plain = (t.contiguous() if isinstance(t, torch.Tensor) else t for t in (x, y))
        result = operator(*plain, **options)
        return aten.copy(aten.empty_like(aten.mul(x, y), dtype=result.dtype), result)

    return like_a_product


def _index_fill(x: torch.Tensor, dim: int, *args: Any) -> Any:
    """Eager fills a clone. With views and no copy, an update of a part can stay one."""
    if not _is_permuted(x) or is_dense(x):
        return NotImplemented
    places = [x.ndim - 1 - depth for depth in stride_order(aten.empty_like(x))]
    in_order = x.permute([places.index(place) for place in range(x.ndim)])
    return aten.index_fill(in_order, places[dim], *args).permute(places)


_BINARY = (
    aten.copysign.Scalar,
    aten.copysign.Tensor,
    aten.div.Scalar_mode,
    aten.div.Tensor_mode,
    aten.floor_divide.default,
    aten.heaviside.default,
    aten.logaddexp.default,
    aten.logaddexp2.default,
    aten.logical_and.default,
    aten.logical_or.default,
    aten.logical_xor.default,
    aten.special_xlog1py.default,
    aten.xlogy.Tensor,
)
_BATCH_NORMS = (
    aten._native_batch_norm_legit.no_stats,
    aten._native_batch_norm_legit_functional.default,
    aten._native_batch_norm_legit_no_training.default,
)

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.roll.default: _roll,
    aten.log_sigmoid_forward.default: _log_sigmoid,
    aten.index_fill.int_Scalar: _index_fill,
    aten.index_fill.int_Tensor: _index_fill,
    aten.pow.Scalar: _power_of_number,
    aten.nll_loss2d_forward.default: _nll_loss_of_images,
    aten.isin.Tensor_Tensor: _membership(aten.isin.Tensor_Tensor),
    **{operator: _quantifier(operator) for operator in (aten.any.dims, aten.all.dims)},
    **{operator: _binary(operator) for operator in _BINARY},
    **{operator: _batch_norm(operator) for operator in _BATCH_NORMS},
}
