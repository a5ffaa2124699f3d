"""The operators that only rearrange, cut or join tensors."""

# mypy: disable-error-code="empty-body"

from collections.abc import Sequence

from frit.graph.primitives import Primitives, primitive
from frit.graph.values import Operand, Size, Tensor


class MovementOperators(Primitives):
    @primitive
    def reshape(self, arg: Tensor, new_shape: Sequence[Size]) -> Tensor:
        """The same elements in row-major order. One extent may be -1, and is inferred.

        A float is cast to an integer. One that is computed from inputs takes the place of the -1.
        """

    @primitive
    def flatten(self, arg: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        """Merges the axes from `start_dim` to `end_dim`, both included."""

    @primitive
    def squeeze(self, arg: Tensor, dims: Sequence[int], squeeze_expanded: bool = False) -> Tensor:
        """Drops axes of extent 1, or with the flag, axes that repeat one element."""

    @primitive
    def unsqueeze(self, arg: Tensor, dim: int) -> Tensor: ...

    @primitive
    def broadcast(self, arg: Tensor, is_broadcast_dim: Sequence[bool]) -> Tensor:
        """Takes a flag for each axis of the result, and inserts an axis of extent 1 for True."""

    @primitive
    def expand(self, arg: Tensor, shape: Sequence[Size]) -> Tensor:
        """Adds leading axes and repeats axes of extent 1. An extent of -1 stays as it is."""

    @primitive
    def broadcast_in_dim(
        self, arg: Tensor, shape: Sequence[Size], broadcast_dims: Sequence[int]
    ) -> Tensor:
        """Puts the axes of `arg`, in their order, at `broadcast_dims`, and expands to `shape`."""

    @primitive
    def permute(self, arg: Tensor, dims: Sequence[int]) -> Tensor: ...

    @primitive
    def transpose(self, arg: Tensor, dim0: int, dim1: int) -> Tensor: ...

    @primitive
    def flip(self, arg: Tensor, dims: Sequence[int]) -> Tensor: ...

    @primitive
    def select(self, arg: Tensor, index: Size, dim: int) -> Tensor:
        """The elements at `index` along `dim`, without that axis."""

    @primitive
    def slice(
        self,
        arg: Tensor,
        start_indices: Sequence[Size],
        end_indices: Sequence[Size],
        strides: Sequence[int] | None = (),
    ) -> Tensor:
        """``arg[start:end:stride]`` on every axis, as in Python. Strides are positive constants."""

    @primitive
    def dynamic_slice(
        self, x: Tensor, starts: Sequence[Operand], sizes: Sequence[Size], clamp: bool = False
    ) -> Tensor:
        """`sizes` elements on each axis, from `starts` on: integers, scalars or 0-d tensors.

        A start at which the slice does not fit is an error, as an index is. With `clamp` it moves
        to the nearest that does, as in StableHLO, so a negative one is 0.
        """

    @primitive
    def dynamic_update_slice(
        self, x: Tensor, update: Tensor, starts: Sequence[Operand], clamp: bool = False
    ) -> Tensor:
        """`x`, with `update` written from `starts` on, which are as for `dynamic_slice`.

        If the result overwrites the input `x`, only those elements are touched.
        """

    @primitive
    def pad(self, arg: Tensor, pad_widths: Sequence[Size], value: Operand | None = 0) -> Tensor:
        """`pad_widths` holds pairs (before, after), the last axis first. A negative width crops."""

    @primitive
    def cat(self, tensors: Sequence[Tensor], dim: int = 0, manual_padding: bool = False) -> Tensor:
        """Joins tensors of one dtype. With the flag, each is a `pad` to the full extent."""

    @primitive
    def triu(self, arg: Tensor, diagonal: Size = 0) -> Tensor: ...

    @primitive
    def tril(self, arg: Tensor, diagonal: Size = 0) -> Tensor: ...

    @primitive
    def segment_set(self, arg: Tensor) -> Tensor:
        """`arg`, written to memory by one kernel and read back by later ones."""

    @primitive
    def stride_order(self, arg: Tensor, stride_order: Sequence[int]) -> Tensor:
        """`arg`, with the layout that it is to have as an output.

        ``stride_order[i]`` ranks axis ``i`` by stride, and 0 is the fastest: row-major is
        ``[2, 1, 0]``, and channels-last is ``[3, 0, 2, 1]``.
        """
