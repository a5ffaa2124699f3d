"""Reductions, scans, sorts and normalisations. Halves compute in float32, and stay halves."""

# mypy: disable-error-code="empty-body"

from collections.abc import Sequence

from frit.graph.dtypes import DataType
from frit.graph.primitives import Dims, Primitives, primitive
from frit.graph.values import Operand, Size, Tensor


class ReductionOperators(Primitives):
    """Reduced axes are dropped, or with `keepdim` stay with extent 1. By default all are."""

    @primitive
    def sum(
        self, arg: Tensor, dims: Dims = None, keepdim: bool = False, dtype: DataType | None = None
    ) -> Tensor:
        """Casts to `dtype` first; integers default to Int."""

    @primitive
    def prod(
        self, arg: Tensor, dims: Dims = None, keepdim: bool = False, dtype: DataType | None = None
    ) -> Tensor:
        """Casts to `dtype` first; integers default to Int."""

    @primitive
    def mean(
        self, arg: Tensor, dims: Dims = None, keepdim: bool = False, dtype: DataType | None = None
    ) -> Tensor:
        """Casts to `dtype` first; integers give Float."""

    @primitive
    def max(self, arg: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
        """The greatest value, or NaN if there is one."""

    @primitive
    def min(self, arg: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
        """The least value, or NaN if there is one."""

    @primitive
    def any(self, arg: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
        """Whether some element is not zero."""

    @primitive
    def all(self, arg: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
        """Whether no element is zero."""

    @primitive
    def argmax(self, arg: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
        """The row-major index of the first NaN, or else of the first greatest value."""

    @primitive
    def argmin(self, arg: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
        """The row-major index of the first NaN, or else of the first least value."""

    @primitive
    def var(
        self, arg: Tensor, dims: Dims = None, correction: float = 1, keepdim: bool = False
    ) -> Tensor:
        """The sum of squared deviations from the mean, over ``max(count - correction, 0)``."""

    @primitive
    def std(
        self, arg: Tensor, dims: Dims = None, correction: float = 1, keepdim: bool = False
    ) -> Tensor:
        """The square root of `var`, which is right even where `var` itself would overflow."""

    @primitive
    def var_mean(
        self, arg: Tensor, dims: Dims = None, correction: float = 1, keepdim: bool = False
    ) -> tuple[Tensor, Tensor]: ...

    @primitive
    def welford(self, arg: Tensor, dims: Dims = None) -> tuple[Tensor, Tensor, Tensor]:
        """The mean, the sum of squared deviations from it, and the count."""

    @primitive
    def cumsum(self, arg: Tensor, dim: int, init: Operand | None = None) -> Tensor: ...

    @primitive
    def cumprod(self, arg: Tensor, dim: int, init: Operand | None = None) -> Tensor: ...

    @primitive
    def cummin(self, arg: Tensor, dim: int, init: Operand | None = None) -> Tensor: ...

    @primitive
    def cummax(self, arg: Tensor, dim: int, init: Operand | None = None) -> Tensor: ...

    @primitive
    def _sort(self, arg: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]: ...

    def sort(
        self, arg: Tensor, dim: int = -1, descending: bool = False, stable: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The values, and where each came from. It is always stable, and NaN is the greatest."""
        return self._sort(arg, dim, descending)

    @primitive
    def _argsort(self, arg: Tensor, dim: int, descending: bool) -> Tensor: ...

    def argsort(
        self, arg: Tensor, dim: int = -1, descending: bool = False, stable: bool = False
    ) -> Tensor:
        """The second result of `sort`."""
        return self._argsort(arg, dim, descending)

    @primitive
    def _topk(self, arg: Tensor, k: Size, dim: int, largest: bool) -> tuple[Tensor, Tensor]: ...

    def topk(
        self, arg: Tensor, k: Size, dim: int = -1, largest: bool = True, sorted: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The first `k` elements of `sort`, descending if `largest`. They are always sorted."""
        return self._topk(arg, k, dim, largest)

    @primitive
    def softmax(self, arg: Tensor, dim: int, dtype: DataType | None = None) -> Tensor:
        """Casts to `dtype` first, if there is one."""

    @primitive
    def log_softmax(self, arg: Tensor, dim: int, dtype: DataType | None = None) -> Tensor:
        """Casts to `dtype` first, if there is one."""

    @primitive
    def center(
        self, arg: Tensor, dims: Dims = None, eps: Operand = 1e-5
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The parts of a norm: ``arg - mean``, the mean, and ``1 / sqrt(variance + eps)``.

        The statistics keep the reduced axes. All three are Float if `arg` is a half.
        """

    @primitive
    def layer_norm(
        self,
        arg: Tensor,
        normalized_shape: Sequence[Size],
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        eps: Operand = 1e-5,
    ) -> Tensor:
        """Normalises the last axes, whose extents are `normalized_shape`."""

    @primitive
    def layer_norm_forward(
        self,
        arg: Tensor,
        normalized_shape: Sequence[Size],
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        eps: Operand = 1e-5,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`layer_norm`, and for its gradient the mean and the inverse standard deviation."""

    @primitive
    def rms_norm(
        self,
        arg: Tensor,
        normalized_shape: Sequence[Size],
        weight: Tensor | None = None,
        eps: Operand | None = None,
    ) -> Tensor:
        """Divides the last axes by their root mean square. `eps` defaults to machine epsilon."""

    @primitive
    def rms_norm_forward(
        self,
        arg: Tensor,
        normalized_shape: Sequence[Size],
        weight: Tensor | None = None,
        eps: Operand | None = None,
    ) -> tuple[Tensor, Tensor]:
        """`rms_norm`, and for its gradient the inverse of the root mean square."""

    @primitive
    def batch_norm(
        self,
        arg: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        momentum: Operand,
        eps: Operand,
        training: bool,
        channels_last: bool = False,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The output, and the mean and inverse standard deviation that it used.

        Training updates the running statistics in place, so they must then be inputs.
        """

    @primitive
    def batch_norm_forward(
        self,
        arg: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        momentum: Operand,
        eps: Operand,
        training: bool,
        channels_last: bool = False,
    ) -> tuple[Tensor, ...]:
        """`batch_norm` with no update in place: any new running statistics follow its results."""
