"""The outputs of a definition, and which of them are returned in an updated input's memory."""

from collections.abc import Sequence

from frit import _core
from frit.runtime.program import Program
from frit.runtime.vectors import DeclaredVector
from frit.support.errors import BadValueError, NoOutputError


class Outputs:
    """An update that is added later changes what an output is, so outputs wait here."""

    def __init__(self, fusion: _core.Fusion) -> None:
        self._fusion = fusion
        self._returned: list[_core.Value] = []
        self._settled = 0
        # The position of each updated input, under that input and under its new value.
        self._homes: dict[_core.Value, int] = {}
        self._returned_inputs: dict[int, int] = {}

    def __bool__(self) -> bool:
        return bool(self._returned or self._homes)

    def add(self, value: _core.Value) -> None:
        self._returned.append(value)

    def add_update(self, target: _core.Tensor, value: _core.Tensor) -> None:
        position = self._fusion.add_update(target, value)
        self._homes[target] = position
        self._homes.setdefault(value, position)

    def finish(self, vectors: Sequence[DeclaredVector]) -> Program:
        for place, value in enumerate(self._returned[self._settled :], self._settled):
            if value in self._homes:
                self._returned_inputs[place] = self._homes[value]
            else:
                self._fusion.add_output(value)
        self._settled = len(self._returned)
        try:
            return Program(self._fusion, self._returned_inputs, vectors)
        except BadValueError as error:
            # Only the extension knows whether an operator has added an update.
            if self:
                raise
            raise NoOutputError(str(error)) from None
