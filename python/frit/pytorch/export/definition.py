"""Lowers a whole program as one region."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch._guards import TracingContext, detect_fake_mode, tracing

from frit import _core
from frit.graph.builder import Graph, GraphBuilder
from frit.graph.dtypes import DataType
from frit.pytorch.aliases import operands
from frit.pytorch.export.program import FlatProgram
from frit.pytorch.export.shapes import ShapeChecks, hidden_sizes
from frit.pytorch.freezing import freeze
from frit.pytorch.lowerings import may_raise
from frit.pytorch.metadata import example, tensors, why_unreadable
from frit.pytorch.names import module_path
from frit.pytorch.partition import Region
from frit.pytorch.placement import Role, is_update, obstacle, place
from frit.pytorch.region import Writer
from frit.pytorch.schemas import aten, is_among, may_mutate
from frit.pytorch.sizes import Symbols, expression, hint
from frit.pytorch.tracing import trace_inference
from frit.support.errors import Unsupported

_HOST = torch.device("cpu")
# Tracing has tested these, or made guards of them.
_MET_ASSERTIONS = (aten._assert_tensor_metadata.default, aten.sym_constrain_range_for_size.default)


@dataclass(frozen=True)
class Definition:
    fusion: _core.Fusion
    # A name and a value for each input of the fusion. The weights come last.
    arguments: list[tuple[str, Any]]
    checks: ShapeChecks


def define_model(program: FlatProgram) -> Definition:
    examples = [example(node) for node in program.module.graph.find_nodes(op="placeholder")]
    for name, x in zip([*program.inputs, *program.weights], examples, strict=True):
        _require_storable(name, x)
    fake_mode = detect_fake_mode(examples)
    assert fake_mode is not None
    assert fake_mode.shape_env is not None
    varying = _varying_axes(program)
    stand_ins = list(map(_stand_in, program.inputs.values()))
    hidden = hidden_sizes(program.inputs.values(), fake_mode.shape_env)
    with program.module.graph.inserting_before():
        for _ in hidden:
            program.module.graph.placeholder(f"hidden_size_{len(program.module.graph.nodes)}")
    program.module.recompile()
    with tracing(TracingContext(fake_mode)):
        module, args = trace_inference(
            program.module,
            [*hidden, *examples],
            (*map(hint, hidden), *stand_ins, *program.weights.values()),
        )
    first_weight = len(hidden) + len(stand_ins)
    inputs = module.graph.find_nodes(op="placeholder")[len(hidden) : first_weight]
    weights = _frozen_weights(module, args, first_weight)
    region = _whole_region(module.graph, inputs)

    graph = Graph(GraphBuilder())
    writer = Writer(graph, _HOST)
    checks = ShapeChecks(graph.ops, Symbols(module.graph), fake_mode.shape_env)
    for name, node in zip(program.inputs, inputs, strict=True):
        _add_input(name, node, graph, writer, checks)
    for symbol in map(expression, hidden):
        writer.symbols[symbol] = checks.add_hidden_size(symbol)
    for node in region.inputs[len(inputs) :]:
        writer.add_input(node)
    writer.add_body(region)
    for node in _assertions(module.graph):
        message = str(node.args[1]) if node.args[1:] else "an assertion failed"
        graph.ops.check(writer.results[node.all_input_nodes[0]].tensor != 0, message)
    checks.add_checks()
    if fixed := sorted(varying - _varying_axes(program)):
        raise Unsupported(f"export: an operator needs {', '.join(fixed)} to be static")

    names = {id(x): name for name, x in program.weights.items()}
    stored = [(names.get(id(weights[x]), x.name), weights[x]) for x in region.inputs[len(inputs) :]]
    return Definition(graph.fusion, [*zip(program.inputs, stand_ins, strict=True), *stored], checks)


def _varying_axes(program: FlatProgram) -> set[str]:
    """Tracing and lowering may yet fix one."""
    shapes = {name: x.shape for name, x in program.inputs.items() if isinstance(x, torch.Tensor)}
    extents = {f"{name}.shape[{k}]": n for name in shapes for k, n in enumerate(shapes[name])}
    return {name for name, extent in extents.items() if not expression(extent).is_Integer}


def _require_storable(name: str, x: Any) -> None:
    if not isinstance(x, torch.Tensor | torch.SymInt):
        raise Unsupported(f"export: {name} is a {type(x).__name__}; pass a tensor")
    if isinstance(x, torch.Tensor) and not x.is_cpu:
        raise Unsupported(
            f"export: {name} is on {x.device}; export on the CPU, and the file will run anywhere"
        )


def _stand_in(x: torch.Tensor | torch.SymInt) -> torch.Tensor | int:
    if isinstance(x, torch.SymInt):
        return hint(x)
    return torch.empty(list(map(hint, x.shape)), dtype=x.dtype, device=_HOST)


def _frozen_weights(module: fx.GraphModule, args: list[Any], first: int) -> dict[fx.Node, Any]:
    """Freezes the graph, and gives the value of each node that is to be stored."""
    graph = module.graph
    written = {x.args[0] for x in graph.find_nodes(op="call_function", target=aten.copy_.default)}
    weights = list(enumerate(graph.find_nodes(op="placeholder")))[first:]
    if kept := freeze(graph, {node: k for k, node in weights if node not in written}):
        args = args + kept.tensors(args)
    values = dict(zip(graph.find_nodes(op="placeholder"), args, strict=True))
    return values | {x: getattr(module, x.target) for x in graph.find_nodes(op="get_attr")}


def _assertions(graph: fx.Graph) -> list[fx.Node]:
    """Those about a tensor's value, which become checks."""
    return [node for node in graph.nodes if is_among(node, [aten._assert_async])]


