"""Reductions, scans and normalisations. Halves compute in float32, and stay halves."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from frit import _core
from frit._arguments import integer, integers, number
from frit._dtypes import DataType, to_core
from frit._errors import BadTypeError
from frit._recorder import Recorder
from frit._values import Operand, Size, Tensor

Dims: TypeAlias = int | Sequence[int] | None
"""Some axes; None stands for all of them."""

_NVFUSERS_REDUCTIONS = ("sum", "prod", "max", "min")


class _Reduce(Protocol):
    def __call__(
        self,
        arg: Tensor,
        dims: Dims | DataType = None,
        keepdim: bool = False,
        dtype: DataType | None = None,
        *,
        dim: Dims = None,
        axes: Dims = None,
    ) -> Tensor: ...


def _axes(x: _core.Tensor, operator: str, *spellings: object) -> list[int]:
    """The axes that the caller named, under whichever of the keywords."""
    given = [dims for dims in spellings if dims is not None]
    if len(given) > 1:
        raise BadTypeError(f"{operator}: the axes are given twice, as {given[0]} and {given[1]}")
    if not given:
        return list(range(x.rank))
    if isinstance(given[0], list | tuple | range):
        return integers(given[0], operator, "dims")
    return [integer(given[0], operator, "dim")]


def _reduction(name: str, summary: str, *, takes_dtype: bool = False) -> _Reduce:
    """A method with all the signatures that nvFuser gives `sum`."""
    reduce = getattr(_core, name)

    def method(
        self: Recorder,
        arg: Tensor,
        dims: Dims | DataType = None,
        keepdim: bool = False,
        dtype: DataType | None = None,
        *,
        dim: Dims = None,
        axes: Dims = None,
    ) -> Tensor:
        if isinstance(dims, DataType):
            dims, dtype = None, dims
        x = self._tensor(arg, name)
        arguments = x, _axes(x, name, dims, dim, axes), bool(keepdim)
        cast_to = None if dtype in (None, DataType.Null) else to_core(dtype, name)
        if cast_to is not None and not takes_dtype:
            raise BadTypeError(
                f"{name}: takes no dtype, but was given {dtype!r}; cast the argument"
            )
        result = reduce(*arguments, cast_to) if takes_dtype else reduce(*arguments)
        if result.rank == 0 and x.rank != 0 and name in _NVFUSERS_REDUCTIONS:
            self._full_reductions.add(result)
        return self._as_tensor(result)

    method.__name__ = name
    method.__qualname__ = f"Operators.{name}"
    method.__doc__ = f"{summary} Without `dims`, it reduces every axis."
    return method  # type: ignore[return-value]  # The protocol describes it once it is bound.


class ReductionOperators(Recorder):
    """Reduced axes are dropped, or with `keepdim` stay with extent 1."""

    sum = _reduction("sum", "Casts to `dtype` first; integers default to Int.", takes_dtype=True)
    prod = _reduction("prod", "Casts to `dtype` first; integers default to Int.", takes_dtype=True)
    mean = _reduction("mean", "Casts to `dtype` first; integers give Float.", takes_dtype=True)
    max = _reduction("max", "The greatest value, or NaN if there is one.")
    min = _reduction("min", "The least value, or NaN if there is one.")
    any = _reduction("any", "Whether some element is not zero.")
    all = _reduction("all", "Whether no element is zero.")
    argmax = _reduction("argmax", "The row-major index of the first NaN, or else greatest value.")
    argmin = _reduction("argmin", "The row-major index of the first NaN, or else least value.")

    def var(
        self, arg: Tensor, dims: Dims = None, correction: float = 1, keepdim: bool = False
    ) -> Tensor:
        """The sum of squared deviations from the mean, over ``max(count - correction, 0)``."""
        return self._as_tensor(_core.var(*self._statistic("var", arg, dims, correction, keepdim)))

    def std(
        self, arg: Tensor, dims: Dims = None, correction: float = 1, keepdim: bool = False
    ) -> Tensor:
        """The square root of `var`, which is right even where `var` itself would overflow."""
        return self._as_tensor(
            _core.stddev(*self._statistic("std", arg, dims, correction, keepdim))
        )

    def var_mean(
        self, arg: Tensor, dims: Dims = None, correction: float = 1, keepdim: bool = False
    ) -> tuple[Tensor, Tensor]:
        var, mean = _core.var_mean(*self._statistic("var_mean", arg, dims, correction, keepdim))
        return self._as_tensor(var), self._as_tensor(mean)

    def welford(self, arg: Tensor, dims: Dims = None) -> tuple[Tensor, Tensor, Tensor]:
        """The mean, the sum of squared deviations from it, and the count."""
        x = self._tensor(arg, "welford")
        mean, squares, count = map(self._as_tensor, _core.welford(x, _axes(x, "welford", dims)))
        return mean, squares, count

    def cumsum(self, arg: Tensor, dim: int, init: Operand | None = None) -> Tensor:
        return self._scan(_core.cumsum, arg, dim, init)

    def cumprod(self, arg: Tensor, dim: int, init: Operand | None = None) -> Tensor:
        return self._scan(_core.cumprod, arg, dim, init)

    def cummin(self, arg: Tensor, dim: int, init: Operand | None = None) -> Tensor:
        return self._scan(_core.cummin, arg, dim, init)

    def cummax(self, arg: Tensor, dim: int, init: Operand | None = None) -> Tensor:
        return self._scan(_core.cummax, arg, dim, init)

    def softmax(self, arg: Tensor, dim: int, dtype: DataType | None = None) -> Tensor:
        """Casts to `dtype` first, if there is one."""
        return self._along_rows(_core.softmax, arg, dim, dtype)

    def log_softmax(self, arg: Tensor, dim: int, dtype: DataType | None = None) -> Tensor:
        """Casts to `dtype` first, if there is one."""
        return self._along_rows(_core.log_softmax, arg, dim, dtype)

    def center(
        self, arg: Tensor, dims: Dims = None, eps: Operand = 1e-5
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The parts of a norm: ``arg - mean``, the mean, and ``1 / sqrt(variance + eps)``.

        The statistics keep the reduced axes. All three are Float if `arg` is a half.
        """
        x, epsilon = self._tensor(arg, "center"), self._operand(eps, "center", "eps")
        results = _core.center(x, _axes(x, "center", dims), epsilon)
        deviation, mean, inverse_std = map(self._as_tensor, results)
        return deviation, mean, inverse_std

    def layer_norm(
        self,
        arg: Tensor,
        normalized_shape: Sequence[Size],
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        eps: Operand = 1e-5,
    ) -> Tensor:
        """Normalises the last axes, whose extents are `normalized_shape`."""
        return self._as_tensor(
            _core.layer_norm(
                self._tensor(arg, "layer_norm"),
                self._operands(normalized_shape, "layer_norm", "normalized_shape"),
                self._optional_tensor(weight, "layer_norm", "weight"),
                self._optional_tensor(bias, "layer_norm", "bias"),
                self._operand(eps, "layer_norm", "eps"),
            )
        )

    def rms_norm(
        self,
        arg: Tensor,
        normalized_shape: Sequence[Size],
        weight: Tensor | None = None,
        eps: Operand | None = None,
    ) -> Tensor:
        """Divides the last axes by their root mean square. `eps` defaults to machine epsilon."""
        return self._as_tensor(
            _core.rms_norm(
                self._tensor(arg, "rms_norm"),
                self._operands(normalized_shape, "rms_norm", "normalized_shape"),
                self._optional_tensor(weight, "rms_norm", "weight"),
                None if eps is None else self._operand(eps, "rms_norm", "eps"),
            )
        )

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
        if training and (running_mean is not None or running_var is not None):
            self._admit_effect("batch_norm", "updates running statistics")
        results = _core.batch_norm(
            self._tensor(arg, "batch_norm"),
            self._optional_tensor(weight, "batch_norm", "weight"),
            self._optional_tensor(bias, "batch_norm", "bias"),
            self._optional_tensor(running_mean, "batch_norm", "running_mean"),
            self._optional_tensor(running_var, "batch_norm", "running_var"),
            self._operand(momentum, "batch_norm", "momentum"),
            self._operand(eps, "batch_norm", "eps"),
            bool(training),
            bool(channels_last),
        )
        output, mean, inverse_std = map(self._as_tensor, results)
        return output, mean, inverse_std

    def _statistic(
        self, operator: str, arg: Tensor, dims: Dims, correction: float, keepdim: bool
    ) -> tuple[_core.Tensor, list[int], float, bool]:
        x = self._tensor(arg, operator)
        lost = float(number(correction, operator, "correction"))
        return x, _axes(x, operator, dims), lost, bool(keepdim)

    def _scan(
        self,
        scan: Callable[[_core.Tensor, int, _core.Value | None], _core.Tensor],
        arg: Tensor,
        dim: int,
        init: Operand | None,
    ) -> Tensor:
        name = scan.__name__
        start = None if init is None else self._operand(init, name, "init")
        return self._as_tensor(scan(self._tensor(arg, name), integer(dim, name, "dim"), start))

    def _along_rows(
        self,
        normalize: Callable[[_core.Tensor, int], _core.Tensor],
        arg: Tensor,
        dim: int,
        dtype: DataType | None,
    ) -> Tensor:
        name = normalize.__name__
        x = self._tensor(arg, name)
        if dtype not in (None, DataType.Null):
            x = _core.cast(x, to_core(dtype, name))
        return self._as_tensor(normalize(x, integer(dim, name, "dim")))
