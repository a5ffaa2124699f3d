"""The operators that join the ranks of a job."""

from frit import _core
from frit._arguments import integer
from frit._errors import BadValueError
from frit._recorder import Recorder
from frit._values import Scalar, Tensor


def _combine(op: object, operator: str) -> _core.Combine:
    known = _core.Combine.__members__
    if not isinstance(op, str) or op not in known:
        raise BadValueError(f"{operator}: op is {op!r}; use one of {', '.join(map(repr, known))}")
    return known[op]


class CollectiveOperators(Recorder):
    """Every rank must have the same ones, in the same order, with the same dtypes and shapes.

    Each runs once, in its turn, even if no output needs it. The ranks must divide an axis that is
    split, and each has one of its equal *blocks*. An `op` is "sum", "prod", "max" or "min".
    """

    def rank(self) -> Scalar:
        """This process's rank, which may be part of a size."""
        return self._as_scalar(_core.rank(self._fusion))

    def all_reduce(self, x: Tensor, op: str = "sum") -> Tensor:
        """Every rank's `x`, combined element by element."""
        tensor = self._shared(x, "all_reduce")
        return self._as_tensor(_core.all_reduce(tensor, _combine(op, "all_reduce")))

    def reduce_scatter(self, x: Tensor, dim: int = 0, op: str = "sum") -> Tensor:
        """This rank's block, along `dim`, of what `all_reduce` gives."""
        name = "reduce_scatter"
        tensor, axis = self._shared(x, name), integer(dim, name, "dim")
        return self._as_tensor(_core.reduce_scatter(tensor, axis, _combine(op, name)))

    def all_gather(self, x: Tensor, dim: int = 0) -> Tensor:
        """Every rank's `x`, end to end along `dim`."""
        tensor = self._shared(x, "all_gather")
        return self._as_tensor(_core.all_gather(tensor, integer(dim, "all_gather", "dim")))

    def all_to_all(self, x: Tensor, split_dim: int = 0, concat_dim: int = 0) -> Tensor:
        """This rank's block along `split_dim` of every rank's `x`, joined along `concat_dim`."""
        split = integer(split_dim, "all_to_all", "split_dim")
        concat = integer(concat_dim, "all_to_all", "concat_dim")
        return self._as_tensor(_core.all_to_all(self._shared(x, "all_to_all"), split, concat))

    def _shared(self, x: Tensor, operator: str) -> _core.Tensor:
        self._admit_effect(operator, "makes other ranks wait")
        return self._tensor(x, operator, "x")
