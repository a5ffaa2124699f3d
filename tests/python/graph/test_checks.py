"""`ops.check`: a condition that every call must meet."""

import re

import numpy as np
import pytest
import rebuilding
from backends import on_both
from fusions import define
from numpy.testing import assert_allclose, assert_array_equal

import frit

pytestmark = on_both
fails = pytest.mark.fails_a_kernel

MESSAGE = "all elements of input should be between 0 and 1"


def probabilities(*shape, bad=False):
    p = np.linspace(0.1, 0.9, np.prod(shape), dtype=np.float32).reshape(shape)
    if bad:
        p.flat[-1] = 1.5
    return p


def checked(ops, p):
    ops.check((p >= 0) & (p <= 1), MESSAGE)
    return p


def checked_last(ops, p):
    loss = ops.sum(ops.log(p))
    checked(ops, p)
    return loss


# Some kernel reads or computes all that these check.
SHARING = {
    "pointwise": lambda ops, p: ops.log(checked(ops, p)),
    "mean": lambda ops, p: ops.mean(ops.log(checked(ops, p)), [0, 1]),
    "sum of the input": lambda ops, p: ops.sum(checked(ops, p), [0]),
    "softmax": lambda ops, p: ops.softmax(checked(ops, p), 1),
    "the output": lambda ops, p: checked(ops, p * p),
    "after its readers": checked_last,
    "an epilogue": lambda ops, p: checked(ops, ops.matmul(p, ops.full([50, 50], 0, p.dtype())) + p),
}
APART = {
    "a slice": lambda ops, p: checked(ops, p)[0] * 2,
    "a view": lambda ops, p: ops.permute(checked(ops, p), [1, 0]),
    "no output": lambda ops, p: (checked(ops, p), ())[1],
    "an unrelated output": lambda ops, p: (checked(ops, p), ops.iota(3))[1],
    "a reduction": lambda ops, p: (checked(ops, ops.max(p)), p + 1)[1],
    "a loop": lambda ops, p: ops.for_loop(2, lambda i, q: checked(ops, q) * 1, p),
    "an unused loop": lambda ops, p: (ops.for_loop(1, lambda i, q: checked(ops, q), p), p + 1)[1],
}


@fails
@pytest.mark.parametrize("rows", [3, 1500])
@pytest.mark.parametrize("name", [*SHARING, *APART])
def test_one_false_element_raises_the_message(evaluate, name, rows):
    body = (SHARING | APART)[name]
    evaluate(body, probabilities(rows, 50))
    with pytest.raises(frit.Error, match=f"^{MESSAGE}"):
        evaluate(body, probabilities(rows, 50, bad=True))


@pytest.mark.parametrize("rows", [3, 100_000])
@pytest.mark.parametrize("name", SHARING)
def test_it_costs_no_kernel_and_no_traffic_where_its_data_is_read_anyway(name, rows, monkeypatch):
    p = probabilities(rows, 50)
    report = define(SHARING[name], p).explain([p])
    monkeypatch.setitem(globals(), "checked", lambda ops, p: p)
    unchecked = define(SHARING[name], p).explain([p])
    assert len(report.kernels) == len(unchecked.kernels)
    assert report.bytes_moved == unchecked.bytes_moved


def test_it_changes_no_result():
    p = probabilities(7, 50)
    assert_allclose(define(SHARING["pointwise"], p).execute([p])[0], np.log(p), rtol=1e-6)


def test_an_empty_condition_holds(evaluate):
    assert evaluate(SHARING["pointwise"], probabilities(0, 4)).shape == (0, 4)
    assert evaluate(APART["no output"], probabilities(0, 4)) == ()


def test_a_loop_with_no_iteration_checks_nothing(evaluate):
    p = probabilities(2, 3, bad=True)
    assert_array_equal(
        evaluate(lambda ops, p: ops.for_loop(0, lambda i, q: checked(ops, q), p), p), p
    )


def test_a_condition_on_scalars_needs_no_kernel():
    def body(ops, x, n):
        ops.check(n < ops.size(x, 0), "n is too large")
        return ()

    x = probabilities(4)
    fd = define(body, x, 1)
    assert fd.explain([x, 1]).kernels == []
    assert fd.execute([x, 3]) == []
    with pytest.raises(frit.Error, match=r"^n is too large$"):
        fd.execute([x, 4])


@fails
@pytest.mark.parametrize(
    "message", ["", 'a "b" \\ {c} %s\n\u00e9 ??/', "frit_kernel0(", "x" * 1000]
)
def test_any_message_arrives_whole_and_survives_rebuilding(message):
    p = probabilities(3)
    fd = define(lambda ops, p: (ops.check(p < 0, message), p + 1)[1], p)
    for copy in [fd, frit.FusionDefinition(fd.id()), *rebuilding.copies(fd)]:
        with pytest.raises(frit.Error, match=f"^{re.escape(message)}(,|$)"):
            copy.execute([p])


@fails
def test_checks_that_differ_only_in_their_messages_share_no_kernel():
    p = probabilities(3)
    fds = {
        x: define(lambda ops, p, x=x: (ops.check(p < 0, x), p + 1)[1], p) for x in ("one", "two")
    }
    for message, fd in fds.items():
        with pytest.raises(frit.Error, match=message):
            fd.execute([p])


@pytest.mark.parametrize(
    ("complaint", "mistake"),
    [
        ("the condition is float32, not bool", lambda ops, p: ops.check(p, "")),
        ("message must be a string", lambda ops, p: ops.check(p < 0, 3)),
        ("may have 1000 bytes, not 1001", lambda ops, p: ops.check(p < 0, "x" * 1001)),
        ("has a null character", lambda ops, p: ops.check(p < 0, "a\0b")),
    ],
)
def test_a_mistaken_check_is_refused(complaint, mistake):
    with pytest.raises(frit.Error, match=f"^check: .*{complaint}"):
        define(mistake, probabilities(3))
