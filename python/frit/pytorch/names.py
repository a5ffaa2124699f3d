"""What the user calls the tensors and the modules that Dynamo names by where it found them."""

import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import fx

_MEMBER = re.compile(r"""\._(?:modules|parameters|buffers)\[(['"])(.*?)\1\]""")
_GETATTR = re.compile(r""", (['"])(.*?)\1\)""")
_VARIABLE = re.compile(r"^(?:getattr\()*[LG]\['(\w+)'\]")
_CELL = re.compile(r"^fn\.__closure__\[(\d+)\]\.cell_contents")
_ARGUMENT = re.compile(r"^args\[(\d+)\]")
_KEYWORD = re.compile(r"^kwargs\['(\w+)'\]")
_OWNER = re.compile(r"^(?:fn(?:\.__self__)?|self|__import_\w+)(?:\.|$)")


class Argument(NamedTuple):
    """The `label` and the `role` of a `frit.TensorReport`."""

    label: str
    role: str


class Names:
    """Names the inputs and the modules that Dynamo traced in a call of ``fn(*args)``."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self._arguments = _positional_names(fn.forward if isinstance(fn, torch.nn.Module) else fn)
        self._cells = fn.__code__.co_freevars if inspect.isfunction(fn) else ()

    def of_input(self, placeholder: fx.Node) -> Argument:
        source = getattr(getattr(placeholder, "_dynamo_source", None), "name", None)
        if not isinstance(source, str):
            return Argument(placeholder.name, "input")
        return Argument(self._plain(source), "parameter" if _MEMBER.search(source) else "input")

    def of_module(self, node: fx.Node) -> str:
        return self._plain(module_path(node))

    def _plain(self, source: str) -> str:
        """``L['fn']._modules['mlp']._parameters['weight']`` is ``mlp.weight``."""
        source = _VARIABLE.sub(r"\1", source)
        source = _KEYWORD.sub(r"\1", source)
        source = _GETATTR.sub(r".\2", _MEMBER.sub(r".\2", source))
        for pattern, names in (_CELL, self._cells), (_ARGUMENT, self._arguments):
            if (found := pattern.match(source)) and int(found[1]) < len(names):
                return names[int(found[1])] + source[found.end() :]
        return _OWNER.sub("", source)


def module_path(node: fx.Node) -> str:
    """Of the innermost module that called `node`, as its tracer spells it. Empty if there is none."""
    paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
    return str(paths[-1]) if paths else ""


def _positional_names(fn: Callable[..., Any]) -> tuple[str, ...]:
    try:
        parameters = inspect.signature(fn).parameters.values()
    except ValueError:  # Many of PyTorch's functions have no signature.
        return ()
    return tuple(x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD)