def _whole_region(graph: fx.Graph, inputs: Sequence[fx.Node]) -> Region:
    """Raises an error that names each operator which Frit cannot run."""
    symbols = Symbols(graph)
    roles = place(graph, symbols).roles
    calls = [x for x in graph.nodes if x.op == "call_function" and x.target not in _MET_ASSERTIONS]
    calls = [x for x in calls if not is_among(x, [aten._assert_async])]
    outputs: list[fx.Node] = list(graph.output_node().args[0])  # type: ignore[arg-type]
    needed = {*outputs, *(x for x in calls if may_mutate(x) or may_raise(x) or not x.users)}
    needed.update(node.all_input_nodes[0] for node in _assertions(graph))
    refusals: dict[str, str] = {}
    for node in reversed(calls):
        if node not in needed or roles[node] is Role.SIZE:
            continue
        needed.update(operands(node))
        if roles[node] is Role.EAGER and (reason := _refusal(node, symbols)):
            place_in_model = module_path(node) and f" in {module_path(node)}"
            refusals[str(node.target)] = f"{node.target}{place_in_model}: {reason}"
    for node in inputs:
        if reason := next(filter(None, map(why_unreadable, tensors(node))), None):
            refusals[node.name] = f"an input: {reason}"
    if refusals:
        lines = "".join(f"\n  {line}" for line in reversed(refusals.values()))
        raise Unsupported(f"export: only PyTorch can run these:{lines}")

    body = [x for x in calls if x in needed and roles[x] is not Role.SIZE]
    weights = [
        x
        for x in graph.nodes
        if x in needed and x.op != "call_function" and x not in inputs and tensors(x)
    ]
    return Region(_HOST, [*inputs, *weights], body, outputs, list(filter(is_update, body)))


def _refusal(node: fx.Node, symbols: Symbols) -> str | None:
    """One of several results is refused with its operator."""
    return None if node.target is operator.getitem else obstacle(node, symbols)


def _add_input(name: str, node: fx.Node, graph: Graph, writer: Writer, checks: ShapeChecks) -> None:
    x = example(node)
    if isinstance(x, torch.Tensor):
        writer.add_input(node)
        for axis, extent in enumerate(x.shape):
            if not expression(extent).is_Integer:
                actual = writer.results[node].tensor.size(axis)
                checks.add_size(f"{name}.shape[{axis}]", extent, actual)
    else:
        scalar = graph.define_scalar(DataType.Int)
        writer.symbols.setdefault(expression(x), scalar)
        checks.add_size(name, x, scalar)
