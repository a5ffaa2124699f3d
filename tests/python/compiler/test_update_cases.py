"""An update of part of an input touches only that part, unless the old elements are read later."""

import numpy as np
import pytest
from backends import on_both
from fusions import define
from numpy.testing import assert_array_equal

import frit

pytestmark = on_both

ROWS = np.array([5, 2], np.int64)
NEW = -np.arange(1, 17, dtype=np.float32).reshape(2, 8)


def cache(rows=12):
    return np.arange(rows * 8, dtype=np.float32).reshape(rows, 8)


def spread(ops, rows, new):
    return ops.expand(ops.unsqueeze(rows, 1), new.shape())


def scatter(ops, x, rows, new):
    return ops.scatter(x, spread(ops, rows, new), new, 0)


def scatter_add(ops, x, rows, new):
    return ops.index_add(x, rows, new, 0)


def assign(ops, x, rows, new):
    return ops.dynamic_update_slice(x, new, [3, 0])


def assign_at_held_row(ops, x, rows, new):
    return ops.dynamic_update_slice(x, new, [rows[0], 0], clamp=True)


def chain(ops, x, rows, new):
    return scatter(ops, assign(ops, scatter_add(ops, x, rows, new), rows, new), rows, new * 2)


def probe_bytes(write):
    """A scatter's indices are tested before it writes, which leaves a bool for each."""
    return 0 if write in (assign, assign_at_held_row) else len(ROWS)


WRITES = pytest.mark.parametrize("write", [scatter, scatter_add, assign, assign_at_held_row, chain])


@WRITES
def test_the_cost_is_the_same_for_a_cache_ten_times_as_long(write):
    fd = define(write, cache(), ROWS, NEW, updates=1)
    short, long = (fd.explain([cache(rows), ROWS, NEW]) for rows in (12, 120))
    assert short.bytes_moved == long.bytes_moved < 3 * cache().nbytes
    assert (long.intermediate_bytes, long.copies) == (probe_bytes(write), [])
    fd.validate([cache(), ROWS, NEW])


@pytest.mark.parametrize("layout", [lambda x: x[::2], lambda x: x[::-1], np.asfortranarray])
@pytest.mark.parametrize("write", [scatter, assign_at_held_row])
def test_a_strided_target_is_written_in_place(write, layout):
    x = layout(cache())
    expected = x.copy()
    expected[ROWS if write is scatter else slice(min(5, len(x) - 2), 7)] = NEW
    fd = define(write, x, ROWS, NEW, updates=1)
    fd.execute([x, ROWS, NEW])
    assert_array_equal(x, expected)
    assert fd.explain([x, ROWS, NEW]).intermediate_bytes == probe_bytes(write)


def test_later_kernels_read_the_new_keys_and_values_where_they_lie():
    def attend(ops, keys, values, rows, new):
        keys, values = scatter(ops, keys, rows, new), assign(ops, values, rows, new)
        return keys, values, ops.matmul(ops.softmax(ops.linear(new, keys) / 1000, 1), values)

    inputs = [cache(), cache(), ROWS, NEW]
    fd = define(attend, *inputs, updates=2)
    fd.validate(inputs)
    report = fd.explain(inputs)
    assert not report.copies
    assert all(x.bytes < cache().nbytes for x in report.tensors if x.role == "intermediate")


@pytest.mark.parametrize("write", [scatter, assign])
def test_a_read_of_the_old_value_that_is_defined_later_still_runs_first(write):
    def body(ops, x, rows, new):
        return write(ops, x, rows, new), ops.sum(x * x, [1])

    x = cache()
    fd = define(body, x, ROWS, NEW, updates=1)
    assert_array_equal(fd.execute([x, ROWS, NEW])[0], (cache() ** 2).sum(1))
    assert fd.explain([x, ROWS, NEW]).intermediate_bytes == probe_bytes(write)


def test_a_swap_of_two_rows_saves_only_those():
    def swap(ops, x):
        first, second = x[1:2], x[4:5]
        return ops.dynamic_update_slice(ops.dynamic_update_slice(x, second, [1, 0]), first, [4, 0])

    x = cache()
    fd = define(swap, x, updates=1)
    fd.execute([x])
    assert_array_equal(x, cache()[[0, 4, 2, 3, 1, *range(5, 12)]])
    report = fd.explain([x])
    assert report.intermediate_bytes == 2 * x[0].nbytes
    assert all("after an update overwrites" in copy.reason for copy in report.copies)


@WRITES
def test_the_buffer_stays_if_the_old_value_is_read_with_the_new(write):
    def body(ops, x, rows, new):
        updated = write(ops, x, rows, new)
        return updated, updated - x

    inputs = [cache(), ROWS, NEW]
    fd = define(body, *inputs, updates=1)
    assert fd.explain(inputs).intermediate_bytes == cache().nbytes + probe_bytes(write)
    (change,) = fd.validate(inputs)
    assert_array_equal(change, inputs[0] - cache())


@pytest.mark.parametrize("write", [scatter, assign])
def test_the_buffer_stays_if_another_input_overlaps(write):
    x = cache()
    new = x[2:4]
    expected = cache()
    expected[ROWS if write is scatter else slice(3, 5)] = cache()[2:4]
    fd = define(write, x, ROWS, new, updates=1)
    fd.execute([x, ROWS, new])
    assert_array_equal(x, expected)
    assert fd.explain([x, ROWS, new]).intermediate_bytes == x.nbytes + probe_bytes(write)


def test_one_input_takes_what_was_written_into_another():
    def body(ops, x, y, rows, new):
        return y + 1, scatter(ops, x, rows, new)

    inputs = [cache(), cache() + 100, ROWS, NEW]
    define(body, *inputs, updates=2).validate(inputs)


def test_a_chain_that_is_returned_copies_its_base_once():
    inputs = [cache(), ROWS, NEW]
    fd = define(lambda ops, x, *rest: scatter(ops, scatter_add(ops, x, *rest), *rest), *inputs)
    fd.validate(inputs)
    report = fd.explain(inputs)
    assert ([copy.name for copy in report.copies], report.intermediate_bytes) == (["out0"], 0)
    assert_array_equal(inputs[0], cache())


@pytest.mark.fails_a_kernel
def test_an_index_out_of_range_changes_no_row():
    x, rows = cache(), np.array([5, 12], np.int64)
    fd = define(scatter, x, rows, NEW, updates=1)
    with pytest.raises(frit.Error, match="index 12 is out of range for an axis of extent 12"):
        fd.execute([x, rows, NEW])
    assert_array_equal(x, cache())
