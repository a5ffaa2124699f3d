"""`frit.export`: a whole module as one graph of Frit's, in a file with its weights.

program     flattens an `ExportedProgram` to a function of its inputs and weights
shapes      turns what tracing assumed about sizes into checks
definition  traces that function as the backend does, freezes it, and lowers it as one region
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_map_only

from frit import _core
from frit.pytorch.export.definition import define_model
from frit.pytorch.export.program import flatten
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
        program = flatten(_exported(model, args, kwargs, dynamic_shapes))
        fusion, arguments = define_model(program)
    names, values = map(list, zip(*arguments, strict=True)) if arguments else ([], [])
    weight_count = len(arguments) - len(program.inputs)
    with replacing(path) as file:
        _core.save(fusion, names, values, weight_count, program.signature.to_json(), file.write)


def _exported(
    model: object, args: Any, kwargs: Mapping[str, object] | None, dynamic_shapes: Any
) -> ExportedProgram:
    if isinstance(model, ExportedProgram):
        if any(x is not None for x in (args, kwargs, dynamic_shapes)):
            raise BadTypeError("export: an ExportedProgram has its inputs already; pass only path=")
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
