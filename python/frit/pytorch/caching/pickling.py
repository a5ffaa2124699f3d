"""Pickles a compiled graph. Nothing traced is left in it, so loading needs no fake tensor."""

import functools
import importlib
import io
import pickle
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._ops import OpOverload

_RECIPE = "frit_recipe"


def store_as(closure: Callable[..., Any], recipe: Callable[[], tuple[Any, ...]]) -> None:
    """Lets `dumps` take a closure. `recipe` gives a function that makes it, and the arguments."""
    setattr(closure, _RECIPE, recipe)


def dumps(compiled: object) -> bytes:
    """Raises a `PicklingError` if some part of it cannot be stored."""
    file = io.BytesIO()
    try:
        _Pickler(file).dump(compiled)
    except (AttributeError, TypeError) as error:
        raise pickle.PicklingError(str(error)) from error
    return file.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, types.FunctionType) and hasattr(part, _RECIPE):
            return getattr(part, _RECIPE)()
        if isinstance(part, types.ModuleType):
            return importlib.import_module, (part.__name__,)
        if isinstance(part, OpOverload):
            return _operator, (str(part),)
        if isinstance(part, types.MethodType) and isinstance(part.__self__, fx.GraphModule):
            return _forward, _parts_of(part.__self__)
        return NotImplemented


def _operator(name: str) -> Any:
    return functools.reduce(getattr, name.split("."), torch.ops)


def _parts_of(module: fx.GraphModule) -> tuple[str, dict[str, Any], dict[str, torch.Tensor]]:
    """Pickling the module itself would trace it again when it is loaded."""
    code = module.graph.python_code("self")
    names = [str(node.target) for node in module.graph.find_nodes(op="get_attr")]
    constants = {name: getattr(module, name, None) for name in names}
    if not all(type(x) is torch.Tensor for x in constants.values()):
        raise pickle.PicklingError("the graph has a subgraph, or an object of PyTorch's")
    return code.src, code.globals, constants  # type: ignore[return-value]


def _forward(source: str, names: dict[str, Any], constants: dict[str, torch.Tensor]) -> Any:
    exec(source, names)
    return types.MethodType(names["forward"], types.SimpleNamespace(**constants))
