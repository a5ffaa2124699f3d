"""Prepares the calls that race one another."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar
from unittest import mock

import torch
from torch import Tensor
from torch._inductor.cpu_vec_isa import pick_vec_isa

from benchmarks.workloads import Workload

Result = TypeVar("Result")

# Relative to the norm of a result: wide enough for bfloat16, and far too narrow for a wrong index.
TOLERANCE = 0.02


def require_close(got: Tensor, expected: Tensor, who: object, tolerance: float = TOLERANCE) -> None:
    error = float(torch.dist(got.double(), expected.double()) / expected.double().norm())
    if not error <= tolerance:
        raise AssertionError(f"the results of {who} differ from eager PyTorch's by {error:.2g}")


def compiled(
    workload: Workload, inputs: Sequence[Tensor], backend: str | Callable[..., Any]
) -> Callable[[], object]:
    """The workload under `torch.compile`, after a first call whose results are checked."""
    if backend == "inductor" and inputs[0].is_cpu and not pick_vec_isa():
        raise SystemExit(
            "Inductor cannot vectorise here, so it is no fair rival: use --no-inductor"
        )
    program = torch.compile(workload.program, backend=backend, dynamic=False, fullgraph=True)
    pairs = zip(_as_tuple(program(*inputs)), _as_tuple(workload.program(*inputs)), strict=True)
    for got, expected in pairs:
        require_close(got, expected, backend)
    return partial(program, *inputs)


def plain_copy(workload: Workload, inputs: Sequence[Tensor]) -> Callable[[], object]:
    """A copy that moves as many bytes as the workload's inputs and results hold."""
    traffic = sum(x.nbytes for x in (*inputs, *_as_tuple(workload.program(*inputs))))
    source = torch.ones(traffic // 2 // torch.float32.itemsize, device=inputs[0].device)
    return partial(torch.zeros_like(source).copy_, source)


def in_cuda_graph(call: Callable[[], Result]) -> Callable[[], Result]:
    """Replays `call`, as `torch.cuda.graph` records it."""
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()

    def replay() -> Result:
        graph.replay()
        return result

    return replay


@contextlib.contextmanager
def empty_caches() -> Iterator[None]:
    # Inductor keeps its precompiled headers under TMPDIR, wherever its cache is.
    variables = ["FRIT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"]
    with (
        tempfile.TemporaryDirectory() as empty,
        mock.patch.dict(os.environ, dict.fromkeys(variables, empty), FRIT_CACHE_MIB="512"),
    ):
        yield


def _as_tuple(results: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)
