"""Writes a region as a graph of Frit's operators."""

from dataclasses import dataclass, replace
from typing import Any

import sympy
import torch
from torch import fx

from frit import _core
from frit.graph.builder import Graph, GraphBuilder
from frit.graph.dtypes import DataType
from frit.graph.values import Scalar
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings import find_lowering
from frit.pytorch.metadata import (
    DATA_TYPES,
    example,
    examples,
    has_free_layout,
    stride_order,
    tensors,
)
from frit.pytorch.partition import Region
from frit.pytorch.precision import Rounding, roundings
from frit.pytorch.sizes import expression, static_shape
from frit.runtime.program import Program


@dataclass(frozen=True)
class Item:
    """The one element of a node's result, as a Python number."""

    node: fx.Node


@dataclass(frozen=True)
class Fusion:
    region: Region
    definition: _core.Fusion
    program: Program
    # What to pass to the program: the results of nodes, and the values of symbols.
    inputs: list[fx.Node | Item | sympy.Symbol]
    # What each node became: a `Value`, several by their positions, or a number.
    results: dict[fx.Node, Any]

    @property
    def device(self) -> torch.device | None:
        """Where to run, if no input shows that."""
        has_tensors = any(isinstance(x, fx.Node) and tensors(x) for x in self.inputs)
        return None if has_tensors else self.region.device


def define(region: Region) -> Fusion:
    graph = Graph(GraphBuilder())
    writer = Writer(graph, region.device)
    for node in region.inputs:
        writer.add_input(node)
    writer.add_body(region)
    # Dynamo makes an extent symbolic only once it has varied, or if the user asks.
    graph.fusion.expect_varying_extents()
    return Fusion(region, graph.fusion, Program(graph.fusion), writer.inputs, writer.results)


class Writer:
    def __init__(self, graph: Graph, device: torch.device) -> None:
        self.inputs: list[fx.Node | Item | sympy.Symbol] = []
        self.results: dict[fx.Node, Any] = {}
        self._graph = graph
        self._device = device
        self.symbols: dict[sympy.Expr, Scalar] = {}

    def add_input(self, node: fx.Node) -> None:
        x = example(node)
        if isinstance(x, torch.Tensor):
            add = self._add_tensor_input if x.device == self._device else self._add_host_number
            self.results[node] = add(node, x)
        elif isinstance(x, (torch.SymFloat, torch.SymBool)):
            dtype = DataType.Double if isinstance(x, torch.SymFloat) else DataType.Bool
            self.results[node] = self._graph.define_scalar(dtype)
            self.inputs.append(node)

    def _add_tensor_input(self, node: fx.Node, x: torch.Tensor) -> Value:
        tensor = self._graph.define_tensor(static_shape(x.shape), DATA_TYPES[x.dtype])
        self.inputs.append(node)
        for axis, extent in enumerate(map(expression, x.shape)):
            if extent.is_Symbol and extent not in self.symbols:
                self.symbols[extent] = tensor.size(axis)
        return Value(tensor, x.shape, x.dtype)

    def _add_host_number(self, node: fx.Node, x: torch.Tensor) -> Value:
        number = self._graph.define_scalar(DATA_TYPES[x.dtype])
        self.inputs.append(Item(node))
        return Value(self._graph.ops.full([], number, DATA_TYPES[x.dtype]), [], x.dtype)

    def _symbol(self, symbol: sympy.Expr) -> Scalar:
        """The extent of an input if one has it, or else a new input."""
        if symbol not in self.symbols:
            self.symbols[symbol] = self._graph.define_scalar(DataType.Int)
            self.inputs.append(symbol)
        return self.symbols[symbol]

    def _result(self, node: fx.Node) -> Any:
        return self.results[node] if node in self.results else example(node)

    def add_body(self, region: Region) -> None:
        """With the outputs and the updates."""
        for node, rounding in roundings(region).items():
            self._add_node(node, rounding)
        for node in region.outputs:
            self._add_output(node)
        for node in region.updates:
            target = self.results[node.all_input_nodes[0]]
            self._graph.add_update(target.tensor, self.results[node].tensor)

    def _add_node(self, node: fx.Node, rounding: Rounding) -> None:
        may_stay_wide = rounding is Rounding.NEVER
        builder = Builder(self._graph.ops, self._symbol, examples(node), may_stay_wide, node)
        result = self._lower(node, builder)
        rounds = rounding is Rounding.AT_ONCE and isinstance(result, Value) and result.is_wide
        self.results[node] = builder.rounded(result) if rounds else result

    def _lower(self, node: fx.Node, builder: Builder) -> Any:
        lowering = find_lowering(node)
        if lowering is None:  # It takes one of several results.
            return self.results[node.all_input_nodes[0]][node.args[1]]
        args = [None if i in lowering.unread else arg for i, arg in enumerate(node.args)]
        result = lowering.rule(
            builder, *fx.map_arg(args, self._result), **fx.map_arg(node.kwargs, self._result)
        )
        # Later nodes name these extents by the expressions that tracing gave them.
        if isinstance(result, Value):
            return replace(result, shape=builder.result.shape)
        wanted = [(i, x) for i, x in enumerate(builder.results) if x is not None]
        pairs = zip(result, wanted, strict=True)
        return {i: replace(value, shape=x.shape) for value, (i, x) in pairs}

    def _add_output(self, node: fx.Node) -> None:
        x = example(node)
        tensor = self._graph.ops.cast(self.results[node].tensor, DATA_TYPES[x.dtype])
        if not has_free_layout(node):
            tensor = self._graph.ops.stride_order(tensor, stride_order(x))
        self._graph.add_output(tensor)
