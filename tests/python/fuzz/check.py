"""Runs a program eagerly and compiled, and says how the two differ."""

import enum
import itertools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
import torch._dynamo.exc

from frit.pytorch import backend as frit_backend
from fuzz.harness import attempt
from fuzz.program import Program
from fuzz.rounding import RandomRounding, is_within_reach

_MOST_ROUNDINGS = 48
_FAILURES_TO_CAPTURE = (torch._dynamo.exc.TorchDynamoException, AssertionError)


class Verdict(enum.Enum):
    AGREES = "agree with eager PyTorch"
    BOTH_RAISE = "raise an error, as in eager PyTorch"
    NOT_CAPTURED = "fail in Dynamo, before any backend is called"
    FAILS = "FAIL"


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
        torch.compiler.reset()
        compiled = torch.compile(function, backend=backend, dynamic=program.dynamic, fullgraph=True)
        verdict = Verdict.AGREES
        for call in program.calls:
            eager, ours = (attempt(f, inputs(call)) for f in (function, compiled))
            if "error" in eager:
                verdict, finding = Verdict.BOTH_RAISE, _after_error(program, call, ours, eager)
            elif isinstance(ours.get("error"), _FAILURES_TO_CAPTURE) and not _is_captured(program):
                return Outcome(Verdict.NOT_CAPTURED, _describe(ours["error"]))
            elif "error" in ours:
                finding = _describe(ours["error"])
            else:
                finding = _compare(ours, eager, _roundings(program, call))
            if finding:
                return Outcome(Verdict.FAILS, f"{finding} (call {call})")
        return Outcome(verdict)


def _is_captured(program: Program) -> bool:
    function, inputs = program.load()
    torch.compiler.reset()
    captured = torch.compile(function, backend="eager", dynamic=program.dynamic, fullgraph=True)
    errors = (attempt(captured, inputs(call)).get("error") for call in program.calls)
    return not any(isinstance(error, _FAILURES_TO_CAPTURE) for error in errors)


def _after_error(program: Program, call: int, ours: dict, eager: dict) -> str | None:
    """Each element of an input must have a value that it had at some point in the eager run."""
    if "error" not in ours:
        return f"no error, where eager has {_describe(eager['error'])}"
    memories = {name: x for name, x in ours.items() if name.startswith("memory")}
    wrong = {name: torch.ones_like(x, dtype=torch.bool) for name, x in memories.items()}
    for count in range(len(program.statements) + 1):
        start = replace(program, statements=program.statements[:count], outputs=())
        function, inputs = start.load()
        seen = attempt(function, inputs(call))
        for rounded in itertools.chain([seen], _roundings(start, call)):
            if not any(x.any() for x in wrong.values()):
                return None
            for name, x in memories.items():
                wrong[name] &= ~is_within_reach(x, seen[name], rounded[name])
    return next(
        (f"{name} is changed by a call that raised" for name in wrong if wrong[name].any()), None
    )


def _describe(error: Exception) -> str:
    cause = getattr(error, "inner_exception", error)
    return f"{type(cause).__name__} {str(cause).strip().partition(chr(10))[0][:300]}"


def _roundings(program: Program, call: int) -> Iterator[dict]:
    # A checkpoint would recompute with other errors, and then miss its own maxima.
    function, inputs = program.load(checkpointed=lambda block, x: block(x))
    for seed in range(_MOST_ROUNDINGS):
        arguments = inputs(call)
        with RandomRounding(seed):
            seen = attempt(function, arguments)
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
        # An error may, say, bring an integer divisor to zero.
        for name, wrong in () if "error" in rounded else unexplained.items():
            wrong.logical_and_(~is_within_reach(ours[name], eager[name], rounded[name]))
    return None


def _summary(x: object) -> str:
    return f"{x.dtype}{list(x.shape)}" if torch.is_tensor(x) else str(x)
