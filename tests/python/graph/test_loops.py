"""`for_loop`: a body compiles once, and its carried tensors are updated in place or swapped."""

import numpy as np
import pytest
from backends import on_both
from fusions import define
from numpy.testing import assert_allclose, assert_array_equal
from rebuilding import from_source

import frit
from frit import DataType

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.standard_normal((5, 8, 8), np.float32) / 3
X = RANDOM.standard_normal((3, 8), np.float32)


def plane(ops, stack, i):
    return ops.squeeze(ops.dynamic_slice(stack, [i, 0, 0], [1, *stack.shape()[1:]]), [0])


def layers(ops, x, weights, count):
    return ops.for_loop(count, lambda i, h: ops.tanh(ops.matmul(h, plane(ops, weights, i))), x)


def nested(ops, x, weights, count):
    def outer(i, total, table):
        def inner(j, table):
            return ops.dynamic_update_slice(table, total[:1, :2] * (i - j), [i, j * 2])

        return total + ops.sum(plane(ops, weights, i)), ops.for_loop(4, inner, table)

    return ops.for_loop(count, outer, [x, ops.full([4, 8], 0.0, DataType.Float)])


@on_both
def test_one_kernel_serves_every_trip_count_with_no_copy():
    fd = define(layers, X, WEIGHTS, 2)
    for count in (2, 5, 1, 0, -3):
        expected = X
        for weight in WEIGHTS[: max(count, 0)]:
            expected = np.tanh(expected @ weight)
        assert_allclose(fd.execute([X, WEIGHTS, count])[0], expected, rtol=1e-5, atol=1e-6)
    report = fd.explain([X, WEIGHTS, 5])
    assert [step.kind for step in report.steps] == ["loop", "kernel"]
    assert report.steps[0].detail == "5 iterations of the next 1 step"
    assert (report.copies, report.intermediate_bytes) == ([], X.nbytes)
    assert report.bytes_moved == 5 * report.kernels[0].bytes_moved
    assert "5 iterations" in str(report)


@on_both
@pytest.mark.parametrize("updates", [0, 1])
def test_each_trip_writes_its_plane_in_place(updates):
    def body(ops, out, x, weights):
        def iteration(i, out):
            product = ops.matmul(x, plane(ops, weights, i))
            return ops.dynamic_update_slice(out, ops.unsqueeze(product, 0), [i, 0, 0])

        return ops.for_loop(weights.size(0), iteration, out)

    out = np.zeros((5, 3, 8), np.float32)
    fd = define(body, out, X, WEIGHTS, updates=updates)
    (result,) = fd.execute([out, X, WEIGHTS]) or [out]
    assert_allclose(result, X @ WEIGHTS, rtol=1e-5, atol=1e-6)
    report = fd.explain([out, X, WEIGHTS])
    assert (len(report.copies), report.intermediate_bytes) == (1 - updates, 0)


@on_both
@pytest.mark.parametrize("count", [1, 2, 7])
def test_carried_values_change_places_all_at_once(count):
    def fibonacci(ops, x):
        return ops.for_loop(
            count, lambda i, a, b, same, n: (b, a + b, same, n + i), [x, x[::2], x, 0]
        )

    x = np.arange(1, 2, dtype=np.int32)
    numbers = [1, 1, 2, 3, 5, 8, 13, 21, 34]
    results = define(fibonacci, x).execute([x])
    assert [r.item() for r in results] == [*numbers[count : count + 2], 1, sum(range(count))]


@on_both
def test_loops_nest():
    define(nested, X, WEIGHTS, 3).validate([X, WEIGHTS, 3])


@on_both
@pytest.mark.parametrize("updates", [0, 1])
def test_a_body_sees_the_first_value_of_what_it_carries_and_the_old_value_of_a_trip(updates):
    def body(ops, x):
        def iteration(i, y, total):
            changed = ops.dynamic_update_slice(y, x[:1] + y[2:], [i, 0])
            return changed, total + changed * y

        return ops.for_loop(3, iteration, [x, ops.flip(x, [0])])

    define(body, X, updates=updates).validate([X.copy()])


