"""The forms of ``define_tensor``, each reduced to a shape and a dtype.

Frit reads every input's real strides, so what a declaration says of layout is only checked for
sense: an input with other strides still gives the right answer.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from frit._arguments import integers, sequence
from frit._dtypes import DataType
from frit._errors import BadTypeError, BadValueError

_NAME = "define_tensor"


def declared_tensor(*args: Any, **kwargs: Any) -> tuple[list[int], DataType]:
    second = args[1] if len(args) > 1 else None
    has_strides = isinstance(second, list | tuple) and any(type(item) is int for item in second)
    by_strides = has_strides or not kwargs.keys().isdisjoint({"sizes", "strides", "static_sizes"})
    form: Callable[..., tuple[list[int], DataType]] = _by_strides if by_strides else _by_shape
    try:
        inspect.signature(form).bind(*args, **kwargs)
    except TypeError as error:
        raise BadTypeError(f"{_NAME}: {error}") from None
    return form(*args, **kwargs)


def shape_for(sizes: Sequence[int], static_sizes: bool) -> list[int]:
    """The shape that declares tensors like one of `sizes`. An extent of 1 stays, to broadcast."""
    return [size if static_sizes or size == 1 else -1 for size in sizes]


def _by_shape(
    shape: object,
    contiguity: object = False,
    dtype: DataType = DataType.Float,
    is_cpu: bool = False,
    stride_order: object = (),
) -> tuple[list[int], DataType]:
    extents = integers(shape, _NAME, "shape")
    rank = len(extents)
    if not isinstance(contiguity, bool):
        flags = list(sequence(contiguity, _NAME, "contiguity"))
        if not all(flag is None or isinstance(flag, bool) for flag in flags):
            raise BadTypeError(f"{_NAME}: the contiguity {flags} must hold True, False or None")
        if len(flags) != rank:
            raise BadValueError(f"{_NAME}: the contiguity {flags} does not fit the shape {extents}")
    order = integers(stride_order, _NAME, "stride_order")
    if order and sorted(k + rank if k < 0 else k for k in order) != list(range(rank)):
        raise BadValueError(
            f"{_NAME}: the stride_order {order} is not a permutation of {rank} axes"
        )
    return extents, dtype


def _by_strides(
    sizes: object,
    strides: object,
    dtype: DataType = DataType.Float,
    static_sizes: bool = False,
    is_cpu: bool = False,
) -> tuple[list[int], DataType]:
    extents, steps = integers(sizes, _NAME, "sizes"), integers(strides, _NAME, "strides")
    if len(steps) != len(extents):
        raise BadValueError(f"{_NAME}: the strides {steps} do not fit the sizes {extents}")
    if any(extent < -1 for extent in extents):
        raise BadValueError(f"{_NAME}: the sizes {extents} have a negative extent")
    return shape_for(extents, static_sizes), dtype
