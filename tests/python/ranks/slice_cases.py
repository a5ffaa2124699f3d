"""Slices into collectives. With two ranks, a reduce-scatter halves axis 0."""

import numpy as np
from fusions import define
from numpy.testing import assert_array_equal
from place import written

from frit import DataType


def assert_plan(place, fd, inputs, kernels=0, intermediate_bytes=0):
    """Nothing is copied, and there are only so many kernels and bytes beside the collectives."""
    report = place.explain(fd, *inputs)
    found = (report.copies, len(report.kernels), report.intermediate_bytes)
    assert found == ([], kernels, intermediate_bytes), str(report)


def plane(ops, x, index, shape, clamp=False):
    return ops.reshape(ops.dynamic_slice(x, [index, 0, 0], [1, *shape], clamp), list(shape))


def case_a_plane_is_scattered_from_where_it_lies(place):
    rows = 4 * place.size
    x = place.everyones((2, rows, 32))
    own = x[place.rank]
    for cut in (
        lambda ops, x: ops.reshape(ops.slice(x, [1, 0, 0], [2, rows, 32]), [rows, 32]),
        lambda ops, x: plane(ops, x, 1, (rows, 32)),
    ):
        fd = define(lambda ops, x, cut=cut: ops.reduce_scatter(cut(ops, x)), own)
        (y,), _ = place.run(fd, own)
        assert_array_equal(y, place.own_block(x.sum(0)[1]))
        assert_plan(place, fd, [own])


def case_a_result_lands_at_a_row_of_any_kind(place):
    x = place.everyones((64 * place.size, 128), np.float16)
    buffer = place.everyones((128, 128), np.float16, salt=1)[place.rank]
    block = place.own_block(x.sum(0))
    rows = [
        (lambda ops, given: 20, 0, 20),
        (lambda ops, given: given, 20, 20),
        (lambda ops, given: given, np.array(20), 20),
        (lambda ops, given: given, np.array(1000), 64),
        (lambda ops, given: 20 + 9 * ops.rank(), 0, 20 + 9 * place.rank),
    ]
    for start, given, row in rows:

        def body(ops, buffer, x, given, start=start):
            return ops.dynamic_update_slice(
                buffer, ops.reduce_scatter(x), [start(ops, given), 0], clamp=True
            )

        inputs = [buffer, x[place.rank], given]
        fd = define(body, *inputs, updates=1)
        _, (after, *_) = place.run(fd, *inputs)
        assert_array_equal(after, written(buffer, block, row))
        assert_plan(place, fd, inputs)


def case_a_loop_clamps_both_of_its_starts(place):
    shape = (16 * place.size, 32)
    x = place.everyones((16, *shape))
    buffer = place.everyones((32, 32), salt=1)[place.rank]

    def body(ops, buffer, x):
        def iteration(i, buffer):
            block = ops.reduce_scatter(plane(ops, x, 5 * i - 32, shape, clamp=True))
            return [ops.dynamic_update_slice(buffer, block, [6 * i - 16, 0], clamp=True)]

        return ops.for_loop(16, iteration, [buffer])[0]

    expected = buffer
    for i in range(16):
        block = place.own_block(x.sum(0)[np.clip(5 * i - 32, 0, 15)])
        expected = written(expected, block, 6 * i - 16)
    inputs = [buffer, x[place.rank]]
    fd = define(body, *inputs, updates=1)
    assert_array_equal(place.run(fd, *inputs)[1][0], expected)
    assert_plan(place, fd, inputs)


def case_a_loop_over_layers_has_a_count_known_at_run_time(place):
    rows = 4 * place.size
    x, weights = place.everyones((rows, 16), np.float32), place.everyones((5, 16, 24), np.float32)
    result = np.full((5, 4, 24), -1, np.float32)

    def body(ops, result, x, weights, count):
        def iteration(i, result):
            block = ops.reduce_scatter(ops.matmul(x, plane(ops, weights, i, (16, 24))))
            return [ops.dynamic_update_slice(result, ops.unsqueeze(block, 0), [i, 0, 0])]

        return ops.for_loop(count, iteration, [result])[0]

    arrays = [result, x[place.rank], weights[place.rank]]
    fd = define(body, *arrays, 0, updates=1)
    layers = place.own_block((x[:, None] @ weights).sum(0), axis=1)
    for count in (3, 5, 0):
        after = place.run(fd, *arrays, count)[1][0]
        assert_array_equal(after, written(result, layers[:count], 0))
    assert_plan(place, fd, [*arrays, 3], kernels=1, intermediate_bytes=rows * 24 * 4)


