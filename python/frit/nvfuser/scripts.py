"""The Python that rebuilds a definition, from the lines of its transcript."""

from collections.abc import Sequence
from typing import Any

from frit.nvfuser.transcript import indented
from frit.runtime.repro import attach_script, repro_script
from frit.support.errors import InternalError

_EXECUTE = "execute(inputs)"


def function_source(name: str, lines: Sequence[str]) -> str:
    return f"def {name}(fd: FusionDefinition) -> None:\n{indented(lines or ['pass'])}"


def definition_script(
    lines: Sequence[str], inputs: Sequence[Any] | None, call: str = _EXECUTE
) -> str:
    """Without `inputs`, the script stops once the fusion is defined."""
    function = function_source("nvfuser_fusion", lines)
    definition = f"{function}\n\nwith FusionDefinition() as fd:\n    nvfuser_fusion(fd)\n"
    imports = ["from frit import DataType, FusionDefinition"]
    return repro_script(imports, definition, inputs, f"fd.{call}")


def attach_definition(
    error: InternalError, lines: Sequence[str], inputs: Sequence[Any] | None, call: str = _EXECUTE
) -> None:
    attach_script(error, lambda given: definition_script(lines, given, call), inputs)
