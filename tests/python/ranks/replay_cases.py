"""Command buffers with collectives in them."""

import numpy as np
from fusions import define
from numpy.testing import assert_array_equal
from place import written
from slice_cases import plane


def case_a_loop_with_static_slices_is_one_graph(place):
    shape = (2 * place.size, 8)

    def body(ops, result, x):
        def iteration(i, result):
            block = ops.reduce_scatter(2 * plane(ops, x, i, shape), op="max")
            return [ops.dynamic_update_slice(result, block, [2 * i, 0])]

        return ops.for_loop(3, iteration, [result])[0]

    zeros = [np.zeros((6, 8), np.float32), np.zeros((3, *shape), np.float32)]
    result, source = map(place.put, zeros)
    buffer = define(body, *zeros, updates=1).capture([result, source])
    assert buffer.graph_count == place.is_gpu
    for salt in range(2):
        x = place.everyones((3, *shape), np.float32, salt)
        place.overwrite(source, x[place.rank])
        buffer.replay()
        assert_array_equal(result, place.own_block(2 * x.max(0), axis=1).reshape(6, 8))


def case_a_collective_whose_start_is_in_a_tensor_runs_between_graphs(place):
    shape = (2 * place.size, 8)
    x = place.everyones((4, *shape))

    def body(ops, x, index):
        return ops.neg(ops.reduce_scatter(plane(ops, x, index + 1, shape, clamp=True)))

    index = place.put(np.array(0))
    buffer = define(body, x[0], np.array(0)).capture([place.put(x[place.rank]), index])
    for value, chosen in [(0, 1), (2, 3), (-9, 0)]:
        place.overwrite(index, value)
        assert_array_equal(buffer.replay()[0], -place.own_block(x.sum(0)[chosen]))
    assert buffer.graph_count == 2 * place.is_gpu
    reasons = [cut.reason for cut in buffer.explain().cuts if "between CUDA graphs" in cut.reason]
    assert len(reasons) == place.is_gpu


def case_a_kv_cache_follows_a_position_held_in_a_tensor(place):
    def body(ops, cache, key, position):
        return ops.dynamic_update_slice(
            cache, ops.neg(ops.all_reduce(key)), [position, 0], clamp=True
        )

    expected = np.zeros((6, 16), np.float32)
    arrays = [expected, np.zeros((1, 16), np.float32), np.array(0)]
    cache, key, position = map(place.put, arrays)
    buffer = define(body, *arrays, updates=1).capture([cache, key, position])
    assert (buffer.graph_count, buffer.explain().copies) == (place.is_gpu, [])
    for step in (0, 1, 4, 9):
        keys = place.everyones((1, 16), np.float32, step)
        place.overwrite(key, keys[place.rank])
        place.overwrite(position, step)
        buffer.replay()
        expected = written(expected, -keys.sum(0), step)
        assert_array_equal(cache, expected)
