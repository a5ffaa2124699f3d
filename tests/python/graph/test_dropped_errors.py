"""A bad index or a zero divisor is raised wherever it is, and before any input is written."""

import numpy as np
import pytest
from backends import on_both
from fusions import define
from numpy.testing import assert_array_equal

import frit

pytestmark = on_both
fails = pytest.mark.fails_a_kernel

TABLE = np.arange(20).reshape(5, 4)
GOOD, BAD = np.array([1, 4, 2]), np.array([1, 5, 2])

# Each gives [3, 4] or more, and fails in row 1 on BAD.
SOURCES = {
    "index_select": lambda ops, table, rows: ops.index_select(table, rows, 0),
    "embedding": lambda ops, table, rows: ops.embedding(rows, table),
    "take_along_axis": lambda ops, table, rows: ops.take_along_axis(table, rows[:, None], 0),
    "index_add": lambda ops, table, rows: ops.index_add(table, rows, table[:3], 0),
    "floor_divide": lambda ops, table, rows: table[:3] // (rows[:, None] - 5),
    "remainder": lambda ops, table, rows: ops.remainder(table[:3], rows[:, None] - 5),
}
DROPS = {
    "a slice": lambda ops, x, table: x[0] * 2,
    "a slice of columns": lambda ops, x, table: (x * 2)[:, 1:],
    "a slice of both axes": lambda ops, x, table: (x[:, 1:] * 2)[:1],
    "a step": lambda ops, x, table: x[::2] * 2,
    "a where": lambda ops, x, table: ops.where(False, x, 1),
    "a cat": lambda ops, x, table: ops.cat([table, x], 0)[:5] * 2,
    "a crop": lambda ops, x, table: ops.pad(x, [0, 0, 1, -2]),
    "a gather": lambda ops, x, table: ops.index_select(x, ops.iota(1), 0),
    "a dynamic slice": lambda ops, x, table: ops.dynamic_slice(x, [table[0, 0], 0], [1, 4]) * 2,
    "an empty result": lambda ops, x, table: x[:0] * 2,
    "a row of a sum": lambda ops, x, table: ops.sum(x, [1])[0],
    "no use": lambda ops, x, table: table + 1,
    "no output": lambda ops, x, table: (),
}


def raises():
    return pytest.raises(
        frit.Error, match=r"index 5 is out of range for an axis of extent 5|by zero"
    )


@fails
@pytest.mark.parametrize("drop", DROPS)
@pytest.mark.parametrize("source", SOURCES)
def test_an_error_is_raised_although_its_element_is_dropped(source, drop):
    def body(ops, table, rows):
        return DROPS[drop](ops, SOURCES[source](ops, table, rows), table)

    fd = define(body, TABLE, GOOD)
    fd.validate([TABLE, GOOD])
    with raises():
        fd.execute([TABLE, BAD])


