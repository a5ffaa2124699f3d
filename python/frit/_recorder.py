"""The step between Python's arguments and the extension's values, which all operators share."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from frit import _arguments, _core
from frit._errors import BadValueError, InternalError, Unsupported
from frit._repro import attach_script
from frit._spellings import RESPELLED, respelled
from frit._transcript import Call, Transcript
from frit._values import Result, Scalar, Tensor, Value

if TYPE_CHECKING:
    from frit._operators import Operators


def recorded(name: str, operator: Callable[..., Any]) -> Callable[..., Any]:
    """`operator`, which now takes its older spellings, and adds its calls to the transcript."""
    method, has_old_spellings = f"ops.{name}", name in RESPELLED

    @functools.wraps(operator)
    def record(self: Recorder, /, *args: Any, **kwargs: Any) -> Any:
        if self._is_in_operator:
            return operator(self, *args, **kwargs)
        if has_old_spellings:
            args, kwargs = respelled(name, args, kwargs)
        self._is_in_operator = True
        try:
            try:
                result = operator(self, *args, **kwargs)
            except Unsupported:
                result = _with_folded_scalars(functools.partial(operator, self), args, kwargs)
        except InternalError as error:
            lines = [*self._transcript.lines(), Call.of(method, args, kwargs).line]
            attach_script(error, lines, None)
            raise
        finally:
            self._is_in_operator = False
        self._transcript.add(method, args, kwargs, result)
        return result

    return record


def _with_folded_scalars(
    operator: Callable[..., Any], args: Sequence[object], kwargs: dict[str, object]
) -> Any:
    # Imported only now, since it makes definitions.
    from frit._folding import folded

    return operator(*folded(args), **dict(zip(kwargs, folded(kwargs.values()), strict=True)))


class Recorder:
    """Owns a fusion. In each method, `operator` and `role` say what an error is about."""

    def __init__(self) -> None:
        self._fusion = _core.Fusion()
        self._transcript = Transcript()
        # The operators that another one calls stay out of the transcript.
        self._is_in_operator = False
        self._full_reductions: set[_core.Value] = set()
        # Whether a program has been made of the fusion, and no input or output added since.
        self._is_finished = False

    def _admit_effect(self, operator: str, effect: str) -> None:
        """For an operator that runs even if no output needs it."""
        if self._is_finished:
            raise BadValueError(
                f"{operator}: it {effect}, but the definition has already been executed or "
                "explained without it; add it before that, or to a copy from frit.clone"
            )

    def _value(self, index: int) -> Value:
        """The very object that its call returned, if anyone still holds that."""
        value = self._transcript.live_values[index]()
        if value is None:
            value = self._wrap(self._transcript.handles[index])
            value._name = value._Name(index)
            self._transcript.live_values[index] = weakref.ref(value)
        return value

    def _apply(self, operator: str, *operands: object) -> Result:
        handles = [
            x._handle
            if isinstance(x, Value) and x._ops is self
            else self._operand(x, operator, f"operand {k}")
            for k, x in enumerate(operands)
        ]
        if self._full_reductions.isdisjoint(handles) or not _have_rival_dtypes(handles):
            return self._wrap(_core.apply(operator, handles))
        # In nvFuser, the result of a full reduction promotes as if it still had an axis.
        raised = [
            _core.unsqueeze(cast("_core.Tensor", x), 0) if x in self._full_reductions else x
            for x in handles
        ]
        result = cast("_core.Tensor", _core.apply(operator, raised))
        return self._wrap(result if any(x.rank for x in handles) else _core.reshape(result, []))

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


def _have_rival_dtypes(operands: Sequence[_core.Value]) -> bool:
    """Whether their ranks could decide the promotion. Bool yields to any dtype at any rank."""
    return len({x.dtype for x in operands} - {_core.DType.bool}) > 1 and (
        sum(isinstance(x, _core.Tensor) for x in operands) > 1
    )
