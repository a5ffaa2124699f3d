"""The types of the elementwise operators, for type checkers and editors.

Scalars and numbers alone give a scalar. With a tensor among them, the result is a tensor.
"""

# Each second overload is for what its first does not take, which Python's types cannot say.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, overload

if TYPE_CHECKING:
    from frit._values import Operand, Scalar, ScalarLike, Tensor, Value


class Unary(Protocol):
    @overload
    def __call__(self, x: ScalarLike, /) -> Scalar: ...
    @overload
    def __call__(self, x: Operand, /) -> Tensor: ...


class Binary(Protocol):
    @overload
    def __call__(self, a: ScalarLike, b: ScalarLike, /) -> Scalar: ...
    @overload
    def __call__(self, a: Operand, b: Operand, /) -> Tensor: ...


class Ternary(Protocol):
    @overload
    def __call__(self, a: ScalarLike, b: ScalarLike, c: ScalarLike, /) -> Scalar: ...
    @overload
    def __call__(self, a: Operand, b: Operand, c: Operand, /) -> Tensor: ...


class Quaternary(Protocol):
    @overload
    def __call__(self, a: ScalarLike, b: ScalarLike, c: ScalarLike, d: ScalarLike, /) -> Scalar: ...
    @overload
    def __call__(self, a: Operand, b: Operand, c: Operand, d: Operand, /) -> Tensor: ...


class BinaryMethod(Protocol):
    """Such as ``__add__``, whose type depends on the value that it is bound to."""

    @overload
    def __get__(self, value: Scalar, owner: type, /) -> Unary: ...
    @overload
    def __get__(self, value: Value, owner: type, /) -> Callable[[Operand], Tensor]: ...
