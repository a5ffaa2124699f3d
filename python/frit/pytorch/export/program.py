"""An `ExportedProgram` as a plain function of its inputs and weights."""

import collections
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils._pytree import TreeSpec

from frit.pytorch.metadata import example, storage_of
from frit.pytorch.schemas import aten
from frit.runtime.signature import Signature, Tree, constant, leaf
from frit.support.errors import Unsupported

_WEIGHTS = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)
_BUILT_IN = {tuple: "tuple", list: "list", dict: "dict", collections.OrderedDict: "dict"}


@dataclass(frozen=True)
class FlatProgram:
    """`module` takes the inputs and then the weights, may update them, and returns tensors."""

    module: fx.GraphModule
    # Their names, with the traced examples of the inputs and the values of the weights.
    inputs: dict[str, Any]
    weights: dict[str, torch.Tensor]
    signature: Signature
    # Where each input is among the leaves of the arguments, of which the others are constants.
    leaf_positions: list[int]


def flatten(exported: ExportedProgram) -> FlatProgram:
    graph = fx.Graph()
    copies: dict[fx.Node, Any] = {}
    specs = exported.graph_signature.input_specs
    placeholders = dict(zip(exported.graph.find_nodes(op="placeholder"), specs, strict=True))
    inputs: dict[str, Any] = {}
    arguments: list[Tree] = []
    for node, spec in placeholders.items():
        if spec.kind is InputKind.USER_INPUT and isinstance(spec.arg, ConstantArgument):
            copies[node] = spec.arg.value
            arguments.append(constant(spec.arg.value))
        elif spec.kind is InputKind.USER_INPUT:
            copies[node] = graph.node_copy(node)
            arguments.append(leaf(len(inputs)))
            inputs[node.name] = example(node)
        elif spec.kind not in _WEIGHTS:
            raise Unsupported(f"export: only PyTorch can supply {node.name}, a {spec.kind.name}")

    values = {**exported.state_dict, **exported.constants}
    weights: dict[str, torch.Tensor] = {}
    tied: dict[Hashable, fx.Node] = {}
    for node, spec in placeholders.items():
        if spec.kind in _WEIGHTS:
            weight = values[spec.target]
            if (identity := _identity(weight)) not in tied:
                tied[identity], weights[spec.target] = graph.node_copy(node), weight.detach()
            copies[node] = tied[identity]

    by_name = {spec.target or node.name: copies[node] for node, spec in placeholders.items()}
    returned: Any = graph.graph_copy(exported.graph, copies)
    outputs: list[fx.Node] = []
    results: list[Tree] = []
    for x, spec in zip(returned, exported.graph_signature.output_specs, strict=True):
        if spec.kind is not OutputKind.USER_OUTPUT:
            graph.call_function(aten.copy_.default, (by_name[spec.target], x))
        elif not isinstance(x, fx.Node):
            results.append(constant(x))
        elif isinstance(example(x), torch.Tensor):
            results.append(leaf(len(outputs)))
            outputs.append(x)
        else:
            raise Unsupported(
                f"export: the result {x.name} is a number that varies; return a tensor"
            )
    graph.output(tuple(outputs))
    module = fx.GraphModule(exported.graph_module, graph)
    positions = [k for k, tree in enumerate(arguments) if tree["kind"] == "leaf"]
    signature = _signature(exported, arguments, results)
    return FlatProgram(module, inputs, weights, signature, positions)


def _identity(weight: torch.Tensor) -> Hashable:
    """Equal for tied weights, which are stored once."""
    if type(weight.data) is not torch.Tensor or weight.layout != torch.strided:
        return id(weight)
    layout = weight.storage_offset(), weight.shape, weight.stride()
    return storage_of(weight), layout, weight.dtype, weight.is_neg(), weight.is_conj()


def _signature(exported: ExportedProgram, arguments: list[Tree], results: list[Tree]) -> Signature:
    args, kwargs = _tree(exported.call_spec.in_spec, iter(arguments))["items"]
    declared = exported.module_call_graph[0].signature
    names = declared and declared.forward_arg_names
    names = names or [f"arg{k}" for k in range(len(args["items"]))]
    return Signature(
        dict(zip(names, args["items"], strict=False)),
        dict(zip(kwargs["keys"], kwargs["items"], strict=True)),
        _tree(exported.call_spec.out_spec, iter(results)),
    )


def _tree(spec: TreeSpec, leaves: Iterator[Tree]) -> Tree:
    if spec.is_leaf():
        return next(leaves)
    items = [_tree(child, leaves) for child in spec.children()]
    kind, keys = _BUILT_IN.get(spec.type, "record"), spec.context
    if spec.type is collections.namedtuple:
        kind, keys = "namedtuple", list(keys._fields)
    elif kind == "record" and keys and isinstance(keys[0], list):
        keys = keys[0]  # A dataclass also lists its fields that are None.
    is_named = isinstance(keys, list) and len(keys) == len(items)
    if is_named and all(isinstance(key, str | int) for key in keys):
        return {"kind": kind, "keys": keys, "items": items}
    if kind == "dict":
        raise Unsupported(f"export: the keys of a dict must be strings or integers, not {keys}")
    return {"kind": "list" if kind == "list" else "tuple", "items": items}
