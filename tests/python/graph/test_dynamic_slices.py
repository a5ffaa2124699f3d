"""Slices whose starts are known only when the fusion runs."""

import numpy as np
import pytest
from backends import on_both
from fusions import define, interpret
from numpy.testing import assert_allclose, assert_array_equal

import frit
from frit import DataType

X = np.arange(6 * 8 * 16, dtype=np.float32).reshape(6, 8, 16)
STARTS = [0, 2, 4, 5, -1, 2**31 - 1, -(2**31)]
KINDS = pytest.mark.parametrize(
    "given",
    [int, lambda n: np.array(n, np.int32), lambda n: np.array(n, np.int64)],
    ids=["scalar", "int32", "int64"],
)
fails = pytest.mark.fails_a_kernel


def window(start, size, extent):
    first = min(max(start, 0), extent - size)
    return slice(first, first + size)


@on_both
@KINDS
def test_one_kernel_reads_at_every_start_and_clamps_it(given):
    fd = define(
        lambda ops, x, i: -ops.dynamic_slice(x, [i, 1, i], [2, 3, 8], clamp=True), X, given(0)
    )
    compiled = None
    for start in STARTS:
        (result,) = fd.execute([X, given(start)])
        assert_array_equal(result, -X[window(start, 2, 6), 1:4, window(start, 8, 16)])
        compiled = compiled or frit.stats().kernels_compiled
    assert frit.stats().kernels_compiled == compiled
    report = fd.explain([X, given(0)])
    assert (len(report.kernels), report.intermediate_bytes, report.copies) == (1, 0, [])


@pytest.mark.parametrize("start", [2**63 - 1, -(2**63)])
def test_a_constant_start_of_any_size_clamps(start):
    def body(ops, x):
        rows = ops.minimum(x.size(0), 2)
        return -ops.dynamic_slice(x, [start, 0, 0], [rows, x.size(1), x.size(2)], clamp=True)

    fd = define(body, X)
    for x in X, X[:3], X[:2]:
        assert_array_equal(fd.execute([x])[0], -x[window(start, 2, len(x))])


@on_both
@KINDS
def test_a_product_reads_a_plane_and_lands_in_a_block_of_columns(given):
    def body(ops, out, x, weights, i):
        plane = ops.reshape(ops.dynamic_slice(weights, [i, 0, 0], [1, 8, 16], clamp=True), [8, 16])
        return ops.dynamic_update_slice(out, ops.relu(ops.matmul(x, plane)), [1, i], clamp=True)

    x = X[0, :5, :8] / 100 - 0.2
    fd = define(body, np.zeros((7, 20), np.float32), x, X, given(0), updates=1)
    for start in STARTS:
        out, expected = np.zeros((2, 7, 20), np.float32)
        fd.execute([out, x, X, given(start)])
        expected[1:6, window(start, 16, 20)] = np.maximum(x @ X[window(start, 1, 6)][0], 0)
        assert_allclose(out, expected, rtol=1e-5, atol=1e-4)
    report = fd.explain([out, x, X, given(0)])
    assert [kernel.scheduler for kernel in report.kernels] == ["matmul"]
    assert (report.intermediate_bytes, report.copies) == (0, [])


@on_both
@pytest.mark.parametrize("dtype", [DataType.Int32, DataType.Int])
@pytest.mark.parametrize(
    "formula",
    [
        lambda ops, i: i * 5 - 7,
        lambda ops, i: i // 2 + i % 3,
        lambda ops, i: ops.remainder(i, 4) + ops.div(ops.abs(i), 3) + ops.mod(i, 2),
        lambda ops, i: ops.where((i > 1) & (i != 3), i, ops.maximum(-i, 2)),
        lambda ops, i: ops.cast(i + 2**30, DataType.Int32) * 4 + 1,
    ],
)
def test_the_host_works_out_a_start_as_a_kernel_would(formula, dtype):
    with frit.FusionDefinition() as fd:
        x, i = fd.from_array(X[0, 0]), fd.define_scalar(dtype=dtype)
        fd.add_output(-fd.ops.dynamic_slice(x, [formula(fd.ops, i)], [2], clamp=True))
    for start in range(-5, 6):
        fd.validate([X[0, 0], start])
    assert len(fd.explain([X[0, 0], 0]).kernels) == 1


