"""Cuts a definition into definitions of one kernel each.

The compiler cuts its own graph, in which the calls are no longer to be seen. So this finds each
longest run of calls that is one kernel, by asking `explain`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from frit import _core, _devices
from frit._arrays import Borrowed
from frit._dtypes import DataType, from_core
from frit._errors import NoOutputError
from frit._indexing import IndexingOperators
from frit._reductions import ReductionOperators
from frit._replay import replay
from frit._stand_ins import dense_stand_in, sketched
from frit._transcript import Call
from frit._updates import flattened
from frit._values import Name, Scalar, Tensor, TensorName, Value

if TYPE_CHECKING:
    from frit._definition import FusionDefinition

_MEASURES = ("ops.size", "ops.shape", "ops.tensor_sizes")

# A run may end only beside one of these, or after an output.
_BOUNDARIES = {
    f"ops.{name}"
    for name in (*vars(ReductionOperators), *vars(IndexingOperators), "matmul", "linear")
} | {"ops.segment_set", "ops.cat"}

# These may raise an error, even if nothing uses their results.
_CAN_FAIL = {
    f"ops.{name}"
    for name in (
        *vars(IndexingOperators),
        "div",
        "floor_divide",
        "mod",
        "fmod",
        "remainder",
        "dynamic_slice",
        "dynamic_update_slice",
        "for_loop",
    )
}


@dataclass(frozen=True)
class Segment:
    definition: FusionDefinition
    origins: dict[int, int]
    """From the index of each of its inputs and outputs to that value's index in the whole."""
    kernels: int


def segments(whole: FusionDefinition, inputs: Sequence[object]) -> list[Segment]:
    cutter = _Cutter(whole, inputs)
    found: list[Segment] = []
    start = 0
    while not found or start < len(cutter.calls):
        start, segment = cutter.longest_from(start)
        found.append(segment)
    return found


