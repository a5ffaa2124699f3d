"""Keeps the first call of a traced graph right.

AOTAutograd runs it under `_AnalyzeCustomOpInputOutputMode`, to check custom operators. Inside any
dispatch mode, PyTorch 2.16 ignores lazy conjugates and negations, so a kernel that makes its own,
as `linalg.pinv` does, gives wrong values.
"""

from collections.abc import Callable
from typing import Any

from torch._C import DispatchKey, _SetExcludeDispatchKeyGuard
from torch.utils._python_dispatch import TorchDispatchMode


class _ResolvingLazyBits(TorchDispatchMode):
    """Lies beneath AOTAutograd's mode, and so makes the call that reaches the kernel."""

    supports_higher_order_operators = True

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), options: Any = None
    ) -> Any:
        with (
            _SetExcludeDispatchKeyGuard(DispatchKey.Conjugate, False),
            _SetExcludeDispatchKeyGuard(DispatchKey.Negative, False),
        ):
            return operator(*args, **(options or {}))

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True


def with_sound_first_call(
    traced: Callable[..., Any], later: Callable[..., Any]
) -> Callable[..., Any]:
    """`later` serves the calls after the first that succeeds."""
    has_run = False

    def call(*args: Any) -> Any:
        nonlocal has_run
        if has_run:
            return later(*args)
        with _ResolvingLazyBits():  # type: ignore[no-untyped-call]
            results = traced(*args)
        has_run = True
        return results

    return call
