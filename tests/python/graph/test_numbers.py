"""Python's numbers and operators beside tensors: exact, or refused."""

import math
import operator

import numpy as np
import pytest
from backends import on_both
from fusions import define, interpret, run
from numpy.testing import assert_array_equal

import frit
from frit import DataType

BYTES = np.array([0, 1, 200, 255], np.uint8)
HALVES = np.array([-1, 0, 2, 65504], np.float16)

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
INTEGERS = [-(2**63), -(2**31) - 1, -129, -1, 0, 200, 256, 300, 2049, 65520]
INTEGERS += [2**24 + 1, 2**32 + 5, 2**53 + 1, 2**63 - 1]
# Each is exact in every floating dtype, or else beyond float16's range and exact in the others.
FLOATS = [-math.inf, -(2.0**63), -0.5, 200.5, 2.0**53, 2.0**63, 2.0**1000, math.inf, math.nan]


def edges_of(dtype):
    """The ends of its range, and its nearest values to the numbers above."""
    if dtype == "bool":
        return np.array([False, True])
    if "float" in dtype:
        with np.errstate(over="ignore"):
            return np.array([*INTEGERS, *FLOATS, np.finfo(dtype).max], np.float64).astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([min(max(n + step, low), high) for n in INTEGERS for step in (-1, 0)], dtype)


def compared(x, number):
    return tuple(compare(*pair) for compare in COMPARISONS for pair in [(x, number), (number, x)])


def assert_exact(results, x, number):
    assert_array_equal(np.transpose(results), [compared(each, number) for each in x.tolist()])


DTYPES = pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
)


@DTYPES
def test_a_constant_is_compared_exactly(dtype):
    x = edges_of(dtype)
    for number in [*INTEGERS, *FLOATS]:
        fd = define(lambda ops, x, number=number: compared(x, number), x)
        assert_exact(interpret(fd, [x]), x, number)


@on_both
@DTYPES
@pytest.mark.parametrize("numbers", [INTEGERS, FLOATS], ids=["integers", "floats"])
def test_a_scalar_input_is_compared_exactly(dtype, numbers):
    x = edges_of(dtype)
    fd = define(lambda ops, x, number: compared(x, number), x, numbers[0])
    for number in numbers:
        assert_exact(fd.execute([x, number]), x, number)


def test_scalars_and_tensors_of_rank_0_are_compared_exactly(evaluate):
    assert evaluate(lambda ops, a, b: a > b, 2**53 + 1, 2.0**53)
    assert evaluate(lambda ops, x, y: x < y, BYTES, np.array(300)).all()


def test_a_float_is_rounded_to_a_tensors_precision_before_it_is_compared(evaluate):
    x = np.array([0.1, 0.2], np.float32)
    assert evaluate(lambda ops, x, tenth: (x == 0.1) & (x == tenth), x, 0.1).tolist() == [1, 0]


