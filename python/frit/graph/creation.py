"""The operators that make a tensor from scalars: constants, ranges and random numbers."""

# mypy: disable-error-code="empty-body"

from collections.abc import Sequence

from frit.graph.dtypes import DataType
from frit.graph.primitives import Primitives, factory, primitive
from frit.graph.values import Operand, Size, Tensor


class CreationOperators(Primitives):
    """Each call draws new random numbers, unless `rng_seed` and `rng_offset` both decide them."""

    @factory
    def full(self, shape: Sequence[Size], fill_value: Operand, dtype: DataType) -> Tensor: ...

    @factory
    def iota(
        self,
        length: Size,
        start: Operand | None = 0,
        step: Operand | None = 1,
        dtype: DataType = DataType.Int,
    ) -> Tensor:
        """``start + i * step`` for each ``i < length``."""

    @factory
    def uniform(
        self,
        minval: Operand,
        maxval: Operand,
        shape: Sequence[Size],
        *,
        rng_seed: Size | Tensor | None = None,
        rng_offset: Size | Tensor | None = None,
        dtype: DataType = DataType.Float,
    ) -> Tensor:
        """From `minval` up to, but not including, `maxval`."""

    @factory
    def normal(
        self,
        mean: Operand,
        std: Operand,
        shape: Sequence[Size],
        *,
        rng_seed: Size | Tensor | None = None,
        rng_offset: Size | Tensor | None = None,
        dtype: DataType = DataType.Float,
    ) -> Tensor: ...

    @primitive
    def rand_like(
        self,
        arg: Tensor,
        rng_seed: Size | Tensor | None = None,
        rng_offset: Size | Tensor | None = None,
    ) -> Tensor:
        """Uniform in [0, 1), with the shape and dtype of `arg`."""

    @primitive
    def randn_like(
        self,
        arg: Tensor,
        rng_seed: Size | Tensor | None = None,
        rng_offset: Size | Tensor | None = None,
    ) -> Tensor:
        """Standard normal, with the shape and dtype of `arg`."""
