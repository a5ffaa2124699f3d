"""Sorts. All are stable, so among equal elements `topk` takes the first."""

from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import Size


@lowers(Kind.EXACT, aten.sort.default, aten.sort.stable)
def _sort(
    b: Builder, x: Value, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> list[Value]:
    return _as_results(b, b.ops.sort(b.rounded(x).tensor, dim, descending))


@lowers(Kind.EXACT, aten.topk.default)
def _topk(
    b: Builder, x: Value, k: Size, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Value]:
    # A tensor with no axis keeps its one element, even for a k of 0.
    count = b.size(k, of=x, axis=x.axis(dim)) if x.ndim else 1
    return _as_results(b, b.ops.topk(b.rounded(x).tensor, count, dim, largest))


def _as_results(b: Builder, tensors: tuple[Tensor, Tensor]) -> list[Value]:
    return [Value(x, like.shape, like.dtype) for x, like in zip(tensors, b.results, strict=True)]
