"""Decomposes the `_foreach` operators, with which optimisers work on lists of tensors.

Each makes a pass over every tensor. Once decomposed, all the steps for one parameter fuse.
"""

from collections.abc import Callable
from typing import Any

import torch

from frit.pytorch.metadata import tensors_in, why_unreadable
from frit.pytorch.schemas import aten, functional_overloads

_NAMESAKES = """
    add sub mul div lerp clamp_min clamp_max max copy
    abs neg sign ceil floor trunc round frac reciprocal sqrt rsqrt erf erfc lgamma sigmoid
    exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh
"""


def _power(base: Any, exponent: Any) -> torch.Tensor:
    """On the CPU, eager lays the powers of a number out in row-major order."""
    power: torch.Tensor = aten.pow(base, exponent)
    return power.contiguous() if power.is_cpu and not torch.is_tensor(base) else power


# The single-tensor form of each. The clamps, unlike `maximum` and `minimum`, also take a number.
_SINGULAR: dict[str, Callable[..., torch.Tensor]] = {
    **{name: getattr(aten, name) for name in _NAMESAKES.split()},
    "pow": _power,
    "maximum": aten.clamp_min,
    "minimum": aten.clamp_max,
    "norm": lambda x, order=2, dtype=None: aten.linalg_vector_norm(x, order, dtype=dtype),
    "zero": aten.zeros_like,
    "addcmul": lambda x, y, z, value=1: aten.addcmul(x, y, z, value=value),
    "addcdiv": lambda x, y, z, value=1: aten.addcdiv(x, y, z, value=value),
}

# These take their factors as the elements of one tensor.
_LEFT_WHOLE = (aten._foreach_addcmul.Tensor, aten._foreach_addcdiv.Tensor)


def _one_by_one(singular: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        if any(why_unreadable(x) for x in tensors_in(args)):
            return NotImplemented
        count = next(len(arg) for arg in args if isinstance(arg, list))
        lists = [arg if isinstance(arg, list) else [arg] * count for arg in args]
        return [singular(*operands, **kwargs) for operands in zip(*lists, strict=True)]

    return decompose


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    overload: _one_by_one(singular)
    for name, singular in _SINGULAR.items()
    for overload in functional_overloads(f"_foreach_{name}")
    if overload not in _LEFT_WHOLE
}
