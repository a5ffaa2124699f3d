"""Defines and runs small fusions, for tests."""

from collections.abc import Callable, Sequence
from typing import Any

import frit
from frit import DataType

_SCALAR_DTYPES = {
    bool: DataType.Bool,
    int: DataType.Int,
    float: DataType.Double,
    complex: DataType.ComplexDouble,
}


def define(
    body: Callable[..., Any], *inputs: Any, static: bool = False, updates: int = 0
) -> frit.FusionDefinition:
    """The fusion whose outputs are ``body(fd.ops, *values)``, with one value like each input.

    The first `updates` of them overwrite the first inputs.
    """
    with frit.FusionDefinition() as fd:
        values = [
            fd.define_scalar(dtype=_SCALAR_DTYPES[type(given)])
            if type(given) in _SCALAR_DTYPES
            else fd.from_array(given, static_sizes=static)
            for given in inputs
        ]
        outputs = body(fd.ops, *values)
        for place, output in enumerate(outputs if isinstance(outputs, tuple) else (outputs,)):
            fd.add_output(output, alias_input=values[place] if place < updates else None)
    return fd


def run(body: Callable[..., Any], *inputs: Any, static: bool = False) -> Any:
    (output,) = define(body, *inputs, static=static).execute(inputs)
    return output


def interpret(fd: frit.FusionDefinition, inputs: Sequence[object]) -> list[Any]:
    """What `validate` compares with: the outputs, and then the updated inputs."""
    program = fd._finish()
    return program.arranged(program.executable.interpret(inputs, program.draw_seed()))
