"""Uses eager's kernel where PyTorch's own imitation of it differs, or is much slower.

While it traces, PyTorch replaces a few operators by Python that calls simpler ones. Frit can fuse
those, but some of them give other values than eager, or skip its checks.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload

from frit.pytorch.schemas import aten
from frit.pytorch.standalone import has_pytorch

_KEYS = (DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd)
_RESIZES = """
    upsample_nearest1d upsample_nearest2d upsample_nearest3d
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
    upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d
"""


def _resizes_like_eager(image: torch.Tensor, *args: Any) -> bool:
    """Eager computes integers in fixed point, and always lays out one axis row by row."""
    if not image.is_floating_point() or (image.ndim == 3 and not image.is_contiguous()):
        return False
    scales: Sequence[float] | None = args[-1]
    # It may also ignore a scale that, rounded down, keeps an extent or doubles it.
    return not any(
        scale != whole and scale >= whole and extent * scale < extent * whole + 1
        for extent, scale in zip(image.shape[2:], scales or (), strict=False)
        for whole in (1, 2)
    )


def _fuses_resize(image: torch.Tensor, *args: Any) -> bool:
    """Along rows, the imitation gathers each element. Eager's CPU kernels are far faster."""
    gathers_elements = image.is_cpu and image.stride(-1) == 1
    return not (gathers_elements and has_pytorch()) and _resizes_like_eager(image, *args)


def _keeps_gradient_of_dropout(x: torch.Tensor, p: float, *_args: Any, **_options: Any) -> bool:
    """Where it drops all complex numbers, the imitation returns zeros that have no gradient."""
    return not (x.is_complex() and p == 1)


def _never(*_args: Any, **_options: Any) -> bool:
    return False


# For each operator, whether to use its Python kernel for some arguments.
_USES_PYTHON: dict[OpOverload, Callable[..., bool]] = {
    **{getattr(aten, name).vec: _fuses_resize for name in _RESIZES.split()},
    aten.dropout.default: _keeps_gradient_of_dropout,
    # It takes integers, and its gradient at NaN is another.
    aten.hardshrink.default: _never,
    # These do not check their targets.
    aten.multi_margin_loss.default: _never,
    aten.multilabel_margin_loss_forward.default: _never,
}


@contextlib.contextmanager
def only_where_sound() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for operator in _USES_PYTHON:
            kernels = {
                key: functools.partial(_choose, operator, kernel) if key in _KEYS else kernel
                for key, kernel in operator.py_kernels.items()
            }
            stack.enter_context(_with_kernels(operator, kernels))
        pools = {DispatchKey.CompositeImplicitAutograd: _max_pool1d}
        stack.enter_context(_with_kernels(aten.max_pool1d.default, pools))
        yield


def _max_pool1d(x: torch.Tensor, *args: Any, **options: Any) -> Any:
    """With no gradient, eager has a CPU kernel of its own, whose result is contiguous."""
    pooled = aten.max_pool1d_with_indices.default(x, *args, **options)[0]
    return pooled.contiguous() if x.is_cpu and not pooled.requires_grad else pooled


def _choose(operator: OpOverload, kernel: Callable[..., Any], *args: Any, **options: Any) -> Any:
    if _USES_PYTHON[operator](*args, **options):
        return kernel(*args, **options)
    with contextlib.ExitStack() as stack:
        # Eager's kernel for one overload calls the other.
        for overload in {operator, operator.overloadpacket.default}:
            others = {key: x for key, x in overload.py_kernels.items() if key not in _KEYS}
            stack.enter_context(_with_kernels(overload, others))
        return operator(*args, **options)


@contextlib.contextmanager
def _with_kernels(operator: OpOverload, kernels: dict[DispatchKey, Any]) -> Iterator[None]:
    def install(chosen: dict[DispatchKey, Any]) -> None:
        operator.py_kernels.clear()
        operator.py_kernels.update(chosen)
        operator._dispatch_cache.clear()

    earlier = dict(operator.py_kernels)
    install(kernels)
    try:
        yield
    finally:
        install(earlier)
