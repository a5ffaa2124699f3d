"""Sorts. All are stable, so among equal elements `topk` takes the first."""

from torch import fx

from frit.graph.values import Tensor
from frit.pytorch.builder import Builder, Value
from frit.pytorch.devices import is_for_gpu
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import tensors
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import Size, hint

# A GPU sorts so many elements in shared memory. Frit's merges of longer runs are not tuned.
_MOST_SORTED_ON_GPU = 1024


def _why_pytorch_sorts(node: fx.Node) -> str | None:
    values = tensors(node)[0]
    count = hint(values.shape[argument(node, "dim")]) if values.ndim else 1
    if is_for_gpu(node) and count > _MOST_SORTED_ON_GPU:
        return "PyTorch's sort of long rows is tuned for each GPU"
    return None


@lowers(Kind.EXACT, aten.sort.default, aten.sort.stable, declines=_why_pytorch_sorts)
def _sort(
    b: Builder, x: Value, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> list[Value]:
    return _as_results(b, b.ops.sort(b.rounded(x).tensor, dim, descending))


@lowers(Kind.EXACT, aten.topk.default, declines=_why_pytorch_sorts)
def _topk(
    b: Builder, x: Value, k: Size, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Value]:
    # A tensor with no axis keeps its one element, even for a k of 0.
    count = b.size(k, of=x, axis=x.axis(dim)) if x.ndim else 1
    return _as_results(b, b.ops.topk(b.rounded(x).tensor, count, dim, largest))


def _as_results(b: Builder, tensors: tuple[Tensor, Tensor]) -> list[Value]:
    return [Value(x, like.shape, like.dtype) for x, like in zip(tensors, b.results, strict=True)]
