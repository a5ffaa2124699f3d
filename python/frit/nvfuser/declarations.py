"""The forms of ``define_tensor``, each reduced to the first.

Frit reads every input's real strides, so what a declaration says of layout is only checked for
consistency: an input with other strides still gives the right answer.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from frit.graph.dtypes import DataType
from frit.support.arguments import integers, is_flag, is_integer, sequence
from frit.support.errors import BadTypeError, BadValueError, Error

_NAME = "define_tensor"

# The keywords that describe a layout. They only tell definitions apart, as in nvFuser.
Hints: TypeAlias = dict[str, object]
# A shape, a dtype and a layout.
Declaration: TypeAlias = tuple[list[int], DataType, Hints]


def declared_tensor(*args: Any, **kwargs: Any) -> Declaration:
    second = args[1] if len(args) > 1 else None
    has_strides = isinstance(second, list | tuple) and any(map(is_integer, second))
    by_strides = has_strides or not kwargs.keys().isdisjoint({"sizes", "strides", "static_sizes"})
    form: Callable[..., Declaration] = _by_strides if by_strides else _by_shape
    try:
        return form(*args, **kwargs)
    except Error:
        raise
    except TypeError:
        try:
            inspect.signature(form).bind(*args, **kwargs)
        except TypeError as error:
            raise BadTypeError(f"{_NAME}: {error}") from None
        raise


def layout_hints(sizes: Sequence[int], strides: Sequence[int]) -> Hints:
    return _hints(*compute_tensor_descriptor(sizes, [abs(stride) for stride in strides]))


def shape_for(sizes: Sequence[int], static_sizes: bool) -> list[int]:
    """The shape that declares tensors like one of `sizes`. An extent of 1 stays, to broadcast."""
    return [size if static_sizes or size == 1 else -1 for size in sizes]


def compute_contiguity(sizes: Sequence[int], strides: Sequence[int]) -> list[bool | None]:
    """For each axis, whether it steps over just the axes after it; None if it broadcasts."""
    flags: list[bool | None] = []
    span = 1
    for size, stride in reversed(_axes(sizes, strides, "compute_contiguity")):
        is_broadcast = size == 1 or stride == 0
        flags.append(None if is_broadcast else stride == span)
        span = span if is_broadcast else size * stride
    return flags[::-1]


def compute_tensor_descriptor(
    sizes: Sequence[int], strides: Sequence[int]
) -> tuple[list[bool | None], list[int]]:
    """The `contiguity`, which is in memory order, and the `stride_order` of that layout."""
    axes = range(len(_axes(sizes, strides, "compute_tensor_descriptor")))
    moving = iter(sorted((k for k in axes if strides[k] != 0), key=lambda k: -strides[k]))
    order = [k if strides[k] == 0 else next(moving) for k in axes]
    contiguity = compute_contiguity([sizes[k] for k in order], [strides[k] for k in order])
    return contiguity, [len(axes) - 1 - order.index(k) for k in axes]


def _layout(sizes: object, strides: object, operator: str) -> tuple[list[int], list[int]]:
    extents, steps = integers(sizes, operator, "sizes"), integers(strides, operator, "strides")
    if len(steps) != len(extents):
        raise BadValueError(f"{operator}: the strides {steps} do not fit the sizes {extents}")
    return extents, steps


def _axes(sizes: object, strides: object, operator: str) -> list[tuple[int, int]]:
    extents, steps = _layout(sizes, strides, operator)
    if any(step < 0 for step in steps):
        raise BadValueError(f"{operator}: the strides {steps} cannot be negative")
    return list(zip(extents, steps, strict=True))


def _by_shape(
    shape: object,
    contiguity: object = False,
    dtype: DataType = DataType.Float,
    is_cpu: bool = False,
    stride_order: object = (),
) -> Declaration:
    extents = integers(shape, _NAME, "shape")
    rank = len(extents)
    if is_flag(contiguity):
        flags = [None if extent == 1 else bool(contiguity) for extent in extents]
    else:
        given = list(sequence(contiguity, _NAME, "contiguity"))
        if not all(flag is None or is_flag(flag) for flag in given):
            raise BadTypeError(f"{_NAME}: the contiguity {given} must hold True, False or None")
        flags = [None if flag is None else bool(flag) for flag in given]
        if len(flags) != rank:
            raise BadValueError(f"{_NAME}: the contiguity {flags} does not fit the shape {extents}")
    order = integers(stride_order, _NAME, "stride_order")
    ranks = [k + rank if k < 0 else k for k in order]
    if order and sorted(ranks) != list(range(rank)):
        raise BadValueError(
            f"{_NAME}: the stride_order {order} is not a permutation of {rank} axes"
        )
    return extents, dtype, _hints(flags, ranks)


def _by_strides(
    sizes: object,
    strides: object,
    dtype: DataType = DataType.Float,
    static_sizes: bool = False,
    is_cpu: bool = False,
) -> Declaration:
    extents, steps = _layout(sizes, strides, _NAME)
    if any(extent < -1 for extent in extents):
        raise BadValueError(f"{_NAME}: the sizes {extents} have a negative extent")
    return shape_for(extents, static_sizes), dtype, layout_hints(extents, steps)


def _hints(contiguity: list[bool | None], stride_order: list[int]) -> Hints:
    """Leaves out the keywords that promise nothing, or only row-major order."""
    hints: Hints = {"contiguity": contiguity} if any(contiguity) else {}
    if stride_order != sorted(stride_order, reverse=True):
        hints["stride_order"] = stride_order
    return hints
