"""uint16, uint32 and uint64, and views as a dtype of another width, against NumPy."""

import itertools

import numpy as np
import pytest
from backends import on_both, on_cpu
from fusions import define, run

from frit import DataType, FusionDefinition

pytestmark = on_both

each_width = pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64])


def edges(dtype):
    largest = int(np.iinfo(dtype).max)
    return np.array([0, 1, 2, 7, largest // 2, largest // 2 + 1, largest - 1, largest], dtype)


def assert_equal(got, wanted):
    for ours, theirs in zip(got, wanted, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@each_width
def test_arithmetic_wraps_and_comparisons_have_no_sign(evaluate, dtype):
    a, b = np.repeat(edges(dtype), 7), np.tile(edges(dtype)[1:], 8)

    def results(a, b):
        return a + b, a - b, a * b, a // b, a % b, a // 7, a >> 3, a << 1, ~a & b, a < b, a >= b

    got = evaluate(lambda ops, a, b: (*results(a, b), ops.maximum(a, b), ops.gcd(a, b)), a, b)
    assert_equal(got, (*results(a, b), np.maximum(a, b), np.gcd(a, b)))


@each_width
def test_casts_keep_the_top_bit(evaluate, dtype):
    x = edges(dtype)
    whole = np.array([0, 0.9, 3, 2.0 ** (8 * x.itemsize - 1) * 1.5])
    got = evaluate(
        lambda ops, x, whole: (
            *(ops.cast(x, to) for to in (DataType.Float, DataType.Double, DataType.Int)),
            *(ops.cast(y, x.dtype()) for y in (whole, ops.cast(whole, DataType.Float))),
        ),
        x,
        whole,
    )
    casts = [x.astype(to) for to in (np.float32, np.float64, np.int64)]
    assert_equal(got, (*casts, whole.astype(dtype), whole.astype(dtype)))


@each_width
def test_reductions_order_without_a_sign(evaluate, dtype):
    x = edges(dtype)
    got = evaluate(lambda ops, x: (x.max(), x.argmax(), x[1:].min(), x.sum()), x)
    total = x.sum(dtype=np.uint64 if dtype is np.uint64 else np.int64)
    assert_equal(got, (x.max(), x.argmax(), x[1:].min(), total))


def test_a_uint64_takes_constants_beyond_int64(evaluate):
    x, odd = edges(np.uint64), 0x9E3779B97F4A7C15
    got = evaluate(lambda ops, x: (x * odd, x > odd, x > -1, x < 1e30, x / odd), x)
    quotient = x.astype(np.float32) / np.float32(odd)
    assert_equal(got, (x * np.uint64(odd), x > odd, x >= 0, x >= 0, quotient))


@on_cpu
def test_signed_and_unsigned_dtypes_promote_to_what_holds_both():
    names = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
    for first, second in itertools.product(names, names):
        a, b = np.ones(2, first), np.ones(2, second)
        if (a + b).dtype == np.float64:
            with pytest.raises(TypeError, match="add: no dtype holds both"):
                define(lambda ops, a, b: a + b, a, b)
        else:
            assert define(lambda ops, a, b: a + b, a, b).fusion.outputs()[0].dtype() == DataType(
                (a + b).dtype.name
            )


@on_cpu
def test_a_negative_number_does_not_wrap_unasked():
    x = edges(np.uint64)
    with pytest.raises(ValueError, match="add: operand 1 is -1, which does not fit uint64"):
        run(lambda ops, x: x + -1, x)
    with FusionDefinition() as fd:
        fd.add_output(fd.from_array(x) + fd.define_scalar(DataType.UInt64))
    with pytest.raises(ValueError, match="input 1 is -1, which does not fit uint64"):
        fd.execute([x, -1])


VIEWED = ["uint8", "int16", "float16", "float32", "uint64", "complex64", "complex128"]


@pytest.mark.parametrize("source", VIEWED)
def test_a_view_of_another_width_rescales_the_last_axis(evaluate, source):
    x = np.random.default_rng(0).integers(0, 120, (3, 48), np.uint8).view(source)
    got = evaluate(lambda ops, x: tuple(ops.bitcast(x, DataType(name)) for name in VIEWED), x)
    assert_equal(got, [x.view(name) for name in VIEWED])


@on_cpu
def test_a_wider_view_needs_whole_elements():
    fd = define(lambda ops, x: ops.bitcast(x, DataType.Int32), np.zeros(8, np.uint8))
    with pytest.raises(ValueError, match="bitcast: the last extent, 6, must be a multiple of 4"):
        fd.execute([np.zeros(6, np.uint8)])
    with pytest.raises(ValueError, match="bitcast: cannot view the bits of int32 as uint8 with no"):
        run(lambda ops, x: ops.bitcast(x, DataType.UInt8), np.zeros((), np.int32))
