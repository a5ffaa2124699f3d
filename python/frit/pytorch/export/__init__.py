"""`frit.export`: a whole module as one graph of Frit's, in a file with its weights.

program        flattens an `ExportedProgram` to a function of its inputs and weights
definition     traces that function as the backend does, freezes it, and lowers it as one region
shapes         turns what tracing assumed about sizes into checks
small_extents  tries the extents 0 and 1, which tracing ignores
layouts        finds whether a call must have the example's strides
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_map_only

from frit import _core
from frit.pytorch.export.definition import define_model
from frit.pytorch.export.layouts import required_orders
from frit.pytorch.export.program import flatten
from frit.pytorch.export.shapes import restore_guards
from frit.pytorch.export.small_extents import refuse_unserved
from frit.pytorch.standalone import without_pytorch
from frit.support.errors import BadTypeError
from frit.support.files import PathLike, replacing


def export(
    model: object,
    args: tuple[object, ...] | None,
    path: PathLike | None,
    kwargs: Mapping[str, object] | None,
    dynamic_shapes: Any,
) -> None:
    if path is None:
        raise BadTypeError('export: there is no path; pass one, as in path="model.frit"')
    with without_pytorch():
        exported = _exported(model, args, kwargs, dynamic_shapes)
        program = flatten(exported)
        orders = required_orders(exported, program.inputs)
        definition = define_model(program)
    refuse_unserved(definition, program, exported, model)
    names, values = [name for name, _ in definition.arguments], [x for _, x in definition.arguments]
    weight_count, signature = len(names) - len(program.inputs), program.signature.to_json()
    with replacing(path) as file:
        _core.save(definition.fusion, names, values, weight_count, signature, orders, file.write)


def _exported(
    model: object, args: Any, kwargs: Mapping[str, object] | None, dynamic_shapes: Any
) -> ExportedProgram:
    if isinstance(model, ExportedProgram):
        if any(x is not None for x in (args, kwargs, dynamic_shapes)):
            raise BadTypeError("export: an ExportedProgram has its inputs already; pass only path=")
        restore_guards(model)
        return model
    if not isinstance(model, torch.nn.Module):
        kind = type(model).__name__
        raise BadTypeError(
            f"export: the model is a {kind}; pass an nn.Module or an ExportedProgram"
        )
    # PyTorch would take a tensor that the example passes twice for one input.
    args, kwargs = tree_map_only(torch.Tensor, torch.detach, (() if args is None else args, kwargs))
    # Outside `no_grad`, some modules take slower paths, and cannot update their state.
    with torch.no_grad():
        return torch.export.export(
            model, args, kwargs and dict(kwargs), dynamic_shapes=dynamic_shapes
        )
