"""nvFuser's scaled matrix products, whose operands are usually 8-bit floats."""

from typing import Any, cast, overload

from frit.graph.builder import GraphBuilder
from frit.graph.dtypes import DataType
from frit.graph.values import Operand, Result, Size, Tensor
from frit.support.errors import BadValueError, Unsupported


def _refuse_output_scales(name: str, block_size: int, gamma: bool) -> None:
    if block_size or gamma:
        raise Unsupported(f"{name}: Frit does not support block-scaled results")


class ScaledProducts(GraphBuilder):
    def scaled_mm(
        self,
        mat1: Tensor,
        mat2: Tensor,
        scale1: Tensor,
        scale2: Tensor,
        alpha: Operand | None = None,
        bias: Tensor | None = None,
        beta: Operand | None = None,
        dtype: DataType = DataType.BFloat16,
        output_block_scale_size: int = 0,
        output_block_scale_dtype: DataType = DataType.BFloat16,
        output_gamma: bool = False,
    ) -> tuple[Tensor, None, None]:
        """``alpha * (mat1 @ mat2) * scale1 * scale2 + beta * bias``, and no scales of the result.

        A scale has one element, or one for each row of `mat1` or each column of `mat2`.
        """
        _refuse_output_scales("scaled_mm", output_block_scale_size, output_gamma)
        if alpha is not None:
            self._tensor(scale1, "scaled_mm", "scale1")
            scale1 = self.mul(scale1, alpha)
        if bias is not None and beta is not None:
            bias = self.mul(bias, beta)
        return self._scaled_mm(mat1, mat2, scale1, scale2, bias, dtype), None, None

    @overload
    def grouped_mm(self, mat1: Tensor, mat2: Tensor, offsets: Tensor) -> Tensor: ...
    @overload
    def grouped_mm(
        self,
        mat1: Tensor,
        mat2: Tensor,
        offsets: Tensor,
        scale1: Tensor,
        scale2: Tensor,
        *tail: Any,
        **named: Any,
    ) -> tuple[Tensor, None, None]: ...
    def grouped_mm(
        self,
        mat1: Tensor,
        mat2: Tensor,
        offsets: Tensor,
        scale1: Tensor | None = None,
        scale2: Tensor | None = None,
        alpha: Operand | None = None,
        bias: Tensor | None = None,
        beta: Operand | None = None,
        dtype: DataType | None = None,
        output_block_scale_size: int = 0,
        output_block_scale_dtype: DataType = DataType.BFloat16,
        output_gamma: bool = False,
    ) -> Result:
        """Multiplies each group of rows of `mat1` by its own matrix of `mat2`, ``[groups, k, n]``.

        Group ``g`` ends at row ``offsets[g]``. Rows after the last group give zeros. With scales it
        is like `scaled_mm`: `scale1` is for each row, `scale2` and `bias` are ``[groups, n]``, and
        `alpha` and `beta` are one number or one for each group. The `dtype` is then BFloat16
        by default.
        """
        _refuse_output_scales("grouped_mm", output_block_scale_size, output_gamma)
        if dtype is None and all(x is None for x in (scale1, scale2, alpha, bias, beta)):
            return super().grouped_mm(mat1, mat2, offsets)
        for role, given in {"mat1": mat1, "mat2": mat2, "scale1": scale1, "scale2": scale2}.items():
            self._tensor(given, "grouped_mm", role)
        left, right = (self.cast(x, DataType.Float) for x in (mat1, mat2))
        sums = super().grouped_mm(left, right, offsets)
        rows = self.iota(self.size(sums, 0))[:, None]
        begins = self.pad(offsets, [1, -1])
        is_in_group = (rows >= begins) & (rows < offsets)
        group = self.argmax(is_in_group, 1)

        groups, (m, n) = self.size(offsets, 0), sums.shape

        def for_each_row(role: str, x: Any, columns: Size) -> Any:
            if not isinstance(x, Tensor) or x.ndim == 0:
                return x
            return self.index_select(self._as_matrix(role, x, [groups, columns]), group, 0)

        result = sums * self._as_matrix("scale1", cast("Tensor", scale1), [m, 1])
        result = result * for_each_row("scale2", scale2, n)
        if alpha is not None:
            result = result * for_each_row("alpha", alpha, 1)
        if bias is not None:
            weight = for_each_row("beta", 1 if beta is None else beta, 1)
            result = result + for_each_row("bias", bias, n) * weight
        result = self.where(self.any(is_in_group, 1, True), result, 0)
        return self.cast(result, dtype or DataType.BFloat16), None, None

    def _as_matrix(self, role: str, x: Tensor, shape: list[Size]) -> Tensor:
        """An operand of `grouped_mm`, whose first axis is the matrix's. Extents of 1 stretch."""
        try:
            return self.expand(self.reshape(x, [self.size(x, 0) if x.ndim else 1, -1]), shape)
        except BadValueError as error:
            raise BadValueError(f"grouped_mm: {role} has the wrong shape ({error})") from None