def case_one_trip_scatters_planes_of_two_buffers(place):
    shape = (2 * place.size, 8)
    a, b = (place.everyones((3, *shape), salt=salt) for salt in (0, 1))
    result = np.zeros((12, 8), np.int32)

    def body(ops, result, a, b):
        def iteration(i, result):
            for k, source in enumerate((a, b)):
                block = ops.reduce_scatter(plane(ops, source, i, shape))
                result = ops.dynamic_update_slice(result, block, [4 * i + 2 * k, 0])
            return [result]

        return ops.for_loop(3, iteration, [result])[0]

    inputs = [result, a[place.rank], b[place.rank]]
    fd = define(body, *inputs, updates=1)
    expected = np.concatenate([place.own_block(x.sum(0), axis=1) for x in (a, b)], axis=1)
    assert_array_equal(place.run(fd, *inputs)[1][0], expected.reshape(12, 8))
    assert_plan(place, fd, inputs)


def case_a_result_may_overlap_its_source(place):
    rows = 4 * place.size
    x = place.everyones((rows + 4, 32))
    own, block = x[place.rank], place.own_block(x.sum(0)[2 : 2 + rows])

    def body(ops, x, row):
        block = ops.reduce_scatter(ops.dynamic_slice(x, [2, 0], [rows, 32]))
        return ops.dynamic_update_slice(x, block, [row, 0])

    fd = define(body, own, 0, updates=1)
    for row in (0, 2, 3, rows):
        assert_array_equal(place.run(fd, own, row)[1][0], written(own, block, row))
    # The source is read where it lies. Only the result has to wait until that is done.
    assert place.explain(fd, own, 3).intermediate_bytes <= block.nbytes


def case_a_slice_of_a_slice(place):
    rows = 2 * place.size
    x = place.everyones((32, 8))
    own = x[place.rank]

    def body(ops, x, outer, inner):
        window = ops.dynamic_slice(x, [outer, 0], [24, 8], clamp=True)
        return ops.reduce_scatter(ops.dynamic_slice(window, [inner, 0], [rows, 8], clamp=True))

    fd = define(body, own, 0, np.array(0))
    for outer, inner, first in [(3, 2, 5), (50, 1, 9), (1, 50, 25 - rows)]:
        (y,), _ = place.run(fd, own, outer, np.array(inner))
        assert_array_equal(y, place.own_block(x.sum(0)[first : first + rows]))
    assert_plan(place, fd, [own, 3, np.array(2)])


def case_a_slice_with_a_second_user(place):
    shape = (2 * place.size, 8)
    x = place.everyones((3, *shape))
    own = x[place.rank]

    def body(ops, x, index):
        chosen = plane(ops, x, index, shape)
        return ops.reduce_scatter(chosen), chosen + chosen

    fd = define(body, own, 2)
    (y, doubled), _ = place.run(fd, own, 2)
    assert_array_equal(y, place.own_block(x.sum(0)[2]))
    assert_array_equal(doubled, 2 * own[2])
    assert_plan(place, fd, [own, 2], kernels=1)


def case_a_negative_start_of_32_bits_clamps_to_zero(place):
    shape = (2 * place.size, 8)
    x = place.everyones((3, *shape))
    inputs = [x[place.rank], np.array(-1, np.int32)]
    fd = define(
        lambda ops, x, index: ops.reduce_scatter(plane(ops, x, index, shape, clamp=True)), *inputs
    )
    assert_array_equal(place.run(fd, *inputs)[0][0], place.own_block(x.sum(0)[0]))
    assert_plan(place, fd, inputs)


def case_a_cast_writes_straight_into_the_collectives_buffer(place):
    shape = (2 * place.size, 32)
    x = place.everyones((3, *shape), np.float32)
    inputs = [x[place.rank], 1]

    def body(ops, x, index):
        return ops.reduce_scatter(ops.cast(plane(ops, x, index, shape), DataType.Half))

    fd = define(body, *inputs)
    assert_array_equal(place.run(fd, *inputs)[0][0], place.own_block(x.sum(0)[1]))
    assert_plan(place, fd, inputs, kernels=1, intermediate_bytes=2 * shape[0] * shape[1])


def case_a_block_of_columns_is_packed_once(place):
    rows = 2 * place.size
    x = place.everyones((rows, 32))
    inputs = [x[place.rank], 8]
    fd = define(
        lambda ops, x, j: ops.reduce_scatter(ops.dynamic_slice(x, [0, j], [rows, 8])), *inputs
    )
    assert_array_equal(place.run(fd, *inputs)[0][0], place.own_block(x.sum(0)[:, 8:16]))
    (copy,) = place.explain(fd, *inputs).copies
    assert "dense" in copy.reason
