"""A program is Python source, held in the pieces that shrinking takes out."""

import contextlib
import inspect
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from fuzz import harness

# A number, in each of a program's calls.
PerCall = tuple[int, ...]

_VARIABLE = re.compile(r"\b[xt]\d+\b")

_ENDING = """
compiled = torch.compile(program, backend="frit", dynamic={dynamic}, fullgraph=True)
for call in {calls}:
    ours, eager = attempt(compiled, inputs(call)), attempt(program, inputs(call))
    errors = ours.pop("error", None), eager.pop("error", None)
    assert (errors[0] is None) == (errors[1] is None), errors
    torch.testing.assert_close(ours, eager, equal_nan=True)
"""


def variables(source: str) -> list[str]:
    return _VARIABLE.findall(source)


def spell(values: PerCall) -> str:
    return str(values[0]) if len(set(values)) == 1 else f"{values}[call]"


def spell_shape(shape: Sequence[PerCall]) -> str:
    return f"[{', '.join(map(spell, shape))}]"


def shape_in_each_call(tensors: Sequence[torch.Tensor]) -> list[PerCall]:
    return list(zip(*(x.shape for x in tensors), strict=True))


@dataclass(frozen=True)
class Input:
    name: str
    # An expression, which may use `call` and earlier inputs.
    values: str
    # The other arguments of `laid_out`.
    layout: str = ""
    requires_grad: bool = False

    def __str__(self) -> str:
        tensor = f"laid_out({self.values}, {self.layout})" if self.layout else self.values
        return f"{self.name} = {tensor}{'.requires_grad_()' * self.requires_grad}"


@dataclass(frozen=True)
class Statement:
    # None for an update in place.
    name: str | None
    source: str

    def __str__(self) -> str:
        return f"{self.name} = {self.source}" if self.name else self.source


@dataclass(frozen=True)
class Program:
    seed: int
    inputs: tuple[Input, ...]
    statements: tuple[Statement, ...]
    outputs: tuple[str, ...]
    calls: tuple[int, ...]
    # As for `torch.compile`.
    dynamic: bool | None

    def __str__(self) -> str:
        names = ", ".join(x.name for x in self.inputs)
        body = _indented(*self.statements, f"return [{', '.join(self.outputs)}]")
        arguments = _indented(*self.inputs, f"return [{names}]")
        return f"def program({names}):\n{body}\n\n\ndef inputs(call):\n{arguments}\n"

    def load(self, **replacements):
        """The functions `program` and `inputs`. The traceback of a crash shows the seed."""
        scope = new_scope(**replacements)
        exec(compile(str(self), f"<seed {self.seed}>", "exec"), scope)
        return scope["program"], scope["inputs"]

    def trace(self, call: int) -> dict:
        """Every variable that an eager run makes, before any error."""
        scope = new_scope(call=call)
        with contextlib.suppress(*harness.REFUSALS):
            exec("\n".join(map(str, (*self.inputs, *self.statements))), scope)
        return scope

    def without_gradients(self) -> "Program":
        return replace(self, inputs=tuple(replace(x, requires_grad=False) for x in self.inputs))

    def script(self, finding: str) -> str:
        """Needs only PyTorch and Frit."""
        heading = textwrap.indent(f"Seed {self.seed}: {finding}", "# ")
        ending = _ENDING.format(dynamic=self.dynamic, calls=list(self.calls))
        return f"{heading}\n{inspect.getsource(harness)}\n\n{self}\n{ending}"


def new_scope(**names) -> dict:
    public = {name: x for name, x in vars(harness).items() if not name.startswith("_")}
    return {"__name__": "generated", **public, **names}


def _indented(*lines: object) -> str:
    return textwrap.indent("\n".join(map(str, lines)), "    ")
