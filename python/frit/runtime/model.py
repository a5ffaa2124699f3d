"""A stored model, which runs with no PyTorch."""

import contextlib
import os
import threading
from typing import Any

from frit import _core
from frit.report import Report
from frit.runtime.program import Program
from frit.runtime.signature import Signature, leaf
from frit.support.files import PathLike


class Model:
    """Call it as the module that was exported, on any arrays that `execute` takes.

    The buffers that it updates, such as a KV cache, are its *state*, and last between calls. Any
    number of threads may call it. If it has state, they take turns.
    """

    def __init__(self, loaded: _core.Model) -> None:
        self._loaded = loaded
        self._program = Program(loaded)
        self._turn = threading.Lock() if loaded.has_state else contextlib.nullcontext()
        if loaded.signature:
            self._signature = Signature.from_json(loaded.signature)
        else:  # C++ saved it.
            inputs = {name: leaf(k) for k, name in enumerate(loaded.input_names)}
            self._signature = Signature(inputs, {}, None)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        inputs = self._signature.inputs(args, kwargs)
        with self._turn:
            return self._signature.result(self._program.run(inputs, None))

    def explain(self, /, *args: object, **kwargs: Any) -> Report:
        """Describes what that call would run, and changes no state.

        It also takes a definition's `target`, unless the module has an argument of that name.
        """
        is_taken = "target" in self._signature.parameters.parameters
        target = None if is_taken else kwargs.pop("target", None)
        report = self._program.explain(self._signature.inputs(args, kwargs), target)
        tensors = {tensor.name: tensor for tensor in report.tensors}
        for position, name in enumerate(self._loaded.input_names + self._loaded.weight_names):
            tensors[f"in{position}"].label = name
        return report

    def reset(self) -> None:
        """Gives the state the values that it had when it was exported."""
        with self._turn:
            self._loaded.reset()

    def __repr__(self) -> str:
        return f"<frit.Model {self._signature.parameters}>"


def load(path: PathLike) -> Model:
    """Opens a file that `frit.export` wrote. It must not be overwritten in place while in use."""
    return Model(_core.load(os.path.expanduser(path)))