@on_both
def test_a_start_may_be_computed_from_tensors():
    def body(ops, x, scores):
        best = ops.argmax(scores, 0)
        row = ops.dynamic_slice(scores, [best], [1])
        return ops.dynamic_slice(x, [best, ops.cast(row[0], DataType.Int32), 0], [1, 2, 16]) * 2

    scores = np.array([1, 0, 3, 2], np.float32)
    (result,) = define(body, X, scores).execute([X, scores])
    assert_array_equal(result, X[2:3, 3:5] * 2)


@on_both
@KINDS
@pytest.mark.parametrize("clamp", [False, True])
def test_a_slice_of_a_computed_tensor_computes_only_its_own_elements(given, clamp):
    fd = define(
        lambda ops, x, i: ops.dynamic_slice(x * 2, [i, 0, i], [1, 8, 4], clamp), X, given(0)
    )
    start = 9 if clamp else 5
    assert_array_equal(fd.execute([X, given(start)])[0], X[5:, :, start : start + 4] * 2)
    report = fd.explain([X, given(0)])
    assert (len(report.kernels), report.intermediate_bytes) == (1, 0)
    assert report.bytes_moved < X.nbytes / 4


@on_both
@pytest.mark.parametrize("starts", [(2, 3, 0), (9, -4, 1), (0, 6, 0)])
def test_an_update_at_constant_starts_fuses_as_a_cat(starts):
    new = -X[:2, :2]
    fd = define(
        lambda ops, x, new: ops.dynamic_update_slice(x + 1, new, starts, clamp=True) * 2, X, new
    )
    expected = X + 1
    expected[tuple(map(window, starts, new.shape, X.shape))] = new
    assert_array_equal(fd.execute([X, new])[0], expected * 2)
    assert len(fd.explain([X, new]).kernels) == 1


@on_both
@KINDS
def test_an_update_that_is_returned_is_written_in_the_output(given):
    new = -X[:2]
    fd = define(
        lambda ops, x, new, i: ops.dynamic_update_slice(x, new, [i, 0, 0]), X, new, given(0)
    )
    expected = X.copy()
    expected[4:] = new
    assert_array_equal(fd.execute([X, new, given(4)])[0], expected)
    assert fd.explain([X, new, given(0)]).intermediate_bytes == 0


@on_both
def test_a_position_in_a_tensor_moves_after_it_is_used():
    def step(ops, cache, position, row):
        return ops.dynamic_update_slice(cache, row, [position, 0]), position + 1

    cache, position = np.zeros((4, 16), np.float32), np.array(1, np.int64)
    fd = define(step, cache, position, X[0, :1], updates=2)
    for row in range(2):
        fd.execute([cache, position, X[0, row : row + 1]])
    assert_array_equal(cache, [np.zeros(16), X[0, 0], X[0, 1], np.zeros(16)])
    assert position == 3


@on_both
def test_sizes_may_be_empty_or_whole():
    def body(ops, x, size, i):
        part = ops.dynamic_slice(x, [i], [size], clamp=True)
        return part, ops.dynamic_update_slice(x, -part, [i - 1], clamp=True)

    fd = define(body, X[0, 0], 3, 2)
    for size in (3, 0, 16, 15):
        fd.validate([X[0, 0], size, 2])


@on_both
@fails
@KINDS
def test_a_start_beyond_a_cache_is_an_error_and_writes_no_row(given):
    cache, row = np.zeros((4, 16), np.float32), X[0, :1] + 1
    fd = define(
        lambda ops, cache, row, i: ops.dynamic_update_slice(cache, row, [i, 0]),
        *(cache, row, given(0)),
        updates=1,
    )
    fd.execute([cache, row, given(3)])
    for start in 4, -1, 2**31 - 1:
        message = f"start {start} is out of range.* only at 0 to 3.*; pass clamp=True"
        with pytest.raises(frit.BadIndexError, match=message):
            fd.execute([cache, -row, given(start)])
    fd.execute([cache, row, given(1)])
    assert_array_equal(cache, [[0], [1], [0], [1]] * row)
    report = fd.explain([cache, row, given(0)])
    assert (len(report.kernels), report.intermediate_bytes) == (1, 0)


@on_both
@fails
@KINDS
def test_a_start_is_checked_before_any_input_is_written(given):
    def body(ops, x, cache, i):
        doubled = 2 * x
        total = ops.segment_set(ops.sum(doubled, 0, keepdim=True))
        return doubled, ops.dynamic_update_slice(cache, total, [i, 0])

    x, cache = X[0].copy(), X[1].copy()
    with pytest.raises(frit.BadIndexError, match="8 is out of range"):
        define(body, x, cache, given(0), updates=2).execute([x, cache, given(8)])
    assert_array_equal([x, cache], X[:2])