class _Cutter:
    def __init__(self, whole: FusionDefinition, inputs: Sequence[object]) -> None:
        self._whole = whole
        self._transcript = transcript = whole.ops._transcript
        self._outputs = [call for call in transcript.calls if call.method == "add_output"]
        self._checks = [call for call in transcript.calls if call.method == "ops.check"]
        roots = [name for call in [*self._outputs, *self._checks] for name in call.operands]
        roots += [
            name for call in transcript.calls if call.method in _CAN_FAIL for name in call.results
        ]
        # It may update running statistics, even if nothing uses its results.
        roots += [call.results[0] for call in transcript.calls if call.method == "ops.batch_norm"]
        # Those that give tensors. Each segment computes for itself the scalars that it needs.
        self.calls = [
            call
            for call in transcript.calls_behind(roots)
            if call.method.startswith("ops.") and isinstance(call.results[0], TensorName)
        ]
        self._shapes, self._extents = self._measure(inputs)
        self._given = dict(zip(transcript.inputs, sketched(flattened(inputs)), strict=True))
        devices = [x.device for x in self._given.values() if isinstance(x, Borrowed)]
        self._device = next((device for device in devices if not device.is_cpu), _devices.CPU)

    def longest_from(self, start: int) -> tuple[int, Segment]:
        """The longest run of one kernel, or else the shortest of several, and where it ends."""
        end = len(self.calls)
        best = end, self._segment(start, end)
        while best[1].kernels > 1 and (end := end - 1) > start:
            if self._may_end_at(end) and (shorter := self._segment(start, end)).kernels != 0:
                best = end, shorter
        return best

    def _may_end_at(self, end: int) -> bool:
        pads = {call.results[0] for call in self.calls[:end] if call.method == "ops.pad"}
        if any(x.method == "ops.cat" and pads & set(x.operands) for x in self.calls[end:]):
            # With `manual_padding`, a cat looks through the pads that it is given.
            return False
        updated = {name for call in self.calls[:end] for name in _running_statistics(call)}
        if any(updated.intersection(call.operands) for call in self.calls[end:]):
            # A later segment would read their new values.
            return False
        last, following = self.calls[end - 1], self.calls[end]
        gives_output = any(call.args[0] in last.results for call in self._outputs)
        return gives_output or last.method in _BOUNDARIES or following.method in _BOUNDARIES

    def _measure(self, inputs: Sequence[object]) -> tuple[dict[int, list[int]], dict[int, int]]:
        """The shape of each tensor, and each scalar that is an extent. No element is computed."""
        probe, values = _new_definition(), dict[str, Value]()
        calls = [call for call in self._transcript.calls if call.method != "add_output"]
        replay((call.line for call in calls), probe, values)
        measured = [name for call in calls if call.method in _MEASURES for name in call.results]
        shapes = {
            name: cast("Tensor", values[repr(name)]).shape()
            for call in calls
            for name in call.results
            if isinstance(name, TensorName)
        }
        asked = [values[repr(name)] for name in measured]
        for scalar in [*asked, *(n for shape in shapes.values() for n in shape)]:
            probe.add_output(probe.ops.full([0, cast("Scalar", scalar)], False, DataType.Bool))
        if not probe._outputs:
            return {name: [] for name in shapes}, {}
        answers = (x.shape[1] for x in probe.explain(inputs).tensors if x.role == "output")
        extents: dict[int, int] = {name: next(answers) for name in measured}
        return {name: [next(answers) for _ in shape] for name, shape in shapes.items()}, extents

    def _segment(self, start: int, end: int) -> Segment:
        body, later = self.calls[start:end], self.calls[end:]
        made = {name for call in body for name in call.results}
        is_left = {name for call in self.calls for name in call.results}.isdisjoint
        # The last segment has the checks and the updates, so every other reads the old elements.
        finals = [call for call in self._outputs if call.kwargs or is_left(call.operands)]
        outputs = [call for call in self._outputs if not call.kwargs and call.args[0] in made]
        checks = [] if later else self._checks
        read_later = {name for call in [*later, *finals, *self._checks] for name in call.operands}
        passed_on = (made & read_later) - {name for call in outputs for name in call.operands}
        outputs += [Call("add_output", [x], {}) for x in sorted(passed_on)] if later else finals

        fd, values, origins = _new_definition(), dict[str, Value](), dict[int, int]()
        sources, scalar_calls = self._sources([*body, *checks, *outputs], made)
        arguments = []
        for name in sources:
            if name in self._extents:
                values[repr(name)] = fd.define_scalar(self._extents[name])
            else:
                origins[len(fd.ops._transcript.handles)] = int(name)
                values[repr(name)] = self._declare(fd, name)
                arguments.append(self._argument(name))
        replay((call.line for call in [*scalar_calls, *body, *checks, *outputs]), fd, values)
        origins |= {values[repr(call.args[0])].index: int(call.operands[0]) for call in outputs}
        try:
            return Segment(fd, origins, len(fd.explain(arguments).kernels))
        except NoOutputError:
            # Later calls need only the shapes of these.
            return Segment(fd, origins, 0)

    def _sources(self, calls: Sequence[Call], made: set[Name]) -> tuple[list[Name], list[Call]]:
        """The tensors, input scalars and extents that `calls` need, and their other scalars."""
        needed = {name for call in calls for name in call.operands} - made
        scalar_calls = []
        for call in reversed(self._transcript.calls):
            name = call.result
            if isinstance(name, Name) and name in needed and not self._is_source(name):
                needed = (needed - {name}) | set(call.operands)
                scalar_calls.append(call)
        return sorted(needed), scalar_calls[::-1]

    def _is_source(self, name: Name) -> bool:
        return name in self._shapes or name in self._given or name in self._extents

    def _declare(self, fd: FusionDefinition, name: Name) -> Value:
        handle = self._transcript.handles[name]
        if not isinstance(handle, _core.Tensor):
            return fd.define_scalar(dtype=from_core(handle.dtype))
        tensor = fd.define_tensor(self._shapes[name], dtype=from_core(handle.dtype))
        if handle in self._whole.ops._full_reductions:
            # This changes no element, but makes it promote as it does in the whole.
            return fd.ops.max(fd.ops.unsqueeze(tensor, 0))
        return tensor

    def _argument(self, name: Name) -> object:
        if name in self._given:
            return self._given[name]
        dtype = self._transcript.handles[name].dtype
        return dense_stand_in(self._shapes[name], dtype, self._device, len(self._given) + name)


def _running_statistics(call: Call) -> list[object]:
    if call.method != "ops.batch_norm":
        return []
    return [*call.args[3:5], call.kwargs.get("running_mean"), call.kwargs.get("running_var")]


def _new_definition() -> FusionDefinition:
    from frit._definition import FusionDefinition

    return FusionDefinition()
