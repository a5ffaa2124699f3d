"""Cuts a definition into one definition for each of its kernels.

The report says which primitives each kernel computes, and each primitive comes from one call. A
call belongs to the segment of the last kernel that computes any of it. An earlier segment that
needs its result computes it too, as the earlier kernel does.

    T1 = exp(T0)                 kernel 0 computes exp and sum       segment 0: T1, T2 -> T2
    T2 = sum(T1, [0])            kernel 1 computes exp and div       segment 1: T1, T3 -> T3
    T3 = div(T1, T2)
"""

import bisect
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from frit.graph.dtypes import DataType, from_core
from frit.graph.values import Value
from frit.nvfuser.operators import COLLECTIVES
from frit.nvfuser.recording import Recording
from frit.nvfuser.replay import replay
from frit.nvfuser.transcript import SIZE_QUERIES, Call, Name, TensorName, Transcript
from frit.report import Report

_Segment = TypeVar("_Segment", bound=Recording)

_RANDOM = ("uniform", "normal", "rand_like", "randn_like")
# A second call of one of these would draw other numbers, or repeat an effect.
_UNREPEATABLE = {f"ops.{name}" for name in (*_RANDOM, *COLLECTIVES, "for_loop", "batch_norm")}


@dataclass
class _Part:
    calls: list[Call]
    kept: set[Name]
    """The results that later parts take as inputs, instead of computing them again."""


def segments(
    whole: Recording, report: Report, inputs: Sequence[object], make: Callable[[], _Segment]
) -> dict[_Segment, dict[int, int]]:
    """Each segment in order, with the index in `whole` of each of its inputs and outputs."""
    transcript = whole.ops._transcript
    parts = _parts(transcript, report, whole._finish().executable.updated_inputs)
    _add_outputs(parts, transcript)
    sources = [_sources(part.calls) for part in parts]
    sizes = _measure(transcript, sorted(set().union(*sources)), inputs)
    return dict(
        _define(make(), whole, part.calls, names, sizes)
        for part, names in zip(parts, sources, strict=True)
    )


def _parts(transcript: Transcript, report: Report, updated: Collection[int]) -> list[_Part]:
    """The last part has all that is left: the checks, and the calls whose results are unused."""
    calls = [call for call in transcript.calls if call.method != "add_output"]
    # Extents become constants, so that no tensor is passed on only for its shape.
    available = {*transcript.inputs, *_results(x for x in calls if x.method in SIZE_QUERIES)}
    is_shared = _shares_updated_input(transcript, updated)
    parts = []
    for own in _calls_by_step(transcript, report)[:-1]:
        body = transcript.calls_behind(_results(own), available)
        if is_shared and any(call.method == "ops.batch_norm" for call in body):
            # A later segment would read the new running statistics.
            break
        if kept := _results([*own, *(x for x in body if x.method in _UNREPEATABLE)]) - available:
            parts.append(_Part(body, kept))
            available |= kept

    placed = {id(call) for part in parts for call in part.calls}
    left = [x for x in transcript.calls if id(x) not in placed]
    roots = _results(left) | {name for call in left for name in call.operands}
    checks = [call for call in left if call.method == "ops.check"]
    return [*parts, _Part([*transcript.calls_behind(roots, available), *checks], set())]


def _calls_by_step(transcript: Transcript, report: Report) -> list[list[Call]]:
    """For each step, the calls of tensors that it is the last to compute."""
    calls = [call for call in transcript.calls if call.results]
    last_nodes = (max(transcript.handles[name].id for name in call.results) for call in calls)
    ends = list(itertools.accumulate(last_nodes, max))
    last_steps = {
        bisect.bisect_left(ends, node): place
        for place, step in enumerate(report.steps)
        for node in (*(op.node for op in step.operators), *step.result_nodes)
    }
    # With `manual_padding`, a cat looks through the pads that it is given.
    joined = {name for call in calls if call.method == "ops.cat" for name in call.operands}
    steps: list[list[Call]] = [[] for _ in report.steps]
    for place, call in enumerate(calls):
        is_joined_pad = call.method == "ops.pad" and call.results[0] in joined
        if place in last_steps and isinstance(call.results[0], TensorName) and not is_joined_pad:
            steps[last_steps[place]].append(call)
    return steps


