"""A few programs, and that the fuzzer reaches every template and notices small differences."""

from dataclasses import replace
from unittest import mock

import pytest
import torch

from frit.pytorch.lowerings import registry
from fuzz import operators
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
    def is_accepted(template):
        is_update = template in operators.UPDATES
        return any(Draft(seed).add(template, is_update=is_update) for seed in range(200))

    templates = [*operators.UPDATES, *(x for table, _ in TABLES for x in table)]
    assert [x for x in templates if not is_accepted(x)] == []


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
