"""What the user calls the tensors and the modules that Dynamo names by where it found them."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import fx

_MEMBER = re.compile(r"""\._(?:modules|parameters|buffers)\[(['"])(.*?)\1\]""")
_GETATTR = re.compile(r""", (['"])(.*?)\1\)""")
_VARIABLE = re.compile(r"^(?:getattr\()*[LG]\['(\w+)'\]")
_CELL = re.compile(r"^fn\.__closure__\[(\d+)\]\.cell_contents")
_ARGUMENT = re.compile(r"^args\[(\d+)\]")
_KEYWORD = re.compile(r"^kwargs\['(\w+)'\]")
_SELF = re.compile(r"^(?:getattr\()*L\['self'\]")
_OWNER = re.compile(r"^(?:fn(?:\.__self__)?|self|__import_\w+)(?:\.|$)")


class Argument(NamedTuple):
    """The `label` and the `role` of a `frit.TensorReport`."""

    label: str
    role: str


class Names:
    """Names the inputs and the modules that Dynamo traced in a call of ``fn(*args)``."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        root: Any = getattr(fn, "__self__", fn)
        # After `Module.compile`, it is the method behind the module's `__call__`.
        is_call = root is fn or getattr(fn, "__name__", "") == "_call_impl"
        is_module = isinstance(root, torch.nn.Module)
        self._arguments = _positional_names(root.forward if is_module and is_call else fn)
        self._cells = fn.__code__.co_freevars if inspect.isfunction(fn) else ()
        state = (*root.named_parameters(), *root.named_buffers()) if is_module else ()
        self._paths = {id(x): path for path, x in state}
        # The path of the module whose method the running graph was traced from.
        self._scope = ""

    @staticmethod
    def source_of(placeholder: fx.Node) -> str:
        """Where Dynamo found an input of its graph."""
        source = getattr(getattr(placeholder, "_dynamo_source", None), "name", None)
        return source if isinstance(source, str) else placeholder.name

    def enter_graph(self, sources: Sequence[str], args: Sequence[object]) -> None:
        """After a graph break, `self` may be any submodule. Its parameters show which.

        If ``L['self'].up.weight`` is `layers.2.mlp.up.weight`, then `self` is `layers.2.mlp`.
        """
        self._scope = ""
        for source, x in zip(sources, args, strict=True):
            path, ending = self._paths.get(id(x), ""), f".{self._plain(source)}"
            if _SELF.match(source) and path.endswith(ending):
                self._scope = path.removesuffix(ending)
                return

    def of_input(self, source: str) -> Argument:
        return Argument(self._scoped(source), "parameter" if _MEMBER.search(source) else "input")

    def of_module(self, node: fx.Node) -> str:
        paths = _module_paths(node)
        # A global module that a model calls, as for a RoPE, is no part of the model's tree.
        own = [x for x in paths if not x.startswith("G[") or _root(x) == _root(paths[0])]
        return self._scoped(own[-1]) if own else self._scope

    def _scoped(self, source: str) -> str:
        scope = self._scope if _SELF.match(source) else ""
        return ".".join(filter(None, [scope, self._plain(source)]))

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
    """Of the innermost module that called `node`, as its tracer spells it, or else empty."""
    paths = _module_paths(node)
    return paths[-1] if paths else ""


def _module_paths(node: fx.Node) -> list[str]:
    return [str(path) for path, _ in (node.meta.get("nn_module_stack") or {}).values()]


def _root(source: str) -> list[str]:
    return _VARIABLE.findall(source)


def _positional_names(fn: Callable[..., Any]) -> tuple[str, ...]:
    try:
        parameters = inspect.signature(fn).parameters.values()
    except ValueError:  # Many of PyTorch's functions have no signature.
        return ()
    return tuple(x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD)