@fails
@pytest.mark.parametrize("count", [20, 100_000])
def test_an_update_that_a_later_one_overwrites_is_still_checked(count):
    def body(ops, x, divisors):
        return ops.scatter(x, divisors * 0, 12 // divisors, 0)

    divisors = np.ones(count, np.int64)
    divisors[3] = 0
    with raises():
        define(body, GOOD, divisors).execute([GOOD, divisors])


@fails
def test_an_unused_lookup_in_a_loop_is_checked(evaluate):
    def body(ops, table, rows):
        return ops.for_loop(2, lambda i, x: (ops.embedding(rows + i, table), x + 1)[1], table)

    assert_array_equal(evaluate(body, TABLE, GOOD - 1), TABLE + 2)
    with raises():
        evaluate(body, TABLE, GOOD)


def test_an_operator_that_was_refused_raises_nothing_later():
    def body(ops, table, rows):
        with pytest.raises(frit.Error, match="max_norm"):
            ops.embedding(rows, table, max_norm="one")
        with pytest.raises(frit.Error, match="may have 128 axes"):
            ops.embedding(ops.reshape(rows, [1] * 127 + [3]), table)
        return table + 1

    assert_array_equal(define(body, TABLE, BAD).execute([TABLE, BAD])[0], TABLE + 1)


def test_a_division_of_nothing_has_no_divisor(evaluate):
    assert evaluate(lambda ops, x, n: x // n, TABLE[:0], 0).shape == (0, 4)


def cross_entropy(ops, scores, labels):
    return -ops.mean(ops.take_along_axis(ops.log_softmax(scores, 1), labels[:, None], 1), [0, 1])


@pytest.mark.parametrize(
    ("body", "kernels"),
    [
        (lambda ops, x, i: ops.embedding(i, x), 1),
        (lambda ops, x, i: ops.softmax(ops.embedding(i, x), 1), 1),
        (lambda ops, x, i: ops.flip(ops.embedding(i, x), [0]) * 2, 1),
        (lambda ops, x, i: ops.linear(ops.embedding(i, x), x), 2),
        (lambda ops, x, i: ops.index_add(x, i, x, 0), 2),
        (lambda ops, x, i: ops.reshape(x, [ops.size(x, 0) // ops.size(i, 0), -1]) * 2, 1),
        (lambda ops, x, i: ops.sum(1000 // (i + 1)), 1),
        (cross_entropy, 2),
    ],
)
def test_a_kernel_that_visits_every_index_needs_no_probe(body, kernels):
    inputs = [np.ones((8, 8), np.float32), np.arange(8)]
    report = define(body, *inputs).explain(inputs)
    assert len(report.kernels) == kernels
    assert [x.name for x in report.tensors if x.dtype == "bool"] == []


def test_a_probe_shares_the_kernel_and_reads_only_the_indices():
    inputs = [np.ones((1000, 512), np.float32), np.arange(100)]
    report = define(lambda ops, x, i: ops.embedding(i, x)[0] * 2, *inputs).explain(inputs)
    assert (len(report.kernels), report.intermediate_bytes) == (1, 100)


def lookup(ops, table, rows):
    return ops.embedding(rows, table)


def write_a_row(ops, w, row):
    return ops.dynamic_update_slice(w, row, [1, 0])


def written_before_a_lookup(ops, w, table, rows):
    return ops.index_add(w, ops.iota(2), table[:2], 0), lookup(ops, table, rows)


def scaled_after_a_lookup_in_it(ops, w, table, rows):
    written = write_a_row(ops, w, table[:1])
    return written * 2, lookup(ops, table, rows + written[1, 0])


def looped_after_a_lookup(ops, w, table, rows):
    found = lookup(ops, table, rows)
    return ops.for_loop(2, lambda i, x: write_a_row(ops, x, table[:1]), w), found


def looked_up_in_a_loop(ops, w, table, rows):
    return ops.for_loop(2, lambda i, x: write_a_row(ops, x, lookup(ops, table, rows)[1:2]), w)


# The first result of each overwrites w[3, 4].
UPDATES = {
    "whole": lambda ops, w, table, rows: w - (lookup(ops, table, rows) * 5 + 1),
    "reversed": lambda ops, w, table, rows: ops.flip(w, [0]) - lookup(ops, table, rows),
    "by a quotient": lambda ops, w, table, rows: w // (rows[:, None] - 5),
    "unrelated": lambda ops, w, table, rows: (w + 1, lookup(ops, table, rows)),
    "unused": lambda ops, w, table, rows: (lookup(ops, table, rows), w + 1)[1],
    "a slice": lambda ops, w, table, rows: write_a_row(ops, w, lookup(ops, table, rows)[1:2]),
    "a scatter": lambda ops, w, table, rows: ops.index_add(
        w, ops.iota(3), lookup(ops, table, rows), 0
    ),
    "a collective": lambda ops, w, table, rows: (
        ops.all_reduce(table[2:]),
        lookup(ops, table, rows),
    ),
    "before a lookup": written_before_a_lookup,
    "by way of a copy": scaled_after_a_lookup_in_it,
    "by a loop": looped_after_a_lookup,
    "in a loop": looked_up_in_a_loop,
}


@fails
@pytest.mark.parametrize("name", UPDATES)
def test_a_call_that_raises_leaves_an_updated_input_as_it_was(name):
    w = np.full((3, 4), 100)
    fd = define(UPDATES[name], w, TABLE, GOOD, updates=1)
    with raises():
        fd.execute([w, TABLE, BAD])
    assert_array_equal(w, 100)
    fd.validate([w, TABLE, GOOD])


@fails
def test_a_failed_check_of_the_new_value_leaves_the_old():
    def body(ops, w):
        ops.check(w - 2 > 0, "it would be negative")
        return w - 2

    w = np.arange(1000, 0, -1)
    fd = define(body, w, updates=1)
    with pytest.raises(frit.Error, match="it would be negative"):
        fd.execute([w])
    assert_array_equal(w, np.arange(1000, 0, -1))
    assert fd.explain([w]).intermediate_bytes == len(w)


@fails
def test_a_scatter_into_a_table_checks_its_indices_first_and_copies_nothing():
    inputs = [np.zeros((5, 4096), np.float32), BAD, np.ones((3, 4096), np.float32)]
    fd = define(
        lambda ops, table, rows, new: ops.index_add(table, rows, new, 0), *inputs, updates=1
    )
    report = fd.explain(inputs)
    assert (len(report.kernels), report.intermediate_bytes, report.copies) == (2, len(BAD), [])
    with raises():
        fd.execute(inputs)
    assert not inputs[0].any()


@fails
def test_a_decode_step_writes_its_caches_with_no_further_kernel():
    def body(ops, keys, values, position, new):
        return tuple(ops.index_add(cache, position, new, 0) for cache in (keys, values))

    inputs = [np.zeros((5, 64)), np.zeros((5, 64)), np.array([5]), np.ones((1, 64))]
    fd = define(body, *inputs, static=True, updates=2)
    report = fd.explain(inputs)
    assert (len(report.kernels), report.intermediate_bytes) == (2, 0)
    with raises():
        fd.execute(inputs)
    assert not np.any(inputs[:2])


def test_a_loop_on_the_calls_own_memory_needs_no_probe():
    def body(ops, table, rows):
        return ops.for_loop(3, lambda i, x: ops.index_add(x, rows, table[:3], 0), table)

    assert len(define(body, TABLE, GOOD).explain([TABLE, GOOD]).kernels) == 2
