"""What each collective computes."""

import numpy as np
from fusions import define
from numpy.testing import assert_array_equal

from frit import DataType

try:
    from ml_dtypes import bfloat16
except ImportError:
    bfloat16 = np.float16

INTEGERS = [np.uint8, np.uint16, np.uint32, np.uint64, np.int8, np.int16, np.int32, np.int64]
FLOATS = [np.float16, bfloat16, np.float32, np.float64]
REDUCTIONS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def awkward(place, shape, dtype):
    """Integers that overflow, floats with NaNs and infinities, and bools that are any byte."""
    random = np.random.default_rng(0)
    shape = (place.size, *shape)
    if dtype is np.bool_:
        return random.choice(np.array([0, 0, 1, 2, 128, 255], np.uint8), shape).view(dtype)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return random.choice([*range(-3, 4)] * 3 + [0.5, np.nan, np.inf, -np.inf], shape).astype(dtype)


def comparable(x):
    if x.dtype == np.bool_:
        return x.view(np.uint8) != 0
    return x.astype(np.float64) if x.dtype.type in FLOATS else x


def case_collectives_within_groups(place):
    length = 2 if place.size % 2 == 0 else place.size
    groups = np.arange(place.size)[::-1].reshape(length, -1).T.tolist()
    members = next(group for group in groups if place.rank in group)
    given = place.everyones((2 * length, 3), np.float32)

    def body(ops, x):
        operators = ops.all_reduce, ops.reduce_scatter, ops.all_gather, ops.all_to_all
        return tuple(operator(x, groups=groups) for operator in operators)

    own = slice(2 * members.index(place.rank), 2 * members.index(place.rank) + 2)
    group, x = given[members], given[place.rank]
    expected = [group.sum(0), group.sum(0)[own], group.reshape(-1, 3), group[:, own].reshape(-1, 3)]
    fd = define(body, x)
    for output, wanted in zip(place.run(fd, x)[0], expected, strict=True):
        assert_array_equal(output, wanted)
    fd.validate([place.put(x)])


def case_complex_numbers_and_8_bit_floats(place):
    shape = (2 * place.size, 5)
    z = place.everyones(shape, np.complex64) + 1j * place.everyones(shape, np.float32, salt=1)

    def body(ops, x):
        small = ops.cast(ops.all_gather(ops.cast(x.real, DataType.Float8_e4m3fn)), DataType.Float)
        return ops.all_gather(x), ops.all_reduce(x), ops.reduce_scatter(x), small

    whole, total = np.concatenate(z), z.sum(0)
    expected = whole, total, place.own_block(total), whole.real
    outputs, _ = place.run(define(body, z[place.rank]), z[place.rank])
    for output, wanted in zip(outputs, expected, strict=True):
        assert_array_equal(output, wanted, strict=True)


def case_every_collective_on_every_dtype(place):
    def body(ops, x):
        return (
            ops.all_gather(x),
            ops.all_to_all(x),
            *(op(x, op=name) for name in REDUCTIONS for op in (ops.all_reduce, ops.reduce_scatter)),
        )

    for dtype in [np.bool_, *INTEGERS, *FLOATS]:
        given = awkward(place, (3 * place.size, 23), dtype)
        x = comparable(given)
        expected = [np.concatenate(x), np.concatenate(place.own_block(x, axis=1))]
        for reduction in REDUCTIONS.values():
            with np.errstate(invalid="ignore"):
                total = reduction.reduce(x, dtype=x.dtype)
            expected += [total, place.own_block(total)]
        own = given[place.rank]
        for k, y in enumerate(place.run(define(body, own), own)[0]):
            assert y.dtype == dtype
            assert_array_equal(
                comparable(y), comparable(expected[k].astype(y.dtype)), f"output {k} of {y.dtype}"
            )


def case_lengths_from_none_to_many_messages(place):
    def body(ops, x, blocks):
        return (
            ops.all_reduce(x, op="max"),
            ops.all_gather(x),
            ops.reduce_scatter(blocks),
            ops.all_to_all(blocks),
        )

    one = np.zeros(2, np.float32)
    fd = define(body, one, one)
    for length in (0, 1, 5, 20_011, *([] if place.is_gpu else [1_100_003])):
        x = place.everyones((length,), np.float32)
        blocks = place.everyones((place.size * length,), np.float32, salt=1)
        outputs, _ = place.run(fd, x[place.rank], blocks[place.rank])
        assert_array_equal(outputs[0], x.max(0))
        assert_array_equal(outputs[1], x.ravel())
        assert_array_equal(outputs[2], place.own_block(blocks.sum(0)))
        assert_array_equal(outputs[3], place.own_block(blocks, axis=1).ravel())


def case_any_axis_may_be_split_or_joined(place):
    x = place.everyones((2, 2 * place.size, 3))

    def body(ops, x):
        return (
            ops.reduce_scatter(x, dim=1),
            ops.all_gather(x, dim=-1),
            ops.all_to_all(x, split_dim=1, concat_dim=2),
        )

    (scattered, gathered, swapped), _ = place.run(define(body, x[0]), x[place.rank])
    assert_array_equal(scattered, place.own_block(x.sum(0), axis=1))
    assert_array_equal(gathered, np.concatenate(x, axis=-1))
    assert_array_equal(swapped, np.concatenate(place.own_block(x, axis=2), axis=2))


def case_the_host_rounds_a_sum_of_halves_once(place):
    if place.is_gpu:
        return
    # Rounded at each step, every 1 would be lost.
    terms = np.array([2048, *[1] * (place.size - 1)], np.float16)
    own = np.full(100, terms[place.rank])
    (y,), _ = place.run(define(lambda ops, x: ops.all_reduce(x), own), own)
    assert_array_equal(y, np.float16(terms.sum(dtype=np.float32)))


def case_the_interpreter_agrees(place):
    own = place.everyones((2 * place.size, 5), np.float32)[place.rank]
    fd = define(lambda ops, x: ops.all_gather(ops.sin(ops.reduce_scatter(x)) + ops.rank()), own)
    fd.validate([place.put(own)])
