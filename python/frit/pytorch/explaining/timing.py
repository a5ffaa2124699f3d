"""Times the kernels and PyTorch's operators of a graph, in the order in which a call runs them."""

import inspect
import math
import time
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import fx

from frit import _core
from frit.pytorch.region import Fusion
from frit.pytorch.tracing import Boxed

# `compile_graph` copies a node's `meta` with the node, so this key leads back to the original.
_ORIGIN = "frit_origin"


def mark_origins(graph: fx.Graph) -> None:
    """Call it before the graph is compiled."""
    for node in graph.nodes:
        node.meta[_ORIGIN] = node.name


class Timings:
    """The least time that each step of one graph has taken, over several runs."""

    def __init__(self) -> None:
        self._seconds: dict[Hashable, float] = {}

    def run_graph(self, compiled: Boxed, args: list[Any]) -> Any:
        """Does what ``compiled(args)`` does, one node at a time."""
        assert inspect.ismethod(compiled)
        assert isinstance(compiled.__self__, fx.GraphModule)
        return _Interpreter(compiled.__self__, self._note).run(args)

    def run_region(self, fusion: Fusion, run: Callable[[], Any]) -> Any:
        outputs, seconds = _core.time_kernels(run)
        for number, taken in enumerate(seconds):
            self._note((fusion.program, number), taken)
        return outputs

    def of_kernel(self, fusion: Fusion, number: int) -> float | None:
        return self._seconds.get((fusion.program, number))

    def of_operator(self, node: fx.Node) -> float | None:
        return self._seconds.get(node.name)

    def _note(self, step: Hashable, seconds: float) -> None:
        self._seconds[step] = min(seconds, self._seconds.get(step, math.inf))


class _Interpreter(fx.Interpreter):
    def __init__(self, module: fx.GraphModule, note: Callable[[str, float], None]) -> None:
        super().__init__(module)
        # An operator's error must reach the caller as it is.
        self.extra_traceback = False
        self._note = note

    def run_node(self, n: fx.Node) -> Any:
        if n.op != "call_function" or _ORIGIN not in n.meta:
            return super().run_node(n)
        args, kwargs = self.fetch_args_kwargs_from_env(n)
        _synchronize()
        start = time.perf_counter()
        result = self.call_function(n.target, args, kwargs)
        _synchronize()
        self._note(n.meta[_ORIGIN], time.perf_counter() - start)
        return result


def _synchronize() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
