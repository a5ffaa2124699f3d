"""The strict builder: every operator, and the inputs and outputs of the graph that they make."""

# mypy: disable-error-code="empty-body"

from collections.abc import Callable, Sequence
from typing import Any, cast, overload

from frit import _core
from frit.graph.attention import AttentionOperators
from frit.graph.collectives import CollectiveOperators
from frit.graph.creation import CreationOperators
from frit.graph.dtypes import DataType, to_core
from frit.graph.elementwise import ElementwiseOperators
from frit.graph.indexing import IndexingOperators
from frit.graph.movement import MovementOperators
from frit.graph.primitives import listed, primitive
from frit.graph.reductions import ReductionOperators
from frit.graph.values import Operand, Scalar, Size, Tensor, Vector
from frit.graph.windows import WindowOperators
from frit.support.arguments import integer, wrong_type


class GraphBuilder(
    ElementwiseOperators,
    MovementOperators,
    ReductionOperators,
    AttentionOperators,
    WindowOperators,
    IndexingOperators,
    CreationOperators,
    CollectiveOperators,
):
    """Adds operations to one graph. A call that raises an error changes nothing.

    Axes count from the end if they are negative. Extents and indices are integers, or scalars that
    are integer arithmetic on constants, extents and scalar inputs.
    """

    def size(self, arg: Tensor, dim: int) -> Scalar:
        extent = self._tensor(arg, "size", "arg").size(integer(dim, "size", "dim"))
        return self._scalar_type(self, extent)

    def shape(self, arg: Tensor) -> Vector:
        x = self._tensor(arg, "shape", "arg")
        return Vector(self._scalar_type(self, x.size(axis)) for axis in range(x.rank))

    @primitive
    def matmul(self, arg1: Tensor, arg2: Tensor, *, dtype: DataType | None = None) -> Tensor:
        """``torch.matmul``: batches broadcast, and either operand may be a vector.

        `dtype` is the result's. ``DataType.Float`` keeps a half-precision accumulator unrounded.
        """

    @primitive
    def linear(self, arg1: Tensor, arg2: Tensor, bias: Tensor | None = None) -> Tensor:
        """``arg1 @ arg2.T + bias``, rounded once. The weight `arg2` is ``[n, k]``."""

    @primitive
    def _scaled_mm(
        self,
        mat1: Tensor,
        mat2: Tensor,
        scale1: Tensor,
        scale2: Tensor,
        bias: Tensor | None = None,
        dtype: DataType = DataType.BFloat16,
    ) -> Tensor:
        """``(mat1 @ mat2) * scale1 * scale2 + bias``, rounded once.

        A scale has one element, or one for each row of `mat1` or each column of `mat2`.
        """

    @primitive
    def grouped_mm(self, mat1: Tensor, mat2: Tensor, offsets: Tensor) -> Tensor:
        """Multiplies each group of rows of `mat1` by its own matrix of `mat2`, ``[groups, k, n]``.

        Group ``g`` ends at row ``offsets[g]``. Rows after the last group give zeros.
        """

    @primitive
    def check(self, condition: Operand, message: str) -> None:
        """Makes each call raise `frit.Error` with `message`, unless all of `condition` is true.

        `condition` is a Bool tensor or scalar, and `message` has at most 1,000 bytes.
        """

    @overload
    def for_loop(self, count: Size, body: Callable[..., Any], carried: Operand) -> Tensor: ...
    @overload
    def for_loop(
        self, count: Size, body: Callable[..., Any], carried: Sequence[Operand]
    ) -> tuple[Tensor, ...]: ...
    def for_loop(
        self, count: Size, body: Callable[..., Any], carried: Operand | Sequence[Operand]
    ) -> Tensor | tuple[Tensor, ...]:
        """``for i in range(count): carried = body(i, *carried)``, and then `carried`.

        `body` is called once, and keeps the dtypes and shapes. It may use values from before the
        loop, but those that it makes cannot be used afterwards. The scalar ``i`` may be a start of
        a dynamic slice, but not a size. One value need not be in a list, and a carried scalar
        becomes a 0-d tensor.
        """
        if not callable(body):
            raise wrong_type("for_loop", "body", "a function", body)

        def define(counter: _core.Scalar, current: list[_core.Tensor]) -> list[_core.Value]:
            returned = body(*self._wrap([counter, *current]))
            return self._operands(listed(returned), "for_loop", "the body's result")

        iterations = self._operand(count, "for_loop", "count")
        initial = self._operands(listed(carried), "for_loop", "carried")
        results: tuple[Tensor, ...] = self._wrap(
            _core.for_loop(self._fusion, iterations, define, initial)
        )
        return results if isinstance(carried, list | tuple) else results[0]


class Graph:
    """A graph under construction. Its inputs are passed in the order of their definition."""

    def __init__(self, ops: GraphBuilder) -> None:
        self.ops = ops
        self.fusion = ops._fusion

    def define_tensor(self, shape: Sequence[int], dtype: DataType) -> Tensor:
        """An extent of -1 is known at run time, and only a declared 1 broadcasts."""
        handle = self.fusion.define_tensor(shape, to_core(dtype, "define_tensor"))
        return cast("Tensor", self.ops._wrap(handle))

    def define_scalar(self, dtype: DataType) -> Scalar:
        handle = self.fusion.define_scalar(to_core(dtype, "define_scalar"))
        return cast("Scalar", self.ops._wrap(handle))

    def add_output(self, tensor: Tensor) -> None:
        self.fusion.add_output(tensor._handle)

    def add_update(self, target: Tensor, tensor: Tensor) -> None:
        """Each call overwrites the input `target`. Every read in the call sees the old elements."""
        self.fusion.add_update(*self.ops._tensors([target, tensor], "add_update", "tensors"))
