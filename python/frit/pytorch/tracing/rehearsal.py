"""Runs an operator in eager PyTorch, on stand-ins for its fake operands.

Only its kernel knows which dtypes and numbers it refuses, and how it lays out its results. None of
that depends on how large the operands are, so they are first shrunk, with the order of their
extents and of their strides kept:

    shape [8192, 3, 768]   strides [1, 8192, 65536]   ->   shape [8, 3, 6]   strides [1, 8, 25]
"""

import contextlib
import functools
import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch._dispatch.python import no_python_dispatcher
from torch._ops import OpOverload
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from frit.pytorch.devices import preserving_rng
from frit.pytorch.metadata import storage_of, why_unreadable
from frit.pytorch.schemas import element_kind, is_random, parameters
from frit.pytorch.sizes import has_hint, hint, last_offset
from frit.pytorch.tracing.layouts import Order, order_of

_LARGEST_KEPT_EXTENT = 4
# These are filled with zeros, which are valid positions. Others get ones, which are valid divisors.
_POSITIONS = ("index", "indices", "target", "mask")


@dataclass(frozen=True)
class Outcome:
    error: str | None = None
    orders: tuple[Order, ...] = ()
    # If the result is one tensor.
    dtype: torch.dtype | None = None


@dataclass(frozen=True)
class _Tensor:
    dtype: torch.dtype
    device: torch.device
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    # The same for operands that share memory.
    storage: int
    fill: int

    @property
    def end(self) -> int:
        """In elements, from the start of the storage."""
        return self.offset + (0 if 0 in self.shape else last_offset(self.shape, self.strides) + 1)


@dataclass(frozen=True)
class _Constant:
    value: Any
    # As keys, 1, 1.0 and True would be the same.
    kind: type
    is_extent: bool


@dataclass(frozen=True)
class Call:
    """All that eager's checks and layouts can depend on, except the operands' elements."""

    operator: OpOverload
    # By name. Each is a `_Tensor`, a `_Constant` or a tuple of them.
    arguments: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, operator: OpOverload, arguments: Mapping[str, Any]) -> "Call":
        """All sizes and numbers must have hints."""
        storages: dict[object, int] = {}

        def describe(x: Any, parameter: torch.Argument) -> Any:
            if isinstance(x, (list, tuple)):
                return tuple(describe(item, parameter) for item in x)
            if not isinstance(x, torch.Tensor):
                value = hint(x)
                return _Constant(value, type(value), element_kind(parameter) == "SymIntType")
            storage = storages.setdefault(storage_of(x), len(storages))
            shape, strides = tuple(map(hint, x.shape)), tuple(map(hint, x.stride()))
            fill = int(parameter.name not in _POSITIONS)
            offset = hint(x.storage_offset())
            return _Tensor(x.dtype, x.device, shape, strides, offset, storage, fill)

        given = (x for x in parameters(operator) if x.name in arguments)
        described = {x.name: describe(arguments[x.name], x) for x in given}
        # A made-up mask selects no element, so the values must suit any number of them.
        if "values" in described and any(map(_is_mask, described.get("indices", ()))):
            described["values"] = replace(described["values"], shape=(), strides=())
        return cls(operator, tuple(described.items()))

    def shrunk(self) -> "Call":
        """The same call on small tensors, which share no memory."""
        extents: set[int] = set()
        for x in tree_leaves(self.arguments):
            if isinstance(x, _Tensor):
                extents.update(x.shape)
            elif isinstance(x, _Constant) and x.is_extent and x.value is not None:
                extents.add(x.value)
        large = sorted(n for n in extents if n > _LARGEST_KEPT_EXTENT)
        smaller = {n: min(n, _LARGEST_KEPT_EXTENT + 2 * rank) for rank, n in enumerate(large, 1)}
        storages = itertools.count()

        def shrink(x: Any) -> Any:
            if isinstance(x, tuple):
                return tuple(map(shrink, x))
            if isinstance(x, _Constant):
                return replace(x, value=smaller.get(x.value, x.value)) if x.is_extent else x
            shape = tuple(smaller.get(n, n) for n in x.shape)
            strides = _strides_like(x, shape)
            return replace(x, shape=shape, strides=strides, offset=0, storage=next(storages))

        return replace(self, arguments=tuple((name, shrink(x)) for name, x in self.arguments))

    def rehearse(self, device: torch.device | None = None) -> Outcome:
        """Runs the call on `device`, or else on the device of each tensor."""
        with as_in_eager(self.operator):
            try:
                results = self.operator(**self._stand_ins(device))
            except (RuntimeError, IndexError, ValueError, TypeError, OverflowError) as error:
                return Outcome(str(error).strip().partition("\n")[0])
            dtype = results.dtype if isinstance(results, torch.Tensor) else None
            return Outcome(orders=tuple(map(order_of, tree_leaves(results))), dtype=dtype)

    def _tensors(self) -> list[_Tensor]:
        return [x for x in tree_leaves(self.arguments) if isinstance(x, _Tensor)]

    def _stand_ins(self, device: torch.device | None) -> dict[str, Any]:
        @functools.cache
        def memory(storage: int) -> torch.UntypedStorage:
            views = [x for x in self._tensors() if x.storage == storage]
            size = max(x.end * x.dtype.itemsize for x in views)
            return torch.UntypedStorage(size, device=device or views[0].device)

        def make(x: Any) -> Any:
            if isinstance(x, tuple):
                return list(map(make, x))
            if isinstance(x, _Constant):
                return x.value
            tensor = torch.empty(0, dtype=x.dtype, device=device or x.device)
            return tensor.set_(memory(x.storage), x.offset, x.shape, x.strides).fill_(x.fill)

        # A draw must not advance the caller's generator.
        return {name: None if name == "generator" else make(x) for name, x in self.arguments}


