"""Loops, whose bodies are defined once and never unrolled."""

from collections.abc import Callable, Sequence
from typing import Any, overload

from frit import _core
from frit._arguments import wrong_type
from frit._recorder import Recorder
from frit._values import Operand, Size, Tensor


class LoopOperators(Recorder):
    @overload
    def for_loop(self, count: Size, body: Callable[..., Any], carried: Operand) -> Tensor: ...

    @overload
    def for_loop(
        self, count: Size, body: Callable[..., Any], carried: Sequence[Operand]
    ) -> tuple[Tensor, ...]: ...

    def for_loop(
        self, count: Size, body: Callable[..., Any], carried: Operand | Sequence[Operand]
    ) -> Tensor | tuple[Tensor, ...]:
        """``for i in range(count): carried = body(i, *carried)``, and then `carried`.

        `body` is called once, and keeps the dtypes and shapes. It may use values from before the
        loop, but those that it makes cannot be used afterwards. The scalar ``i`` may be a start of
        a dynamic slice, but not a size. One value need not be in a list, and a carried scalar
        becomes a 0-d tensor.
        """
        if not callable(body):
            raise wrong_type("for_loop", "body", "a function", body)
        trips = self._operand(count, "for_loop", "count")
        firsts = _listed(carried)
        handles = self._operands(firsts, "for_loop", "carried")

        with self._transcript.body() as recorded:

            def define(trip: _core.Scalar, current: list[_core.Tensor]) -> list[_core.Value]:
                parameters = [self._as_scalar(trip), *map(self._as_tensor, current)]
                self._transcript.add_parameters(recorded, parameters)
                returned = _listed(body(*parameters))
                nexts = self._operands(returned, "for_loop", "the body's result")
                recorded.set_returned(returned)
                return nexts

            lasts = _core.for_loop(self._fusion, trips, define, handles)

        results = tuple(map(self._as_tensor, lasts))
        self._transcript.add("ops.for_loop", [count, recorded, firsts], {}, results)
        return results if isinstance(carried, list | tuple) else results[0]


def _listed(values: object) -> Sequence[object]:
    return values if isinstance(values, list | tuple) else [values]
