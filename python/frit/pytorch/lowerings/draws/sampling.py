"""Random numbers. They follow `torch.manual_seed`, but are not the ones that eager draws."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from frit.graph.dtypes import DataType
from frit.graph.values import Scalar, Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.elementwise import Operand
from frit.pytorch.lowerings.registry import Kind, lowers, lowers_checked
from frit.pytorch.metadata import DATA_TYPES, tensors
from frit.pytorch.schemas import argument, aten

# A uniform float32 is a multiple of 2**-24, which is too coarse for an outcome rarer than this.
_RARE = 2.0**-8


def _has_own_generator(node: fx.Node) -> str | None:
    return None if node.kwargs.get("generator") is None else "it draws from a generator of its own"


def check_probabilities(b: Builder, x: Value, message: str) -> None:
    """Checks the rounded values, as eager does. NaN fails."""
    given = b.widen(b.rounded(x))
    b.ops.check((given >= 0) & (given <= 1), f"{b.node.target}: {message}")


def _extents(b: Builder) -> list[int | Scalar]:
    return [b.size(extent) for extent in b.result.shape]


def draw_dtype(p: Operand) -> DataType:
    """Of the uniform number that is compared with the probability `p`."""
    is_moderate = isinstance(p, (int, float)) and _RARE <= p <= 1 - _RARE
    return DataType.Float if is_moderate else DataType.Double


def _is_success(b: Builder, p: Operand) -> Operand:
    """A Bernoulli draw: never true for a probability of 0, and always for 1."""
    return b.ops.uniform(0.0, 1.0, _extents(b), dtype=draw_dtype(p)) < p


@lowers(Kind.RANDOM, aten.rand.default, aten.randn.default)
@lowers(Kind.RANDOM, aten.rand_like.default, aten.randn_like.default, unread=(0,))
def _draw(b: Builder, *_: Any, **_options: Any) -> Value:
    distribution = b.ops.normal if b.name.startswith("randn") else b.ops.uniform
    # Drawn in the result's own dtype, since rounding a wider uniform number could give 1.
    drawn = distribution(0.0, 1.0, _extents(b), dtype=DATA_TYPES[b.result.dtype])
    return Value(drawn, b.result.shape, b.result.dtype)


def _why_pytorch_draws(node: fx.Node) -> str | None:
    """For a bad probability, PyTorch raises the error."""
    is_valid = 0 <= argument(node, "p") <= 1
    return _has_own_generator(node) if is_valid else "its probability is not between 0 and 1"


@lowers(Kind.RANDOM, aten.bernoulli.p, unread=(0,), declines=_why_pytorch_draws)
def _bernoulli_of_number(b: Builder, _like: None, p: float, **_options: Any) -> Value:
    return b.computed(_is_success(b, p))


@lowers_checked(Kind.RANDOM, aten.bernoulli.default, declines=_has_own_generator)
@lowers_checked(Kind.RANDOM, aten.bernoulli.Tensor, unread=(0,), declines=_has_own_generator)
def _bernoulli_of_tensor(b: Builder, *args: Any, **_options: Any) -> Value:
    check_probabilities(b, args[-1], "all probabilities should be between 0 and 1")
    probabilities = b.held_as(b.broadcastable(args[-1]), torch.float64)
    return b.computed(_is_success(b, probabilities))


@lowers(Kind.ARITHMETIC, aten.native_dropout, declines=_why_pytorch_draws)
def _dropout(b: Builder, x: Value, p: float, train: bool | None) -> list[Value]:
    if train is False:
        return [x, b.full(x.shape, True, torch.bool)]
    is_kept = _is_success(b, 1.0 - p)
    scale = 0.0 if p == 1 else 1 / (1 - p)
    return b.all_computed(b.widen(x) * is_kept * scale, is_kept)


def _waiting_times(b: Builder, extents: Sequence[int | Scalar]) -> Tensor:
    """Exponential draws of rate 1, in float64. None is 0, so a ratio to one is finite."""
    uniform = b.ops.uniform(0.0, 1.0, extents, dtype=DataType.Double)
    return b.ops.clamp_min(-b.ops.log1p(-uniform), 2.0**-54)


def _why_pytorch_draws_exponentials(node: fx.Node) -> str | None:
    rate = argument(node, "lambd")
    is_valid = isinstance(rate, (int, float)) and 0 < rate < math.inf
    return _has_own_generator(node) if is_valid else "its rate is not a positive constant"


@lowers(
    Kind.RANDOM, aten.exponential.default, unread=(0,), declines=_why_pytorch_draws_exponentials
)
def _exponential(b: Builder, _like: None, lambd: float = 1, **_options: Any) -> Value:
    """As on a GPU in eager, no draw is rounded to 0."""
    limits = torch.finfo(b.result.dtype)
    times = _waiting_times(b, _extents(b)) / lambd
    return b.rounded(b.computed(b.ops.clamp_min(times, limits.smallest_normal * limits.eps)))


def _why_pytorch_samples(node: fx.Node) -> str | None:
    count, weights = argument(node, "num_samples"), tensors(node.all_input_nodes[0])[0]
    if isinstance(count, fx.Node) or (count > 1 and argument(node, "replacement")):
        return "Frit draws a constant number of samples, and none twice"
    if not 0 < count <= weights.shape[-1]:
        return "it has too few categories"
    return _has_own_generator(node)


@lowers_checked(Kind.RANDOM, aten.multinomial.default, declines=_why_pytorch_samples)
def _multinomial(b: Builder, x: Value, num_samples: int, *_: Any, **_options: Any) -> Value:
    """Each category waits for a time whose rate is its weight, and the first ones win."""
    ops, weights = b.ops, b.widen(b.rounded(x))
    ops.check(
        (weights >= 0) & (weights < math.inf),
        "probability tensor contains either `inf`, `nan` or element < 0",
    )
    ops.check(
        ops.max(weights, -1) > 0, "invalid multinomial distribution (sum of probabilities <= 0)"
    )
    speeds = ops.cast(weights, DataType.Double) / _waiting_times(b, weights.shape())
    winners = ops.argmax(speeds, -1, True) if num_samples == 1 else ops.topk(speeds, num_samples)[1]
    return Value(winners, b.result.shape, torch.int64)