MISFITS = {
    "add": (BYTES, lambda ops, x, n: x + n, -1, "operand 1"),
    "floor_divide": (BYTES, lambda ops, x, n: n // (x | 1), 300, "operand 0"),
    "maximum": (BYTES, lambda ops, x, n: ops.maximum(x, n), 256, "operand 1"),
    "bitwise_and": (BYTES.astype("int32"), lambda ops, x, n: x & n, 2**32 + 5, "operand 1"),
    "mul": (HALVES, lambda ops, x, n: x * n, 1e300, "operand 1"),
    "where": (HALVES, lambda ops, x, n: ops.where(x > 0, x, n), -1e9, "operand 2"),
    "clamp_min": (BYTES, lambda ops, x, n: ops.clamp(x, n), 300, "the lower bound"),
    "clamp_max": (BYTES, lambda ops, x, n: ops.clamp(x, max=n), -1, "the upper bound"),
    "clamp": (BYTES, lambda ops, x, n: ops.clamp(x, n, 9), 0.5, "the lower bound"),
    "threshold": (BYTES, lambda ops, x, n: ops.threshold(x, 1, n), -1, "the value"),
    "full": (BYTES, lambda ops, x, n: ops.full([2], n, DataType.Int), 2.5, "the fill value"),
    "pad": (BYTES, lambda ops, x, n: ops.pad(x, [1, 0], n), math.nan, "the value"),
    "scatter": (BYTES, lambda ops, x, n: ops.scatter(x, x & 1, n, 0), 256, "the update"),
    "cumsum": (BYTES, lambda ops, x, n: ops.cumsum(x, 0, n), 256, "the initial value"),
    "cummax": (BYTES, lambda ops, x, n: ops.cummax(x, 0, n), 256, "the initial value"),
    "iota": (BYTES, lambda ops, x, n: ops.iota(2, n, 1, DataType.Int8), -129, "the start"),
    "uniform": (
        BYTES,
        lambda ops, x, n: ops.uniform(0, n, [2], dtype=DataType.Half),
        1e6,
        "the upper bound",
    ),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_number_that_does_not_fit_is_refused(name):
    x, body, number, role = MISFITS[name]
    message = rf"^{name}: {role} is \S+, which does not fit \w+ \(.* to .*\); use a dtype"
    with pytest.raises(frit.BadValueError, match=message):
        define(lambda ops, x: body(ops, x, number), x)

    fd = define(body, x, number)
    for call in fd.execute, fd.validate, fd.explain, fd.capture:
        call([x, type(number)(1)])
        with pytest.raises(frit.BadValueError, match=message):
            call([x, number])


@on_both
def test_a_call_that_is_refused_writes_nothing():
    x = BYTES.copy()
    fd = define(lambda ops, x, n: x // (2 * n + x.size(0)), x, 0, updates=1)
    with pytest.raises(frit.BadValueError, match="operand 1 is 256, which does not fit uint8"):
        fd.execute([x, 126])
    assert_array_equal(x, BYTES)


def test_a_schedule_by_hand_refuses_it_too():
    fd = define(lambda ops, x, n: x + n, BYTES, 1)
    with pytest.raises(frit.BadValueError, match="operand 1 is 256"):
        fd.execute([BYTES, 256], schedule=fd.make_schedule([BYTES, 1]))


def test_a_loops_counter_must_fit_in_every_iteration():
    def nested(ops, x, count):
        def outer(i, y):
            return ops.for_loop(2, lambda j, z: ops.maximum(z, 2 * i + j), y)

        return ops.for_loop(count, outer, x)

    fd = define(nested, BYTES, 0)
    assert_array_equal(fd.execute([BYTES, 0])[0], BYTES)
    assert fd.execute([BYTES, 128])[0].tolist() == [255] * 4
    with pytest.raises(frit.BadValueError, match="maximum: operand 1 is 256"):
        fd.execute([BYTES, 129])


def test_the_last_element_of_an_iota_must_fit():
    fd = define(lambda ops, n: ops.iota(n, 200, -100, DataType.UInt8), 0)
    assert np.asarray(fd.execute([3])[0]).tolist() == [200, 100, 0]
    with pytest.raises(frit.BadValueError, match="iota: the last element is -100, which does not"):
        fd.execute([4])


def test_an_operator_that_fails_requires_nothing_of_later_calls():
    with frit.FusionDefinition() as fd:
        x, n = fd.from_array(BYTES), fd.define_scalar(DataType.Int)
        with pytest.raises(frit.Error, match="negative extent"):
            fd.ops.full([-3], n, DataType.UInt8)
        with pytest.raises(frit.Error, match="returns 2"):
            fd.ops.for_loop(1, lambda i, y: [y + n, y], x)
        fd.add_output(x < n)
    assert fd.execute([BYTES, 300])[0].all()


@pytest.mark.parametrize(
    ("dtype", "fitting", "misfit"),
    [
        (DataType.Int32, 2**31 - 1, 2**32 + 5),
        (DataType.UInt8, 0, -1),
        (DataType.Bool, 1, 2),
        (DataType.Half, 65504, 65520),
        (DataType.Float, math.inf, 1e39),
    ],
)
def test_a_scalar_must_fit_the_dtype_that_it_is_defined_with(dtype, fitting, misfit):
    with frit.FusionDefinition() as fd:
        fd.add_output(fd.define_scalar(dtype=dtype) == fd.define_scalar(fitting, dtype))
        with pytest.raises(frit.BadValueError, match=f"which does not fit {dtype.value}"):
            fd.define_scalar(misfit, dtype)
    # The second call finds the plan of the first.
    assert fd.execute([fitting])[0]
    with pytest.raises(
        frit.BadValueError, match=f"input 0 is .*, which does not fit {dtype.value}"
    ):
        fd.execute([misfit])


def test_a_cast_converts_whatever_it_is_given(evaluate):
    wrapped = evaluate(lambda ops, x, n: x + ops.cast(n, DataType.UInt8), BYTES, -1)
    assert wrapped.tolist() == [255, 0, 199, 254]


@on_both
@pytest.mark.parametrize(
    ("low", "high"), [(0, 256), (-1, 2**40), (-math.inf, 1e300), (1.0, 200.0), (-300, 100)]
)
def test_a_bound_beyond_the_dtype_bounds_nothing(evaluate, low, high):
    def body(ops, x, *bounds):
        return ops.clamp(x, low, high), ops.clamp(x, *bounds)

    expected = [min(max(x, low), high) for x in BYTES.tolist()]
    assert_array_equal(evaluate(body, BYTES, low, high), [expected] * 2)


def test_a_bound_in_a_wider_tensor_does_not_wrap(evaluate):
    bounds = np.array([256, 512, 100, 2**40])
    assert evaluate(lambda ops, x, y: ops.clamp(x, max=y), BYTES, bounds).tolist() == [
        0,
        1,
        100,
        255,
    ]


@pytest.mark.parametrize("limit", [-1, -0.5, 0.5, 255, 300])
def test_a_threshold_is_compared_exactly(evaluate, limit):
    def body(ops, x, given):
        return ops.threshold(x, limit, 7), ops.threshold(x, given, 7)

    expected = [7 if x <= limit else x for x in BYTES.tolist()]
    assert_array_equal(evaluate(body, BYTES, limit), [expected] * 2)


@on_both
@pytest.mark.parametrize("divide", [operator.truediv, operator.floordiv, operator.mod])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_the_division_operators_are_pythons(evaluate, divide, dtype):
    x = np.array([-7, 7, -6, 1], dtype)

    def body(ops, x, n):
        return divide(x, 4), divide(x, n), divide(-7, x)

    expected = [[divide(a, 4), divide(a, -2), divide(-7, a)] for a in x.tolist()]
    assert_array_equal(np.transpose(evaluate(body, x, -2)), np.float32(expected))
    assert evaluate(lambda ops, a, b: divide(a, b), -7, 3).item() == divide(-7, 3)


def test_div_and_mod_keep_nvfusers_meaning(evaluate):
    results = evaluate(lambda ops, x: (ops.div(x, 3), ops.mod(x, 3)), np.array([-7, 1]))
    assert_array_equal(results, [[-2, 0], [-1, 1]])


def test_a_size_takes_pythons_remainder_and_names_the_remedy_for_a_quotient():
    assert_array_equal(run(lambda ops, x: x[: -x.size(0) % 7], BYTES), BYTES[:3])
    with pytest.raises(frit.BadTypeError, match="not a float64 scalar; to divide sizes, use //"):
        define(lambda ops, x: x[: x.size(0) / 2], BYTES)