@on_both
@fails
@KINDS
@pytest.mark.parametrize(
    ("body", "last"),
    [
        (lambda ops, x, i: -ops.dynamic_slice(x, [i], [4]), 12),
        (lambda ops, x, i: ops.dynamic_slice(x, [i], [4]), 12),
        (lambda ops, x, i: ops.dynamic_slice(-x, [i], [4])[:1], 12),
        (lambda ops, x, i: -ops.dynamic_slice(x, [i], [x.size(0)]), 0),
        (lambda ops, x, i: ops.dynamic_update_slice(x, -x[:4], [i]), 12),
        (lambda ops, x, i: ops.dynamic_update_slice(x, -x, [i]), 0),
        (lambda ops, x, i: ops.all_reduce(ops.dynamic_slice(x, [i], [4])), 12),
        (lambda ops, x, i: [ops.dynamic_slice(x, [i], [4]), -x][1], 12),
        (lambda ops, x, i: ops.cat([-x, ops.dynamic_slice(-x, [i], [4])])[:2], 12),
    ],
    ids=[
        "read",
        "copied",
        "computed",
        "whole",
        "update",
        "whole update",
        "collective",
        "unused",
        "cut",
    ],
)
def test_every_form_of_slice_checks_its_start(evaluate, given, body, last):
    evaluate(body, X[0, 0], given(last))
    for start in last + 1, -1:
        with pytest.raises(frit.BadIndexError, match="is out of range"):
            evaluate(body, X[0, 0], given(start))


@on_both
def test_a_start_is_checked_in_each_iteration_of_a_loop():
    def body(ops, x, count):
        return ops.for_loop(count, lambda i, y: y + ops.dynamic_slice(x, [i], [1]), x[:1])

    fd = define(body, X[0, 0], 0)
    assert fd.execute([X[0, 0], 16])[0] == X[0, 0].sum()
    for run in fd.execute, lambda inputs: interpret(fd, inputs):
        with pytest.raises(frit.BadIndexError, match="start 16 is out of range"):
            run([X[0, 0], 17])


def test_a_constant_start_is_checked_against_each_shape():
    fd = define(lambda ops, x: -ops.dynamic_slice(x, [3], [2]), X[0, 0])
    for length in 16, 5:
        assert fd.execute([X[0, 0, :length]])[0].tolist() == [-3, -4]
    for length in 4, 2:
        with pytest.raises(frit.BadIndexError, match=r"^dynamic_slice: start 3 is out of range"):
            fd.execute([X[0, 0, :length]])


def test_a_replay_checks_a_start_in_a_tensor():
    inputs = [X[0, 0], np.array(15)]
    buffer = define(lambda ops, x, i: -ops.dynamic_slice(x, [i], [1]), *inputs).capture(inputs)
    assert buffer.replay()[0] == -15
    inputs[1] += 1
    with pytest.raises(frit.BadIndexError, match="start 16 is out of range"):
        buffer.replay()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda ops, x: ops.dynamic_slice(x, [8, 0], [1, 1]), "start 8 .* only at 0 to 7"),
        (lambda ops, x: ops.dynamic_update_slice(x, x, [0, -1]), "update_slice: start -1 is out"),
        (lambda ops, x: ops.dynamic_slice(x, [0], [1, 1]), r"needs 2 starts, .* but was given 1"),
        (lambda ops, x: ops.dynamic_slice(x, [0, 0], [1]), r"needs 2 sizes, .* but was given 1"),
        (
            lambda ops, x: ops.dynamic_slice(x, [0, 0], [9, 1]),
            r"size 9 is more than axis 0 of \[8, ",
        ),
        (lambda ops, x: ops.dynamic_slice(x, [0, 0], [-1, 1]), "dynamic_slice: .* negative extent"),
        (lambda ops, x: ops.dynamic_slice(x, [0.5, 0], [1, 1]), r"start must .* not float64\[\]"),
        (lambda ops, x: ops.dynamic_update_slice(x, x, [x, 0]), r"start must .* not float32\[\w"),
        (
            lambda ops, x: ops.dynamic_update_slice(x[1:], x, [0, 0]),
            r"\[8, 16\] does not fit in \[7,",
        ),
        (lambda ops, x: ops.dynamic_update_slice(x, x[0], [0, 0]), r"update \[\w+\] does not fit"),
        (lambda ops, x: ops.dynamic_update_slice(x, x > 0, [0, 0]), "float32 and bool differ"),
    ],
)
def test_a_mistake_is_named(body, message):
    with pytest.raises(frit.Error, match=message):
        define(body, X[0]).execute([X[0]])
