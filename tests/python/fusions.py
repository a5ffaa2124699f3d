"""Defines and runs small fusions, for tests."""

from collections.abc import Callable
from typing import Any

import frit
from frit import DataType

_SCALAR_DTYPES = {bool: DataType.Bool, int: DataType.Int, float: DataType.Double}


def define(body: Callable[..., Any], *inputs: Any, static: bool = False) -> frit.FusionDefinition:
    """The fusion whose output is ``body(fd.ops, *values)``, with one value like each input."""
    with frit.FusionDefinition() as fd:
        values = [
            fd.define_scalar(dtype=_SCALAR_DTYPES[type(given)])
            if type(given) in _SCALAR_DTYPES
            else fd.from_array(given, static_sizes=static)
            for given in inputs
        ]
        fd.add_output(body(fd.ops, *values))
    return fd


def run(body: Callable[..., Any], *inputs: Any, static: bool = False) -> Any:
    (output,) = define(body, *inputs, static=static).execute(inputs)
    return output