def _shares_updated_input(transcript: Transcript, updated: Collection[int]) -> bool:
    """Whether an updated input, or a cast of one, has several readers."""
    names = {transcript.inputs[position] for position in updated}
    casts = (x for x in transcript.calls if x.method == "ops.cast" and x.operands[:1])
    names |= _results(call for call in casts if call.operands[0] in names)
    return any(sum(name in call.operands for call in transcript.calls) > 1 for name in names)


def _add_outputs(parts: Sequence[_Part], transcript: Transcript) -> None:
    """The last part has every update, so that all the others read the old elements."""
    waiting = [call for call in transcript.calls if call.method == "add_output"]
    # An earlier part's output could be a view of an input that is then overwritten.
    has_updates = any(call.kwargs for call in waiting)
    for part in () if has_updates else parts:
        part.calls += [call for call in waiting if call.operands[0] in part.kept]
        waiting = [call for call in waiting if call.operands[0] not in part.kept]
    parts[-1].calls += waiting

    read_later = set(_sources(parts[-1].calls))
    for part in reversed(parts[:-1]):
        returned = {call.operands[0] for call in part.calls if call.method == "add_output"}
        passed_on = (part.kept & read_later) - returned
        # A part that only tests for errors still needs an output.
        names = sorted(passed_on) if passed_on or returned else [max(part.kept)]
        part.calls += [Call("add_output", [name], {}) for name in names]
        read_later.update(_sources(part.calls))


def _results(calls: Iterable[Call]) -> set[Any]:
    return {name for call in calls for name in call.results}


def _sources(calls: Sequence[Call]) -> list[Name]:
    return sorted({name for call in calls for name in call.operands} - _results(calls))


def _measure(
    transcript: Transcript, names: Sequence[Name], inputs: Sequence[object]
) -> dict[Name, list[int]]:
    """The shapes of the tensors among `names`, and the values of the extents.

    They are read from the report of a copy, whose outputs are empty tensors with those extents.
    """
    names = [x for x in names if isinstance(x, TensorName) or x not in transcript.inputs]
    if not names:
        return {}
    probe, values = Recording(), dict[str, Any]()
    replay((x.line for x in transcript.calls if x.method != "add_output"), probe, values)
    for value in (values[repr(name)] for name in names):
        extents = value.shape() if value.is_tensor() else [value]
        probe.add_output(probe.ops.full([0, *extents], False, DataType.Bool))
    outputs = (x for x in probe._finish().explain(inputs).tensors if x.role == "output")
    return {name: output.shape[1:] for name, output in zip(names, outputs, strict=True)}


def _define(
    fd: _Segment,
    whole: Recording,
    calls: Sequence[Call],
    sources: Sequence[Name],
    sizes: dict[Name, list[int]],
) -> tuple[_Segment, dict[int, int]]:
    values: dict[str, Value] = {}
    origins = {}
    for name in sources:
        handle = whole.ops._transcript.handles[name]
        if not isinstance(name, TensorName) and name in sizes:
            values[repr(name)] = fd.define_scalar(sizes[name][0])
            continue
        origins[len(fd.ops._transcript.handles)] = int(name)
        if not isinstance(name, TensorName):
            values[repr(name)] = fd.define_scalar(dtype=from_core(handle.dtype))
            continue
        tensor = fd.define_tensor(sizes[name], dtype=from_core(handle.dtype))
        # The reduction changes no element, but makes it promote as it does in the whole.
        is_reduced = handle in whole.ops._full_reductions
        values[repr(name)] = fd.ops.max(fd.ops.unsqueeze(tensor, 0)) if is_reduced else tensor
    replay((call.line for call in calls), fd, values)
    returned = (x.operands[0] for x in calls if x.method == "add_output" and not x.kwargs)
    pairs = zip(fd.ops._transcript.outputs, returned, strict=True)
    return fd, origins | {int(own): int(origin) for own, origin in pairs}
