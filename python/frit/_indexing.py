"""The operators that read or write at indices held in a tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from frit import _core
from frit._arguments import integer
from frit._recorder import Recorder
from frit._values import Operand, Tensor

if TYPE_CHECKING:
    from frit._operators import Operators


class IndexingOperators(Recorder):
    """As in nvFuser, `index` comes before `dim`. An index out of range raises when the fusion runs.

    Only `take_along_axis` and `index_put_accumulate` count a negative index from the end.
    """

    def index_select(self, arg: Tensor, index: Tensor, dim: int) -> Tensor:
        """The slices along `dim` that `index`, of rank 0 or 1, names."""
        return self._read(_core.index_select, arg, index, dim)

    def gather(self, arg: Tensor, index: Tensor, dim: int) -> Tensor:
        """With `dim` 1, ``result[i, j] = arg[i, index[i, j]]``. `index` may have fewer rows."""
        return self._read(_core.gather, arg, index, dim)

    def take_along_axis(self, arg: Tensor, index: Tensor, dim: int) -> Tensor:
        """Like `gather`, but the other axes broadcast."""
        return self._read(_core.take_along_axis, arg, index, dim)

    def embedding_fwd(
        self,
        input: Tensor,
        weight: Tensor,
        padding_idx: Operand | None = None,
        max_norm: Operand | None = None,
        norm_type: Operand | None = None,
        scale_grad_by_freq: Operand | None = None,
        sparse: Operand | None = None,
    ) -> Tensor:
        """A row of `weight` for each index, scaled down to `max_norm` if it is longer.

        `weight` itself never changes. The other options concern only gradients.
        """
        indices = self._tensor(input, "embedding", "input")
        # Before the gather, which would stay an effect of a call that failed later.
        for role, given in ("max_norm", max_norm), ("norm_type", norm_type):
            if max_norm is not None and given is not None:
                self._operand(given, "embedding", role)
        rows = self._as_tensor(
            _core.embedding(indices, self._tensor(weight, "embedding", "weight"))
        )
        if max_norm is None:
            return rows
        ops = cast("Operators", self)
        power = 2 if norm_type is None else norm_type
        norm = ops.sum(abs(rows) ** power, -1, keepdim=True) ** ops.reciprocal(power)
        if norm_type is not None:
            norm = ops.where(ops.isposinf(power), ops.max(abs(rows), -1, keepdim=True), norm)
        # The small term is PyTorch's.
        scale = ops.where(norm > max_norm, max_norm / (norm + 1e-7), 1)
        return ops.cast(rows * scale, rows.dtype())

    embedding = embedding_fwd

    def scatter(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """With `dim` 1, a copy in which ``[i, index[i, j]]`` is ``src[i, j]``. The last wins."""
        return self._write(_core.scatter, arg, index, self._operand(src, "scatter", "src"), dim)

    def scatter_add(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """Like `scatter`, but each element of `src` is added."""
        updates = self._operand(src, "scatter_add", "src")
        return self._write(_core.scatter_add, arg, index, updates, dim)

    def scatter_mul(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """Like `scatter`, but each element of `src` is a factor."""
        updates = self._operand(src, "scatter_mul", "src")
        return self._write(_core.scatter_mul, arg, index, updates, dim)

    def scatter_min(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """Like `scatter`, but the least element stays, or NaN if there is one."""
        updates = self._operand(src, "scatter_min", "src")
        return self._write(_core.scatter_min, arg, index, updates, dim)

    def scatter_max(self, arg: Tensor, index: Tensor, src: Operand, dim: int) -> Tensor:
        """Like `scatter`, but the greatest element stays, or NaN if there is one."""
        updates = self._operand(src, "scatter_max", "src")
        return self._write(_core.scatter_max, arg, index, updates, dim)

    def index_add(self, arg: Tensor, index: Tensor, source: Tensor, dim: int) -> Tensor:
        """A copy, with slice ``j`` of `source` along `dim` added to slice ``index[j]``."""
        updates = self._tensor(source, "index_add", "source")
        return self._write(_core.index_add, arg, index, updates, dim)

    def index_put_accumulate(self, acc: Tensor, index: Tensor, value: Tensor) -> Tensor:
        """`index_add` along axis 0, where `value` broadcasts."""
        name = "index_put_accumulate"
        base, rows = self._tensor(acc, name, "acc"), self._tensor(index, name, "index")
        return self._as_tensor(
            _core.index_put_accumulate(base, rows, self._tensor(value, name, "value"))
        )

    def _read(
        self, read: Callable[..., _core.Tensor], arg: Tensor, index: Tensor, dim: int
    ) -> Tensor:
        name = read.__name__
        x, indices = self._tensor(arg, name), self._tensor(index, name, "index")
        return self._as_tensor(read(x, indices, integer(dim, name, "dim")))

    def _write(
        self,
        write: Callable[..., _core.Tensor],
        arg: Tensor,
        index: Tensor,
        updates: _core.Value,
        dim: int,
    ) -> Tensor:
        name = write.__name__
        x, indices = self._tensor(arg, name), self._tensor(index, name, "index")
        return self._as_tensor(write(x, indices, updates, integer(dim, name, "dim")))