@on_both
def test_starts_may_come_from_a_table_or_be_carried():
    def body(ops, x, table):
        def iteration(i, total, place):
            looked_up = ops.dynamic_slice(table, [i], [1])[0]
            parts = (ops.dynamic_slice(x, [start], [2], clamp=True) for start in (looked_up, place))
            return sum(parts, total), place + looked_up

        return ops.for_loop(table.size(0), iteration, [x[:2], 0])[0]

    table = np.array([3, 0, 2, 9], np.int64)
    define(body, X[0], table).validate([X[0], table])


@on_both
def test_empty_and_unused_values_may_be_carried():
    def body(ops, x):
        return ops.for_loop(2, lambda i, a, b, c: (a + ops.sum(b), -b, c * 2), [x, x[:0], x])[:2]

    define(body, X).validate([X])


@on_both
def test_each_trip_draws_new_random_numbers():
    def body(ops, x):
        def iteration(i, drawn):
            return ops.dynamic_update_slice(drawn, ops.rand_like(drawn[:1]), [i, 0])

        return ops.for_loop(3, iteration, x)

    (drawn,) = define(body, X).validate([X])
    assert len(np.unique(drawn)) == drawn.size


def test_the_text_of_a_definition_rebuilds_its_loops():
    fd = define(nested, X, WEIGHTS, 3)
    inputs = [X, WEIGHTS, 3]
    for copy in (from_source(repr(fd)), frit.FusionDefinition(fd.id())):
        assert repr(copy) == repr(fd)
        for actual, expected in zip(copy.execute(inputs), fd.execute(inputs), strict=True):
            assert_array_equal(actual, expected)


def test_a_body_that_raises_leaves_the_definition_as_it_was():
    with frit.FusionDefinition() as fd:
        x = fd.from_array(X)
        with pytest.raises(ZeroDivisionError):
            fd.ops.for_loop(2, lambda i, y: fd.ops.all_gather(y) + 1 / 0, x)
        fd.add_output(-x)
    assert "all_gather" not in repr(fd)
    assert [step.kind for step in fd.explain([X]).steps] == ["kernel"]


def escape(ops, x):
    inside = []
    ops.for_loop(2, lambda i, y: inside.append(ops.sin(y)) or y, x)
    return -inside[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            lambda ops, x: ops.for_loop(2, lambda i, y: (y, y), x),
            "given 1 carried value, but returns 2",
        ),
        (
            lambda ops, x: ops.for_loop(2, lambda i, y: y > 0, x),
            "starts as float32.* makes it bool.*; cast or reshape it back",
        ),
        (
            lambda ops, x: ops.for_loop(2, lambda i, y: y[1:], x),
            r"\[3, 8\], but .* float32\[2, 8\]",
        ),
        (lambda ops, x: ops.for_loop(2, lambda i, y: None, x), r"the body's result\[0\] must be"),
        (lambda ops, x: ops.for_loop(2, lambda i, y: y[i], x), "can be a start of dynamic_slice"),
        (
            lambda ops, x: ops.for_loop(2.5, lambda i, y: y, x),
            "the count must be an integer scalar",
        ),
        (lambda ops, x: ops.for_loop(2, x, x), "body must be a function"),
        (escape, "neg: the result of sin was made in the body of a loop that has ended"),
    ],
)
def test_a_mistake_is_named(body, message):
    with pytest.raises(frit.Error, match=message):
        define(body, X).execute([X])


def test_a_body_cannot_add_an_output():
    with frit.FusionDefinition() as fd:
        x = fd.from_array(X)
        with pytest.raises(frit.Error, match="the body of a loop cannot add an output"):
            fd.ops.for_loop(2, lambda i, y: fd.add_output(y, alias_input=x), x)
