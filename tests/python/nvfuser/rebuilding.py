"""Checks that `repr(fd)` and the repro script rebuild each definition that a test executes.

The tests in this folder always have it. For all the others:

    PYTHONPATH=tests/python/nvfuser pytest -p rebuilding
"""

import math

import numpy as np
import pytest

import frit
from frit import _arrays, _validation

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


def interpreted(fd, inputs):
    """The bits of each result, which needs no compiler."""
    program = fd._finish()
    results = program.arranged(program.executable.interpret(inputs, 1))
    borrowed = [_arrays.borrow(x, "rebuild", "a result") for x in results]
    return [(x.dtype, list(x.sizes), _validation._elements(x).tobytes()) for x in borrowed]


def is_small(x):
    if hasattr(x, "shape"):
        is_on_host = isinstance(x, np.ndarray | np.generic) or getattr(x, "is_cpu", False)
        return is_on_host and math.prod(x.shape) <= MOST_ELEMENTS
    return isinstance(x, float | list | tuple) or (isinstance(x, int) and x <= MOST_ELEMENTS)


def assert_rebuilds(fd, inputs):
    for copy in from_source(repr(fd)), from_script(fd.repro_script_for()):
        assert repr(copy) == repr(fd)
        if all(map(is_small, inputs)):
            try:
                wanted = interpreted(fd, inputs)
            except frit.Error:
                # Unlike a kernel, the interpreter computes the elements that nothing uses.
                continue
            assert interpreted(copy, inputs) == wanted


@pytest.fixture(autouse=True)
def rebuilding(monkeypatch):
    """Checks a definition after its first call."""
    observe = frit.FusionDefinition._observe

    def observe_and_check(fd, run, inputs, *args, **options):
        is_first = not fd._history.has_run
        outputs = observe(fd, run, inputs, *args, **options)
        if is_first:
            assert_rebuilds(fd, inputs)
        return outputs

    monkeypatch.setattr(frit.FusionDefinition, "_observe", observe_and_check)
