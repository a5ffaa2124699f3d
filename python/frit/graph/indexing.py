"""The operators that read or write at indices held in a tensor."""

# mypy: disable-error-code="empty-body"

from frit.graph.primitives import Primitives, primitive
from frit.graph.values import Operand, Tensor


class IndexingOperators(Primitives):
    """`index` comes before `dim`. An index out of range raises an error when the fusion runs.

    Only `take_along_axis` and `index_put_accumulate` count a negative index from the end.
    """

    @primitive
    def index_select(self, arg: Tensor, index: Tensor, dim: int) -> Tensor:
        """The slices along `dim` that `index`, of rank 0 or 1, names."""

    @primitive
    def gather(self, arg: Tensor, index: Tensor, dim: int) -> Tensor:
        """With `dim` 1, ``result[i, j] = arg[i, index[i, j]]``. `index` may have fewer rows."""

    @primitive
    def take_along_axis(self, arg: Tensor, index: Tensor, dim: int) -> Tensor:
        """Like `gather`, but the other axes broadcast."""

    @primitive
    def embedding(self, input: Tensor, weight: Tensor) -> Tensor:
        """A row of `weight` for each index in `input`."""

    @primitive
    def scatter(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """With `dim` 1, a copy in which ``[i, index[i, j]]`` is ``src[i, j]``. The last wins."""

    @primitive
    def scatter_add(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """Like `scatter`, but each element of `src` is added."""

    @primitive
    def scatter_mul(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """Like `scatter`, but each element of `src` is a factor."""

    @primitive
    def scatter_min(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """Like `scatter`, but the least element stays, or NaN if there is one."""

    @primitive
    def scatter_max(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """Like `scatter`, but the greatest element stays, or NaN if there is one."""

    @primitive
    def index_add(self, arg: Tensor, index: Tensor, source: Tensor, dim: int) -> Tensor:
        """A copy, with slice ``j`` of `source` along `dim` added to slice ``index[j]``."""

    @primitive
    def index_put_accumulate(self, acc: Tensor, index: Tensor, value: Tensor) -> Tensor:
        """`index_add` along axis 0, where `value` broadcasts."""