def can_rehearse(arguments: Mapping[str, Any]) -> bool:
    """False if PyTorch will run the operator anyway, or if its device is absent."""
    for x in tree_leaves(arguments):
        if isinstance(x, torch.Tensor):
            if why_unreadable(x) or not isinstance(x, FunctionalTensor):
                return False
            numbers, device = [*x.shape, *x.stride(), x.storage_offset()], x.device
        else:
            numbers, device = [x], x
        if not all(map(has_hint, numbers)):
            return False
        if isinstance(device, torch.device) and not _is_present(device):
            return False
    return True


def _is_present(device: torch.device) -> bool:
    return device.type == "cpu" or (device.type == "cuda" and torch.cuda.is_available())


def _is_mask(index: Any) -> bool:
    return isinstance(index, _Tensor) and index.dtype in (torch.bool, torch.uint8)


def _strides_like(x: _Tensor, shape: Sequence[int]) -> tuple[int, ...]:
    """Strides for `shape` with the same order, ties, gaps and overlaps as those of `x`."""
    smaller = {0: 0}
    old_span = new_span = 1
    for axis in sorted(range(len(shape)), key=x.strides.__getitem__):
        step = x.strides[axis]
        if step not in smaller:
            overlapping = max(smaller.values()) + 1
            beyond = new_span + (step > old_span)
            smaller[step] = overlapping if step < old_span else max(beyond, overlapping)
        old_span = max(old_span, step * x.shape[axis])
        new_span = max(new_span, smaller[step] * shape[axis])
    return tuple(smaller[step] for step in x.strides)


@contextlib.contextmanager
def as_in_eager(operator: OpOverload) -> Iterator[None]:
    """Leaves tracing for the block, which emits no warning and advances no generator."""
    with (
        _disable_current_modes(),
        no_python_dispatcher(),
        torch._C._DisableAutocast(),
        torch.no_grad(),
        warnings.catch_warnings(),
        preserving_rng() if is_random(operator) else contextlib.nullcontext(),
    ):
        warnings.simplefilter("ignore")
        yield
