"""``fd.ops``: the operators, with nvFuser's names, keywords and order of arguments."""

import inspect
from collections.abc import Sequence

from frit import _core
from frit._arguments import integer, integers, sequence, wrong_type
from frit._collectives import CollectiveOperators
from frit._dtypes import DataType, to_core
from frit._elementwise import ElementwiseOperators
from frit._indexing import IndexingOperators
from frit._inverse_erf import InverseErfOperators
from frit._loops import LoopOperators
from frit._missing import MISSING_OPERATORS
from frit._random import RandomOperators
from frit._recorder import recorded
from frit._reductions import ReductionOperators
from frit._values import Operand, Scalar, Size, Tensor, Vector


class Operators(
    ElementwiseOperators,
    InverseErfOperators,
    ReductionOperators,
    IndexingOperators,
    RandomOperators,
    CollectiveOperators,
    LoopOperators,
):
    """Adds operations to one definition. A call that raises an error changes nothing.

    Axes count from the end if they are negative. Extents and indices are integers, or scalars that
    are integer arithmetic on constants, extents and scalar inputs.
    """

    def size(self, arg: Tensor, dim: int) -> Scalar:
        return self._as_scalar(self._tensor(arg, "size").size(integer(dim, "size", "dim")))

    def shape(self, arg: Tensor) -> Vector:
        x = self._tensor(arg, "shape")
        return Vector(self._as_scalar(x.size(axis)) for axis in range(x.rank))

    tensor_sizes = shape

    def at(self, arg: Sequence[Scalar], index: int) -> Scalar:
        return Vector(arg).at(index)

    def reshape(self, arg: Tensor, new_shape: Sequence[Size]) -> Tensor:
        """The same elements in row-major order. One extent may be -1, and is inferred.

        A float is cast to an integer. One that is computed from inputs takes the place of the -1.
        """
        x, extents = self._tensor(arg, "reshape"), self._operands(new_shape, "reshape", "new_shape")
        return self._as_tensor(_core.reshape(x, extents))

    def flatten(self, arg: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        """Merges the axes from `start_dim` to `end_dim`, both included."""
        first = integer(start_dim, "flatten", "start_dim")
        last = integer(end_dim, "flatten", "end_dim")
        return self._as_tensor(_core.flatten(self._tensor(arg, "flatten"), first, last))

    def squeeze(self, arg: Tensor, dims: Sequence[int], squeeze_expanded: bool = False) -> Tensor:
        """Drops axes of extent 1, or with the flag, axes that repeat one element."""
        x, axes = self._tensor(arg, "squeeze"), integers(dims, "squeeze", "dims")
        return self._as_tensor(_core.squeeze(x, axes, bool(squeeze_expanded)))

    def unsqueeze(self, arg: Tensor, dim: int) -> Tensor:
        x = self._tensor(arg, "unsqueeze")
        return self._as_tensor(_core.unsqueeze(x, integer(dim, "unsqueeze", "dim")))

    def broadcast(self, arg: Tensor, is_broadcast_dim: Sequence[bool]) -> Tensor:
        """Takes a flag for each axis of the result, and inserts an axis of extent 1 for True."""
        flags = [bool(flag) for flag in sequence(is_broadcast_dim, "broadcast", "is_broadcast_dim")]
        return self._as_tensor(_core.broadcast(self._tensor(arg, "broadcast"), flags))

    def expand(self, arg: Tensor, shape: Sequence[Size]) -> Tensor:
        """Adds leading axes and repeats axes of extent 1. An extent of -1 stays as it is."""
        x = self._tensor(arg, "expand")
        return self._as_tensor(_core.expand(x, self._operands(shape, "expand", "shape")))

    def broadcast_in_dim(
        self, arg: Tensor, shape: Sequence[Size], broadcast_dims: Sequence[int]
    ) -> Tensor:
        """Puts the axes of `arg`, in their order, at `broadcast_dims`, and expands to `shape`."""
        x = self._tensor(arg, "broadcast_in_dim")
        extents = self._operands(shape, "broadcast_in_dim", "shape")
        axes = integers(broadcast_dims, "broadcast_in_dim", "broadcast_dims")
        return self._as_tensor(_core.broadcast_in_dim(x, extents, axes))

    def permute(self, arg: Tensor, dims: Sequence[int]) -> Tensor:
        x = self._tensor(arg, "permute")
        return self._as_tensor(_core.permute(x, integers(dims, "permute", "dims")))

    def transpose(self, arg: Tensor, dim0: int, dim1: int) -> Tensor:
        first, second = integer(dim0, "transpose", "dim0"), integer(dim1, "transpose", "dim1")
        return self._as_tensor(_core.transpose(self._tensor(arg, "transpose"), first, second))

    def slice(
        self,
        arg: Tensor,
        start_indices: Sequence[Size],
        end_indices: Sequence[Size],
        strides: Sequence[int] | None = None,
        manual_normalization: bool = False,
    ) -> Tensor:
        """``arg[start:end:stride]`` on every axis, as in Python. Strides are positive constants.

        Indices always wrap and clamp, which changes none that the caller has normalised.
        """
        x = self._tensor(arg, "slice")
        starts = self._operands(start_indices, "slice", "start_indices")
        ends = self._operands(end_indices, "slice", "end_indices")
        steps = [] if strides is None else integers(strides, "slice", "strides")
        return self._as_tensor(_core.slice(x, starts, ends, steps))

    def dynamic_slice(
        self, x: Tensor, starts: Sequence[Operand], sizes: Sequence[Size], clamp: bool = False
    ) -> Tensor:
        """`sizes` elements on each axis, from `starts` on: integers, scalars or 0-d tensors.

        A start at which the slice does not fit is an error, as an index is. With `clamp` it moves
        to the nearest that does, as in StableHLO, so a negative one is 0.
        """
        name = "dynamic_slice"
        base, firsts = self._tensor(x, name, "x"), self._operands(starts, name, "starts")
        extents = self._operands(sizes, name, "sizes")
        return self._as_tensor(_core.dynamic_slice(base, firsts, extents, bool(clamp)))

    def dynamic_update_slice(
        self, x: Tensor, update: Tensor, starts: Sequence[Operand], clamp: bool = False
    ) -> Tensor:
        """`x`, with `update` written from `starts` on, which are as for `dynamic_slice`.

        If the result overwrites the input `x`, only those elements are touched.
        """
        name = "dynamic_update_slice"
        base, new = self._tensor(x, name, "x"), self._tensor(update, name, "update")
        firsts = self._operands(starts, name, "starts")
        return self._as_tensor(_core.dynamic_update_slice(base, new, firsts, bool(clamp)))

    def select(self, arg: Tensor, index: Size, dim: int) -> Tensor:
        """The elements at `index` along `dim`, without that axis."""
        x, position = self._tensor(arg, "select"), self._operand(index, "select", "index")
        return self._as_tensor(_core.select(x, position, integer(dim, "select", "dim")))

    def flip(self, arg: Tensor, dims: Sequence[int]) -> Tensor:
        x = self._tensor(arg, "flip")
        return self._as_tensor(_core.flip(x, integers(dims, "flip", "dims")))

    def pad(self, arg: Tensor, pad_widths: Sequence[Size], value: Operand | None = None) -> Tensor:
        """`pad_widths` holds pairs (before, after), the last axis first. A negative width crops."""
        x, widths = self._tensor(arg, "pad"), self._operands(pad_widths, "pad", "pad_widths")
        fill = self._operand(0 if value is None else value, "pad", "value")
        return self._as_tensor(_core.pad(x, widths, fill))

    def cat(self, tensors: Sequence[Tensor], dim: int = 0, manual_padding: bool = False) -> Tensor:
        """Joins tensors of one dtype. With the flag, each is a `pad` to the full extent."""
        pieces = [
            self._tensor(piece, "cat", f"tensors[{index}]")
            for index, piece in enumerate(sequence(tensors, "cat", "tensors"))
        ]
        return self._as_tensor(_core.cat(pieces, integer(dim, "cat", "dim"), bool(manual_padding)))

    def triu(self, arg: Tensor, diagonal: Size = 0) -> Tensor:
        x = self._tensor(arg, "triu")
        return self._as_tensor(_core.triu(x, self._operand(diagonal, "triu", "diagonal")))

    def tril(self, arg: Tensor, diagonal: Size = 0) -> Tensor:
        x = self._tensor(arg, "tril")
        return self._as_tensor(_core.tril(x, self._operand(diagonal, "tril", "diagonal")))

    def matmul(self, arg1: Tensor, arg2: Tensor, *, dtype: DataType | None = None) -> Tensor:
        """``torch.matmul``: batches broadcast, and either operand may be a vector.

        `dtype` is the result's. ``DataType.Float`` keeps the sums of halves unrounded.
        """
        a, b = self._tensor(arg1, "matmul", "arg1"), self._tensor(arg2, "matmul", "arg2")
        result = None if dtype is None else to_core(dtype, "matmul")
        return self._as_tensor(_core.matmul(a, b, result))

    def linear(self, arg1: Tensor, arg2: Tensor, bias: Tensor | None = None) -> Tensor:
        """``arg1 @ arg2.T + bias``, rounded once. The weight `arg2` is ``[n, k]``."""
        x, weight = self._tensor(arg1, "linear", "arg1"), self._tensor(arg2, "linear", "arg2")
        offset = self._optional_tensor(bias, "linear", "bias")
        return self._as_tensor(_core.linear(x, weight, offset))

    def full(self, shape: Sequence[Size], fill_value: Operand, dtype: DataType) -> Tensor:
        extents = self._operands(shape, "full", "shape")
        fill = self._operand(fill_value, "full", "fill_value")
        return self._as_tensor(_core.full(self._fusion, extents, fill, to_core(dtype, "full")))

    def iota(
        self,
        length: Size,
        start: Operand | None = None,
        step: Operand | None = None,
        dtype: DataType = DataType.Int,
    ) -> Tensor:
        """``start + i * step`` for each ``i < length``; by default 0, 1, 2, ..."""
        count = self._operand(length, "iota", "length")
        first = self._operand(0 if start is None else start, "iota", "start")
        stride = self._operand(1 if step is None else step, "iota", "step")
        return self._as_tensor(
            _core.iota(self._fusion, count, first, stride, to_core(dtype, "iota"))
        )

    def check(self, condition: Operand, message: str) -> None:
        """Makes each call raise `frit.Error` with `message`, unless all of `condition` is true.

        `condition` is a Bool tensor or scalar, and `message` has at most 1,000 bytes.
        """
        if type(message) is not str:
            raise wrong_type("check", "message", "a string", message)
        self._admit_effect("check", "may make a call raise")
        _core.check(self._operand(condition, "check", "condition"), message)

    def segment_set(self, arg: Tensor) -> Tensor:
        """`arg`, written to memory by one kernel and read back by later ones."""
        return self._as_tensor(_core.segment_set(self._tensor(arg, "segment_set")))

    def stride_order(self, arg: Tensor, stride_order: Sequence[int]) -> Tensor:
        """`arg`, with the layout that it is to have as an output.

        ``stride_order[i]`` ranks axis ``i`` by stride, and 0 is the fastest: row-major is
        ``[2, 1, 0]``, and channels-last is ``[3, 0, 2, 1]``.
        """
        order = integers(stride_order, "stride_order", "stride_order")
        return self._as_tensor(_core.stride_order(self._tensor(arg, "stride_order"), order))


for _name, _operator in inspect.getmembers(Operators, inspect.isfunction):
    # `at` only picks a scalar that exists, and a loop records itself.
    if not _name.startswith("_") and _name not in ("at", "for_loop"):
        setattr(Operators, _name, recorded(_name, _operator))

for _name, _missing in MISSING_OPERATORS.items():
    setattr(Operators, _name, _missing)
