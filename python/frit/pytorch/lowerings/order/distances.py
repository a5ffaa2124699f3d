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
    """As in eager, the square is one product, ``[-2x, |x|^2, 1] . [y, 1, |y|^2]``.

    It cancels for near points.
    """
    ops, left, right = b.ops, b.widen(b.rounded(x)), b.widen(b.rounded(y))
    left_norms, right_norms = (ops.sum(points * points, -1, True) for points in (left, right))
    rows = ops.pad(ops.cat([left * -2, left_norms], -1), [0, 1], 1)
    columns = ops.cat([ops.pad(right, [0, 1], 1), right_norms], -1)
    squares = ops.matmul(rows, ops.transpose(columns, -1, -2))
    return b.rounded(b.computed(ops.sqrt(ops.clamp_min(squares, 0))))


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
