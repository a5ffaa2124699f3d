"""`cdist`, between each row of `x` and each row of `y`."""

from torch import fx

from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.matmul import why_pytorch_multiplies
from frit.pytorch.lowerings.reductions import vector_norm
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.metadata import example
from frit.pytorch.schemas import argument, aten
from frit.pytorch.sizes import hint


@lowers(Kind.EXACT, aten._euclidean_dist.default, declines=why_pytorch_multiplies)
def _by_product(b: Builder, x: Value, y: Value) -> Value:
    """As in eager, the square is ``|x|^2 - 2 x.y + |y|^2``, which cancels for near points."""
    ops, left, right = b.ops, b.widen(b.rounded(x)), b.widen(b.rounded(y))
    products = ops.matmul(left, ops.transpose(right, -1, -2))
    norms = ops.sum(left * left, -1, True) + ops.unsqueeze(ops.sum(right * right, -1), -2)
    return b.rounded(b.computed(ops.sqrt(ops.clamp_min(norms - 2 * products, 0))))


def _declines(node: fx.Node) -> str | None:
    if hint(example(node.all_input_nodes[0]).shape[-1]) == 0:
        return "its points have no coordinates"
    return "its p varies from call to call" if isinstance(argument(node, "p"), fx.Node) else None


@lowers(Kind.EXACT, aten._cdist_forward.default, declines=_declines)
def _by_differences(b: Builder, x: Value, y: Value, p: float, _mode: int | None) -> Value:
    shape = [*b.result.shape, x.shape[-1]]
    left = b.expand(b.unsqueeze(b.rounded(x), x.ndim - 1), shape)
    right = b.expand(b.unsqueeze(b.rounded(y), y.ndim - 2), shape)
    differences = Value.computed(b.widen(left) - b.widen(right), shape, x.dtype)
    return b.rounded(vector_norm(b, differences, p, -1))
