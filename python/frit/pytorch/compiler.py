"""The backend: from an ATen graph to a function that calls Frit's regions and PyTorch."""

import functools
import logging
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import sympy
import torch
from torch import fx

from frit import _core
from frit.pytorch import precision
from frit.pytorch.caching.pickling import store_as
from frit.pytorch.devices import inline_host_literals
from frit.pytorch.freezing import can_freeze, compile_frozen
from frit.pytorch.lowerings.collectives import join_with_waits
from frit.pytorch.metadata import example, tensors
from frit.pytorch.partition import Region, partition
from frit.pytorch.placement import Placement, Role, place
from frit.pytorch.region import Fusion, Item, define
from frit.pytorch.replay import attach_region
from frit.pytorch.sizes import Symbols, evaluate, expression
from frit.pytorch.tracing import Boxed, trace
from frit.runtime.devices import find_device
from frit.runtime.profiling import open_profilers, profiled
from frit.runtime.program import Program
from frit.support.errors import InternalError

Launcher: TypeAlias = Callable[[Fusion], Boxed]


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    **_inductor_settings: Any,
) -> Callable[..., Any]:
    """Compile a graph that Dynamo captured. Use it as `torch.compile(fn, backend="frit")`.

    The option `emulate_precision_casts` rounds halves after every operator, as eager does.
    `freezing` keeps what depends on weights alone between calls. Other options, and a `mode`, tune
    Inductor and are ignored.
    """
    options = options or {}

    def compile_aten(aten: fx.GraphModule) -> Boxed:
        if options.get("emulate_precision_casts"):
            precision.require_rounding(aten.graph.nodes)
        return compile_graph(aten, launcher)[0]

    freezes = options.get("freezing") and can_freeze(example_inputs)
    frozen = functools.partial(compile_frozen, compile_rest=compile_aten) if freezes else None
    settings = f"{bool(options.get('emulate_precision_casts'))} {bool(freezes)}"
    return trace(module, example_inputs, compile_aten, log_fallback, frozen, settings)


def log_fallback(reason: str, _args: Sequence[Any]) -> None:
    logging.getLogger("frit").info("PyTorch runs a whole graph, since %s", reason)


def compile_graph(module: fx.GraphModule, launch: Launcher) -> tuple[Boxed, Placement]:
    inline_host_literals(module)
    join_with_waits(module.graph)
    symbols = Symbols(module.graph)
    placement = place(module.graph, symbols)
    assembler = _Assembler(module.graph, symbols, placement)
    for step in partition(module.graph, placement.roles):
        if isinstance(step, Region):
            assembler.call_region(step, launch)
        elif step.op != "placeholder":
            assembler.copy_node(step)
    return fx.GraphModule(module, assembler.graph).forward, placement


def launcher(fusion: Fusion) -> Boxed:
    launch = _launcher(fusion.program, fusion.device, fusion)
    # A stored graph does not test that a scalar fits its use. Guards do that for sizes, so a region
    # can be stored only if it takes no other scalar.
    if all(
        isinstance(x, sympy.Symbol) or (isinstance(x, fx.Node) and tensors(x))
        for x in fusion.inputs
    ):
        store_as(launch, lambda: (_restored, (_core.graph_text(fusion.definition), fusion.device)))
    return launch


def _restored(graph: str, device: torch.device | None) -> Boxed:
    fusion = _core.fusion_from(graph)
    fusion.expect_varying_extents()
    return _launcher(Program(fusion), device, None)


def _launcher(program: Program, place: torch.device | None, fusion: Fusion | None) -> Boxed:
    run, device = program.run, None if place is None else find_device(place, "execute")

    def fused_region(inputs: list[Any]) -> list[Any]:
        try:
            if open_profilers:
                return profiled(program, run, inputs, device)[0]
            return run(inputs, device)
        except InternalError as error:
            if fusion is not None:
                attach_region(error, fusion, inputs)
            raise

    return fused_region


class _Assembler:
    """Builds the graph that runs, for FX to write as straight-line Python."""

    def __init__(self, source: fx.Graph, symbols: Symbols, placement: Placement) -> None:
        self.graph = fx.Graph()
        self._tracer = fx.proxy.GraphAppendingTracer(self.graph)
        self._symbols = symbols
        self._roles = placement.roles
        self._sizes: dict[sympy.Expr, Any] = {}
        arguments = self.graph.placeholder("arguments")
        self._results = {
            node: self.graph.call_function(operator.getitem, (arguments, position))
            for position, node in enumerate(source.find_nodes(op="placeholder"))
        }
        self.graph.call_method("clear", (arguments,))

    def copy_node(self, node: fx.Node) -> None:
        self._results[node] = self.graph.node_copy(node, self._result)

    def call_region(self, region: Region, launch: Launcher) -> None:
        fusion = define(region)
        inputs = [self._argument(x) for x in fusion.inputs]
        outputs = self.graph.call_function(launch(fusion), (inputs,))
        for position, node in enumerate(region.outputs):
            self._results[node] = self.graph.call_function(operator.getitem, (outputs, position))
        for node in region.updates:
            self._results[node] = self._results[node.all_input_nodes[0]]

    def _argument(self, source: fx.Node | Item | sympy.Symbol) -> Any:
        if isinstance(source, Item):
            return self.graph.call_method("item", (self._result(source.node),))
        return self._result(source) if isinstance(source, fx.Node) else self._size(source)

    def _result(self, node: fx.Node) -> Any:
        if self._roles[node] is Role.SIZE:
            return self._size(expression(example(node)))
        return self._results[node]

    def _size(self, expr: sympy.Expr) -> Any:
        """Computes it from the inputs, since the tensor that it came from may be fused away."""
        if expr not in self._sizes:
            size = evaluate(expr, self._look_up, self._call(min), self._call(max))
            self._sizes[expr] = size.node if isinstance(size, fx.Proxy) else size
        return self._sizes[expr]

    def _look_up(self, expr: sympy.Expr) -> fx.Proxy | None:
        if not expr.is_Symbol:
            return None
        node, axis = self._symbols.sources[expr]
        value = fx.Proxy(self._results[node], self._tracer)
        return value if axis is None else value.size(axis)

    def _call(self, function: Callable[..., Any]) -> Callable[..., fx.Proxy]:
        return lambda *args: self._tracer.create_proxy("call_function", function, args, {})
