"""`explain` for PyTorch functions and modules."""

import contextlib
import copy
import inspect
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from frit.pytorch.devices import preserving_rng
from frit.pytorch.explaining.graph_breaks import noting_graph_breaks
from frit.pytorch.explaining.options import uncompiled
from frit.pytorch.explaining.recorder import Recorder
from frit.pytorch.names import Names
from frit.report import Report


def explain(
    fn: Callable[..., Any], /, *args: Any, target: str | None = None, **kwargs: Any
) -> Report:
    """Describe what `torch.compile(fn, backend="frit")(*args, **kwargs)` runs, in one report.

    This calls `fn` once, on copies of the tensors in `args`. Other tensors that the call updates,
    such as a module's buffers, are put back, and so are the random generators. The call runs where
    its tensors are, whatever `target` the report is for. Without a `target`, the steps are timed.

    If `torch.compile` returned `fn`, the options that it was given apply.
    """
    fn, options = uncompiled(fn)
    with contextlib.ExitStack() as undo:
        undo.enter_context(preserving_rng())
        recorder = Recorder(target, options, undo, Names(fn))
        undo.enter_context(noting_graph_breaks(recorder.report.graph_breaks))
        compiled = torch.compile(
            _with_own_code(fn), backend=recorder.backend, dynamic=False, **_isolation()
        )
        copies, keywords = _copies((args, kwargs))
        result = compiled(*copies, **keywords)
        recorder.count_intermediates()
        del result
    return recorder.report


def _isolation() -> dict[str, Any]:
    """Keeps frames behind a graph break from using up the caller's recompilations, if it can."""
    option = "isolate_recompiles"
    return {option: True} if option in inspect.signature(torch.compile).parameters else {}


def _with_own_code(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `fn` in a new code object, since Dynamo caches graphs and shapes by code object."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    return types.FunctionType(call.__code__.replace(), call.__globals__, closure=call.__closure__)


def _copies(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Copies the tensors with their strides, offsets and shared storage, which affect a plan."""
    memo: dict[int, torch.Tensor] = {}

    def data_of(x: torch.Tensor) -> torch.Tensor:
        if x.is_neg():
            return torch._neg_view(data_of(torch._neg_view(x)))
        if x.is_conj():
            return data_of(x.conj()).conj()
        try:
            return copy.deepcopy(x, memo)
        except RuntimeError:
            # It has no storage to copy, or is of a subclass that only `clone` keeps.
            return x.clone()

    def duplicate(x: torch.Tensor) -> torch.Tensor:
        if id(x) not in memo:
            twin = data_of(x.detach()).requires_grad_(x.requires_grad)
            # Autograd lets only a computed tensor be updated in place.
            memo[id(x)] = twin if x.is_leaf else twin.clone()
        return memo[id(x)]

    copies: tuple[Any, ...] = tree_map_only(torch.Tensor, duplicate, args)
    return copies
