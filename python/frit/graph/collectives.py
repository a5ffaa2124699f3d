"""The operators that join the ranks of a job."""

# mypy: disable-error-code="empty-body"

from frit.graph.primitives import Combiner, Groups, Primitives, factory, primitive
from frit.graph.values import Scalar, Tensor


class CollectiveOperators(Primitives):
    """Every rank must have the same ones, in the same order, with the same dtypes and shapes.

    Each runs once, in order, even if no output needs it. The number of ranks must divide an axis
    that is split, and each rank gets one of its equal *blocks*.

    `groups`, such as ``[[0, 1], [2, 3]]``, divides the ranks into lists that each run the
    collective by themselves. A rank's place in its list then decides its block.
    """

    @factory
    def rank(self) -> Scalar:
        """This process's rank, which may be part of a size."""

    @primitive
    def all_reduce(self, x: Tensor, op: Combiner = "sum", groups: Groups = ()) -> Tensor:
        """Every rank's `x`, combined element by element."""

    @primitive
    def reduce_scatter(
        self, x: Tensor, dim: int = 0, op: Combiner = "sum", groups: Groups = ()
    ) -> Tensor:
        """This rank's block, along `dim`, of what `all_reduce` gives."""

    @primitive
    def all_gather(self, x: Tensor, dim: int = 0, groups: Groups = ()) -> Tensor:
        """Every rank's `x`, end to end along `dim`."""

    @primitive
    def all_to_all(
        self, x: Tensor, split_dim: int = 0, concat_dim: int = 0, groups: Groups = ()
    ) -> Tensor:
        """This rank's block along `split_dim` of every rank's `x`, joined along `concat_dim`."""
