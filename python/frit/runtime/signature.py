"""How the arguments and results of an exported module map to a model's inputs and outputs.

Each argument, and the result, is a tree, which the model's file holds as JSON:

    {"kind": "leaf", "position": 0}                      an input, or an output
    {"kind": "constant", "value": null}                  what the export was specialised to
    {"kind": "dict", "keys": ["a"], "items": [...]}      also "namedtuple" and "record"
    {"kind": "tuple", "items": [...]}                    also "list"
"""

import collections
import functools
import inspect
import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from frit.support.errors import BadTypeError, BadValueError

Tree: TypeAlias = dict[str, Any]


class Record(dict[str, Any]):
    """Stands for a result of some other class, such as a Hugging Face model's output.

    Its fields can be read by name, by position, or as attributes.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the result has no field {name!r}, only {', '.join(self)}")
        return self[name]

    def __getitem__(self, key: str | int | slice) -> Any:
        return super().__getitem__(key) if isinstance(key, str) else tuple(self.values())[key]


def leaf(position: int) -> Tree:
    return {"kind": "leaf", "position": position}


def constant(value: object) -> Tree:
    return {"kind": "constant", "value": value}


class Signature:
    def __init__(
        self, positional: Mapping[str, Tree], keywords: Mapping[str, Tree], result: Tree | None
    ) -> None:
        """With no `result`, a call returns the list of outputs."""
        self._stored = {"positional": positional, "keywords": keywords, "result": result}
        self._trees = {**positional, **keywords}
        self._result = result
        kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
        self.parameters = inspect.Signature(
            [
                inspect.Parameter(name, kind)
                for kind, trees in zip(kinds, (positional, keywords), strict=True)
                for name in trees
            ]
        )

    @classmethod
    def from_json(cls, text: str) -> "Signature":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(self._stored)

    def inputs(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[object]:
        try:
            given = self.parameters.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise BadTypeError(f"the model takes {self.parameters}: {error}") from None
        found: dict[int, object] = {}
        for name, value in given.items():
            _gather(self._trees[name], value, name, found)
        return [found[position] for position in sorted(found)]

    def result(self, outputs: list[Any]) -> Any:
        return outputs if self._result is None else _arranged(self._result, outputs)


def _gather(tree: Tree, given: Any, path: str, found: dict[int, object]) -> None:
    if tree["kind"] == "leaf":
        # The extension would take a list for several numbers.
        if isinstance(given, list | tuple):
            raise BadTypeError(f"{path} is a {type(given).__name__}; pass an array")
        found[tree["position"]] = given
    elif tree["kind"] == "constant":
        if type(given) is not type(tree["value"]) or repr(given) != repr(tree["value"]):
            raise BadValueError(
                f"{path} is {given!r}, but the model was exported for {tree['value']!r} alone"
            )
    else:
        keys = tree.get("keys", range(len(tree["items"])))
        for key, item, part in zip(keys, tree["items"], _parts(tree, given, path), strict=True):
            _gather(item, part, f"{path}[{key!r}]", found)


def _parts(tree: Tree, given: Any, path: str) -> Sequence[object]:
    count, keys = len(tree["items"]), tree.get("keys")
    if isinstance(given, list | tuple) and tree["kind"] != "dict" and len(given) == count:
        return given
    fields = given if isinstance(given, Mapping) else getattr(given, "__dict__", None)
    if keys is not None and fields is not None:
        present = {key for key, part in fields.items() if part is not None or key in keys}
        if present == set(keys):
            return [fields[key] for key in keys]
    wanted = f"a sequence of {count}" if keys is None else f"a dict with the keys {keys}"
    raise BadTypeError(f"{path} must be {wanted}, as it was in the export")


@functools.cache
def _named_tuple(*fields: str) -> Any:
    return collections.namedtuple("Result", fields)


def _arranged(tree: Tree, outputs: list[Any]) -> Any:
    kind = tree["kind"]
    if kind in ("leaf", "constant"):
        return outputs[tree["position"]] if kind == "leaf" else tree["value"]
    items = [_arranged(item, outputs) for item in tree["items"]]
    if kind in ("tuple", "list"):
        return tuple(items) if kind == "tuple" else items
    if kind == "namedtuple":
        return _named_tuple(*tree["keys"])(*items)
    return (dict if kind == "dict" else Record)(zip(tree["keys"], items, strict=True))
