"""Sliding windows: unfolding, convolution and pooling."""

# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Literal

from frit.graph.primitives import PerAxis, Primitives, Window, primitive
from frit.graph.values import Size, Tensor
from frit.support.errors import BadValueError


class WindowOperators(Primitives):
    """PyTorch's operators of the same names, each for any number of spatial axes."""

    @primitive
    def unfold(
        self, input: Tensor, dimension: int, size: Size, step: int, dilation: int = 1
    ) -> Tensor:
        """A view, as ``Tensor.unfold``: `dimension` counts the windows, and a new last axis runs
        through each."""

    def conv(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: PerAxis = 1,
        padding: PerAxis | Literal["valid", "same"] = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
    ) -> Tensor:
        """`input` is ``[n, c, ...]`` or ``[c, ...]``, and `weight` is ``[f, c / groups, ...]``."""
        if isinstance(padding, str | None) and padding not in ("valid", "same"):
            raise BadValueError(f"conv: padding is {padding!r}; use numbers, 'valid' or 'same'")
        widths = {"valid": 0, "same": None}[padding] if isinstance(padding, str) else padding
        return self._conv(input, weight, bias, stride, widths, dilation, groups)

    @primitive
    def _conv(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        stride: PerAxis,
        padding: PerAxis | None,
        dilation: PerAxis,
        groups: int,
    ) -> Tensor: ...

    @primitive
    def conv_transpose(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        output_padding: Size | Sequence[Size] = 0,
        groups: int = 1,
        dilation: PerAxis = 1,
    ) -> Tensor:
        """The gradient of the input of `conv`. `weight` is ``[c, f / groups, ...]``."""

    def max_pool(
        self,
        input: Tensor,
        kernel_size: Window,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Pools as many last axes as `kernel_size` has entries. For one number, all but two."""
        both = self._max_pool(input, kernel_size, stride, padding, dilation, ceil_mode)
        return both if return_indices else both[0]

    @primitive
    def _max_pool(
        self,
        input: Tensor,
        kernel_size: Window,
        stride: PerAxis | None,
        padding: PerAxis,
        dilation: PerAxis,
        ceil_mode: bool,
    ) -> tuple[Tensor, Tensor]: ...

    @primitive
    def avg_pool(
        self,
        input: Tensor,
        kernel_size: Window,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        """Pools the same axes as `max_pool`."""

    def adaptive_max_pool(
        self, input: Tensor, output_size: Sequence[Size], return_indices: bool = False
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Pools as many last axes as `output_size` has entries."""
        both = self._adaptive_max_pool(input, output_size)
        return both if return_indices else both[0]

    @primitive
    def _adaptive_max_pool(
        self, input: Tensor, output_size: Sequence[Size]
    ) -> tuple[Tensor, Tensor]: ...

    @primitive
    def adaptive_avg_pool(self, input: Tensor, output_size: Sequence[Size]) -> Tensor:
        """Pools as many last axes as `output_size` has entries."""
