"""Runs a program eagerly and compiled, and says how the two differ and whose fault that is."""

import contextlib
import enum
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from frit.pytorch import backend as frit_backend
from fuzz.harness import observe
from fuzz.program import Program
from fuzz.rounding import RandomRounding, is_within_reach

_MOST_ROUNDINGS = 48


class Verdict(enum.Enum):
    AGREES = "agree with eager PyTorch"
    INVALID = "are refused by eager PyTorch"
    PYTORCH_ERRS = "differ under aot_eager too, where Frit has no part"
    FRIT_ERRS = "FAIL"


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    # Its first word is the kind of difference: "values", "strides", or the name of an exception.
    finding: str = ""

    def is_like(self, other: "Outcome") -> bool:
        return (
            self.verdict is other.verdict and self.finding.split()[:1] == other.finding.split()[:1]
        )


def check(program: Program, backend: Callable = frit_backend) -> Outcome:
    # With AVX-512, oneDNN's GELU of infinity is NaN. PyTorch's own is infinity.
    with warnings.catch_warnings(action="ignore"), torch.backends.mkldnn.flags(enabled=False):
        function, inputs = program.load()
        try:
            eager = {call: observe(function, inputs(call)) for call in program.calls}
        except Exception as error:
            return Outcome(Verdict.INVALID, _describe(error))
        if not (finding := _first_difference(program, backend, eager)):
            return Outcome(Verdict.AGREES)
        if excuse := _first_difference(program, "aot_eager", eager):
            return Outcome(Verdict.PYTORCH_ERRS, f"{finding}\n  aot_eager: {excuse}")
        return Outcome(Verdict.FRIT_ERRS, finding)


def _describe(error: Exception) -> str:
    cause = getattr(error, "inner_exception", error)
    return f"{type(cause).__name__} {str(cause).strip().partition(chr(10))[0][:300]}"


def _first_difference(program: Program, backend: Callable | str, eager: dict) -> str | None:
    function, inputs = program.load()
    torch.compiler.reset()
    compiled = torch.compile(function, backend=backend, dynamic=program.dynamic, fullgraph=True)
    for call, expected in eager.items():
        try:
            ours = observe(compiled, inputs(call))
        except Exception as error:
            return f"{_describe(error)} (call {call})"
        if finding := _compare(ours, expected, _roundings(program, call)):
            return f"{finding} (call {call})"
    return None


def _roundings(program: Program, call: int) -> Iterator[dict]:
    function, inputs = program.load()
    for seed in range(_MOST_ROUNDINGS):
        arguments = inputs(call)
        # An error may, say, bring an integer divisor to zero.
        with contextlib.suppress(RuntimeError):
            with RandomRounding(seed):
                seen = observe(function, arguments)
            yield seen


def _compare(ours: dict, eager: dict, roundings: Iterator[dict]) -> str | None:
    unexplained = {}
    for name in {**eager, **ours}:
        actual, expected = ours.get(name), eager.get(name)
        if not (torch.is_tensor(actual) and torch.is_tensor(expected)):
            if _summary(actual) != _summary(expected):
                return f"{name}: {_summary(actual)}, and not {_summary(expected)}"
        elif _summary(actual) != _summary(expected):
            return f"type of the {name}: {_summary(actual)}, and not {_summary(expected)}"
        else:
            unexplained[name] = ~is_within_reach(actual, expected, expected)

    while unexplained := {name: wrong for name, wrong in unexplained.items() if wrong.any()}:
        if (rounded := next(roundings, None)) is None:
            name, wrong = next(iter(unexplained.items()))
            place = tuple(wrong.nonzero()[0].tolist())
            return (
                f"{name}: {wrong.sum()} of {wrong.numel()} are wrong; at {list(place)} is "
                f"{ours[name][place].item()}, and not {eager[name][place].item()}"
            )
        for name, wrong in unexplained.items():
            wrong.logical_and_(~is_within_reach(ours[name], eager[name], rounded[name]))
    return None


def _summary(x: object) -> str:
    return f"{x.dtype}{list(x.shape)}" if torch.is_tensor(x) else str(x)
