"""Runs a function through the backend and eagerly, and requires the same of both."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from unittest import mock

import pytest
import torch
from torch._dynamo.exc import BackendCompilerFailed
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves

import frit
from frit.pytorch import backend, compiler

EXACTLY = {"rtol": 0, "atol": 0}

static_and_dynamic = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


def table(cases: dict):
    """Runs a test once for each entry, which it takes as `case`."""
    return pytest.mark.parametrize("case", cases.values(), ids=cases.keys())


def noise(*shape, dtype=torch.float32, seed=0):
    """Floats of about ±3, integers of about ±12, or random flags."""
    values = 3 * torch.randn(shape, generator=torch.Generator().manual_seed(seed), device="cpu")
    if dtype == torch.bool:
        return values > 0
    return values.to(dtype) if dtype.is_floating_point else (4 * values).long().to(dtype)


def floats(*shapes):
    """What makes the inputs of a call: noise of each shape."""
    return lambda: [noise(*shape, seed=seed) for seed, shape in enumerate(shapes)]


def pair():
    return noise(4, 6), noise(4, 6, seed=1)


def assigned(x, subscript, values):
    y = x.clone()
    y[subscript] = values
    return y


@torch.library.custom_op("frit_tests::mm", mutates_args=())
def mm(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """A product that PyTorch must run, and so a boundary between regions."""
    return a @ b


mm.register_fake(torch.mm)


@dataclass
class Work:
    """How the backend divided the graphs that it compiled."""

    graphs: int = 0
    regions: int = 0
    left_to_pytorch: list[str] = field(default_factory=list)


@contextlib.contextmanager
def watching() -> Iterator[Work]:
    work = Work()
    compile_graph, define = compiler.compile_graph, compiler.define

    def watch_graph(*args):
        compiled, placement = compile_graph(*args)
        work.graphs += 1
        work.left_to_pytorch += [node.target.__name__.split(".")[0] for node in placement.reasons]
        return compiled, placement

    def watch_region(region):
        work.regions += 1
        return define(region)

    def watch_fallback(reason, _args):
        work.left_to_pytorch.append(f"all, since {reason}")

    watchers = {
        "compile_graph": watch_graph,
        "define": watch_region,
        "log_fallback": watch_fallback,
    }
    with mock.patch.multiple(compiler, **watchers):
        yield work


def assert_agrees(
    fn: Callable, *calls: Callable[[], tuple], dynamic=False, gradients=False, **tolerances
) -> Work:
    """Each of `calls` makes the inputs of one call, anew, since cloning would lose their layout.

    Compares values, dtypes, strides and aliasing, of the results and of the inputs afterwards.
    """
    compiled = torch.compile(fn, backend=backend, dynamic=dynamic, fullgraph=True)
    with watching() as work:
        for make_inputs in calls:
            ours, eager = (_run(f, make_inputs(), gradients) for f in (compiled, fn))
            torch.testing.assert_close(ours, eager, equal_nan=True, **tolerances)
            # The layout of a gradient is autograd's choice, which depends on its incoming one.
            assert _layouts(ours[:2]) == _layouts(eager[:2])
    return work


def assert_fused(fn: Callable, *calls: Callable[[], tuple], **options) -> Work:
    work = assert_agrees(fn, *calls, **options)
    assert work.left_to_pytorch == []
    assert 1 <= work.regions <= work.graphs
    return work


def assert_refused(fn: Callable, make_inputs: Callable, compiled=None, same_message=False) -> None:
    """Eager raises an error, and so does the compiled function, in each of two calls."""
    compiled = compiled or torch.compile(fn, backend=backend, fullgraph=True)
    with pytest.raises((RuntimeError, IndexError)) as eager:
        fn(*make_inputs())
    for _ in range(2):
        with pytest.raises((RuntimeError, IndexError)) as ours:
            compiled(*make_inputs())
        assert not isinstance(ours.value, (BackendCompilerFailed, frit.InternalError))
        assert str(eager.value) in str(ours.value) or not same_message


def _run(fn, inputs, with_gradients):
    torch.manual_seed(0)
    if not with_gradients:
        return fn(*inputs), inputs
    leaves = [x.requires_grad_() for x in inputs if torch.is_tensor(x) and x.is_floating_point()]
    results = fn(*inputs)
    outputs = [x for x in tree_leaves(results) if x.requires_grad]
    upstream = [
        noise(*x.shape, dtype=x.dtype, seed=seed).to(x.device)
        for seed, x in enumerate(outputs, 100)
    ]
    return results, inputs, torch.autograd.grad(outputs, leaves, upstream, materialize_grads=True)


def _layouts(tree):
    """For each tensor: the strides that matter, its offset, and the first to share its memory."""
    layouts, owners = {}, {}
    for path, x in tree_flatten_with_path(tree)[0]:
        if torch.is_tensor(x) and x.numel():
            strides = [step for n, step in zip(x.shape, x.stride(), strict=True) if n > 1]
            owner = owners.setdefault(x.untyped_storage().data_ptr(), keystr(path))
            layouts[keystr(path)] = strides, x.storage_offset(), owner
    return layouts
