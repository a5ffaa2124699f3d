"""Checks that `repr(fd)`, the repro script and `clone` rebuild each definition that a test uses.

The tests in nvfuser/ always have it, and ``pytest --rebuild`` gives it to all the others.
"""

import math

import numpy as np

import frit
from frit.runtime import arrays, validation

# Larger inputs would take the interpreter too long, so only the text is compared.
MOST_ELEMENTS = 1 << 16


def from_source(source):
    names = {"FusionDefinition": frit.FusionDefinition, "DataType": frit.DataType}
    exec(source, names)
    with frit.FusionDefinition() as fd:
        names["nvfuser_fusion"](fd)
    return fd


def from_script(script):
    names = {}
    exec(script, names)
    return names["fd"]


def copies(fd):
    clone = frit.FusionDefinition()
    frit.clone(fd, clone)
    made = [from_source(repr(fd)), from_script(fd.repro_script_for()), clone]
    assert [repr(copy) for copy in made] == [repr(fd)] * 3
    return made


def interpreted(fd, inputs):
    """The bits of each result, which needs no compiler."""
    program = fd._finish()
    results = program.arranged(program.executable.interpret(inputs, 1))
    borrowed = [arrays.borrow(x, "rebuild", "a result") for x in results]
    return [(x.dtype, list(x.sizes), validation._elements(x).tobytes()) for x in borrowed]


def is_small(x):
    if hasattr(x, "shape"):
        is_on_host = isinstance(x, np.ndarray | np.generic) or getattr(x, "is_cpu", False)
        return is_on_host and math.prod(x.shape) <= MOST_ELEMENTS
    return isinstance(x, float | list | tuple) or (isinstance(x, int) and x <= MOST_ELEMENTS)


def assert_rebuilds(fd, inputs):
    made = copies(fd)
    if all(map(is_small, inputs)):
        try:
            wanted = interpreted(fd, inputs)
        except frit.Error:
            # The call may have updated an index or a divisor.
            return
        assert all(interpreted(copy, inputs) == wanted for copy in made)


def install(monkeypatch):
    """Compares a definition's results after its first call, and its text if it is explained."""
    observe, explain = frit.FusionDefinition._observe, frit.FusionDefinition.explain

    def observe_and_check(fd, run, inputs, *args, **options):
        is_first = not fd._history.has_run
        outputs = observe(fd, run, inputs, *args, **options)
        if is_first:
            assert_rebuilds(fd, inputs)
        return outputs

    def explain_and_check(fd, *args, **options):
        report = explain(fd, *args, **options)
        if not fd._history.has_run:
            copies(fd)
        return report

    monkeypatch.setattr(frit.FusionDefinition, "_observe", observe_and_check)
    monkeypatch.setattr(frit.FusionDefinition, "explain", explain_and_check)
