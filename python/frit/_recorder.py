"""The step between Python's arguments and the extension's values, which all operators share."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from frit import _arguments, _core
from frit._errors import BadValueError
from frit._values import Result, Scalar, Tensor, Value

if TYPE_CHECKING:
    from frit._operators import Operators


class Recorder:
    """Owns a fusion. In each method, `operator` and `role` say what an error is about."""

    def __init__(self) -> None:
        self._fusion = _core.Fusion()

    def _apply(self, operator: str, *operands: object) -> Result:
        handles = [self._operand(x, operator, f"operand {k}") for k, x in enumerate(operands)]
        return self._wrap(_core.apply(operator, handles))

    def _operand(self, given: object, operator: str, role: str) -> _core.Value:
        if not isinstance(given, Value):
            wanted = "a frit.Tensor, a frit.Scalar or a number"
            return self._fusion.constant(_arguments.number(given, operator, role, wanted))
        if given._ops is not self:
            raise BadValueError(f"{operator}: {role}, a {given!r}, belongs to another definition")
        return given._handle

    def _operands(self, given: object, operator: str, role: str) -> list[_core.Value]:
        items = _arguments.sequence(given, operator, role)
        return [self._operand(x, operator, f"{role}[{k}]") for k, x in enumerate(items)]

    def _tensor(self, given: object, operator: str, role: str = "arg") -> _core.Tensor:
        if not isinstance(given, Tensor):
            raise _arguments.wrong_type(operator, role, "a frit.Tensor", given)
        return cast("_core.Tensor", self._operand(given, operator, role))

    def _optional_tensor(self, given: object, operator: str, role: str) -> _core.Tensor | None:
        return None if given is None else self._tensor(given, operator, role)

    def _wrap(self, handle: _core.Value) -> Result:
        return (
            self._as_tensor(handle) if isinstance(handle, _core.Tensor) else self._as_scalar(handle)
        )

    def _as_tensor(self, handle: _core.Value) -> Tensor:
        return Tensor(cast("Operators", self), handle)

    def _as_scalar(self, handle: _core.Value) -> Scalar:
        return Scalar(cast("Operators", self), handle)
