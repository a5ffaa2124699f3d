"""A few programs, and that the fuzzer reaches every template and notices small differences."""

import re
from dataclasses import replace
from unittest import mock

import pytest
import torch

from frit.pytorch.lowerings import registry
from fuzz import operators
from fuzz.blanks import COMPLEX, FLOAT8, UNSIGNED
from fuzz.check import Verdict, check
from fuzz.generate import TABLES, Draft, generate
from fuzz.program import Input, Program, Statement
from fuzz.shrink import shrink

aten = torch.ops.aten


@pytest.mark.parametrize("seed", range(8))
def test_a_random_program_agrees_with_eager(seed):
    program = generate(seed)
    outcome = check(program)
    assert outcome.verdict in (Verdict.AGREES, Verdict.BOTH_RAISE), program.script(outcome.finding)


def test_a_program_depends_on_its_seed_alone():
    assert generate(7) == generate(7)
    assert generate(7).statements != generate(8).statements


def test_eager_accepts_every_template():
    updates = [*operators.UPDATES, *operators.COMPLEX_UPDATES]

    def is_accepted(template):
        is_update = template in updates
        return any(Draft(seed).add(template, is_update=is_update) for seed in range(200))

    templates = [*updates, *(x for table, _ in TABLES for x in table)]
    assert [x for x in templates if not is_accepted(x)] == []


def test_programs_have_every_dtype_and_use_them_in_every_way():
    sources = [str(generate(seed)) for seed in range(250)]
    wanted = [
        *(rf"numbers\(.*, {dtype}, " for dtype in {*COMPLEX, *FLOAT8, *UNSIGNED}),
        r"lazy=torch\.conj",
        r"complex\d+, .*\.requires_grad_",
        *(rf"(?m)^ +[xt]\d+\.{view}" for view in ("real", "imag", r"conj\(\)")),
        *(rf"\.{name}\(" for name in ("view_as_real", "view_as_complex", "polar", "argsort")),
        *(rf"(?s)\.{name}\(.*\.requires_grad_" for name in ("sort", "topk")),
        r"\.to\(torch\.float8_\w+\)\.to\(",
        r"\.view\(torch\.u?int\d+\)",
    ]
    assert [x for x in wanted if not any(re.search(x, source) for source in sources)] == []


def written(*lines, dtype=torch.float32, layout=""):
    """A program that returns what its last line makes."""
    statements = tuple(Statement(f"t{k}", line) for k, line in enumerate(lines))
    x = Input("x0", f"numbers([9, 40], {dtype}, 0, 'normal')", layout)
    return Program(0, (x,), statements, (statements[-1].name,), (0,), dynamic=False)


def spoiling(spoil):
    """A backend that is right, until `spoil` has had its input and its result."""
    return lambda module, _: lambda x: [spoil(x, *module(x))]


FAULTS = {
    "values": lambda x, y: y * 1.00002,
    "type": lambda x, y: y.double(),
    "strides": lambda x, y: y.t().contiguous().t(),
    "memory": lambda x, y: (x.as_strided([1], [1], 0).zero_(), y)[1],
}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_small_fault_is_noticed(kind):
    program = written("x0.exp()", "t0 * t0.sum(1, True)", layout="[1, 0], offset=1")
    outcome = check(program, spoiling(FAULTS[kind]))
    assert outcome.verdict is Verdict.FAILS
    assert outcome.finding.startswith(kind)


@pytest.mark.parametrize(
    "line", ["x0.flip(0)", "x0 * x0", "(x0.abs() + 1 + x0).log()", "x0 @ x0.mH"]
)
def test_a_small_fault_in_an_imaginary_part_is_noticed(line):
    program = written(line, dtype=torch.complex64)
    tilted = spoiling(lambda x, y: torch.complex(y.real, y.imag * 1.001))
    assert check(program, tilted).finding.startswith("values")


def test_only_near_ties_may_be_sorted_otherwise():
    def unstable(x, y):
        return x.size(1) - 1 - x.to(torch.int8).flip(1).argsort(dim=1, stable=True)

    ties = written("x0.to(torch.int8).argsort(dim=1, stable=True)")
    assert check(ties, spoiling(unstable)).verdict is Verdict.FAILS
    near_ties = written("(x0 + 1 - x0).argsort(dim=1, stable=True)")
    assert check(near_ties, spoiling(lambda x, y: y.flip(1))).verdict is Verdict.AGREES


def test_topk_may_take_the_first_of_equal_elements():
    program = written("x0.to(torch.int8).topk(5).indices")
    assert check(program).verdict is Verdict.AGREES
    assert check(program, spoiling(lambda x, y: y.flip(1))).verdict is Verdict.FAILS


def test_what_is_only_moved_has_no_tolerance():
    one_step_up = spoiling(lambda x, y: y.nextafter(y + 1))
    assert check(written("x0.flip(0)"), one_step_up).verdict is Verdict.FAILS
    assert check(written("x0.sin()"), one_step_up).verdict is Verdict.AGREES


def test_rounding_that_a_program_amplifies_is_no_fault():
    program = written("x0 + 100", "t0 - 100", "(t1 / 3).floor()", dtype=torch.bfloat16)
    function, inputs = program.load()
    unrounded = spoiling(lambda x, y: (x.float() / 3).floor().to(x.dtype))
    assert not torch.equal(function(*inputs(0))[0], (inputs(0)[0] / 3).floor())
    assert check(program, unrounded).verdict is Verdict.AGREES


def test_a_wrong_lowering_shrinks_to_a_script_that_fails():
    program = written("x0 + 1", "t0.t()", "t1.flip(0)", "t2 * t1", "t3.cumsum(1)", layout="[0, 1]")
    idle = replace(registry.lowering_of(aten.flip.default), rule=lambda b, x, dims: x)
    with mock.patch.dict(registry._LOWERINGS, {aten.flip: idle}):
        outcome = check(program)
        small = shrink(program, lambda candidate: check(candidate).is_like(outcome), attempts=40)
        assert [x.source for x in small.statements] == ["t1.flip(0)"]
        with pytest.raises(AssertionError, match="values of output 0"):
            exec(small.script(outcome.finding), {"__name__": "script"})
    exec(small.script(outcome.finding), {"__name__": "script"})
