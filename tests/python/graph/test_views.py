"""Views, pieces and made tensors against NumPy, with extents fixed and known at run time."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from backends import on_both
from fusions import define, run

import frit
from frit import DataType

pytestmark = on_both

Function = Callable[..., Any]

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
END = 2**63 - 1

either_extents = pytest.mark.parametrize("static", [True, False], ids=["static", "dynamic"])


def assert_same(got: Any, wanted: Any) -> None:
    np.testing.assert_array_equal(got, wanted, strict=True)


CASES: dict[str, tuple[Function, Any]] = {
    "reshape": (lambda ops, x: ops.reshape(x, [4, -1]), X.reshape(4, 6)),
    "reshape by sizes": (
        lambda ops, x: ops.reshape(x, [x.size(0) * x.size(1), 2, x.size(-1) // 2]),
        X.reshape(6, 2, 2),
    ),
    "flatten": (lambda ops, x: ops.flatten(x), X.ravel()),
    "flatten some": (lambda ops, x: ops.flatten(x, 0, -2), X.reshape(6, 4)),
    "flatten no axes": (lambda ops, x: ops.flatten(x[1, 1, 1]), X[1, 1, 1:2]),
    "unsqueeze": (lambda ops, x: ops.unsqueeze(x, -2), X[:, :, None]),
    "squeeze": (lambda ops, x: ops.squeeze(x[:, 1:2], [-2]), X[:, 1]),
    "squeeze nothing": (lambda ops, x: ops.squeeze(x, []), X),
    "squeeze expanded": (
        lambda ops, x: ops.squeeze(ops.expand(x, [5, -1, -1, -1]), [0], squeeze_expanded=True),
        X,
    ),
    "broadcast": (
        lambda ops, x: ops.broadcast(x, [True, False, False, True, False]),
        X[None, :, :, None],
    ),
    "expand": (
        lambda ops, x: ops.expand(x[:, :1], [2, -1, 5, x.size(2)]),
        np.broadcast_to(X[:, :1], (2, 2, 5, 4)),
    ),
    "broadcast_in_dim": (
        lambda ops, x: ops.broadcast_in_dim(x, [2, 5, -1, 4], [0, 2, -1]),
        np.broadcast_to(X[:, None], (2, 5, 3, 4)),
    ),
    "permute": (lambda ops, x: ops.permute(x, [-1, 0, 1]), X.transpose(2, 0, 1)),
    "transpose": (lambda ops, x: ops.transpose(x, 0, -1), X.swapaxes(0, 2)),
    "flip": (lambda ops, x: ops.flip(x, [0, -1]), X[::-1, :, ::-1]),
    "slice": (
        lambda ops, x: ops.slice(x, [0, 1, 0], [END, 9, 4], strides=[1, 1, 3]),
        X[:, 1:, ::3],
    ),
    "slice with a vast step": (lambda ops, x: x[::END], X[:1]),
    "select": (lambda ops, x: ops.select(x, -1, 1), X[:, -1]),
    "index": (lambda ops, x: x[1, None, ..., -2:0:-1], X[1, None, ..., -2:0:-1]),
    "pad": (lambda ops, x: ops.pad(x, [1, 2, 0, 1]), np.pad(X, [(0, 0), (0, 1), (1, 2)])),
    "pad and crop": (
        lambda ops, x: ops.pad(x, [-1, x.size(0)], 7.5),
        np.pad(X[..., 1:], [(0, 0), (0, 0), (0, 2)], constant_values=7.5),
    ),
    "cat": (
        lambda ops, x: ops.cat([x[:, 1:], x[:, :0], -x], dim=-2),
        np.concatenate([X[:, 1:], -X], 1),
    ),
    "cat of padded pieces": (
        lambda ops, x: ops.cat([ops.pad(x, [0, 4]), ops.pad(-x, [4, 0])], -1, manual_padding=True),
        np.concatenate([X, -X], -1),
    ),
    "triu": (lambda ops, x: ops.triu(x, 1), np.triu(X, 1)),
    "tril": (lambda ops, x: ops.tril(x, -1), np.tril(X, -1)),
    "full": (
        lambda ops, x: ops.full(x.shape(), x.size(1), DataType.Half),
        np.full(X.shape, 3, np.float16),
    ),
    "iota": (lambda ops, x: ops.iota(x.size(2)), np.arange(4)),
    "iota of integers": (
        lambda ops, x: ops.iota(3, 5, -2, DataType.Int32),
        np.array([5, 3, 1], np.int32),
    ),
    "iota of floats": (
        lambda ops, x: ops.iota(50, 1, 0.1, DataType.Float),
        (1 + 0.1 * np.arange(50)).astype(np.float32),
    ),
    "segment_set": (lambda ops, x: ops.segment_set(x * 2) + x, X * 3),
}


@either_extents
@pytest.mark.parametrize("case", CASES)
def test_operator(case: str, static: bool) -> None:
    body, wanted = CASES[case]
    assert_same(run(body, X, static=static), wanted)


BOUNDS = [None, -END, -7, -2, 0, 1, 3, 7, END]


@pytest.mark.parametrize("step", [1, 3, -2])
def test_constant_bounds_clamp_as_in_python(step: int) -> None:
    slices = [slice(start, stop, step) for start, stop in itertools.product(BOUNDS, BOUNDS)]
    fd = define(lambda ops, x: ops.cat([x[index] for index in slices]), np.arange(2))
    for length in (0, 1, 5):
        x = np.arange(length)
        assert_same(fd.execute([x])[0], np.concatenate([x[index] for index in slices]))


def test_run_time_bounds_clamp_as_in_python() -> None:
    x = np.arange(5)
    fd = define(lambda ops, x, start, stop: x[start:stop:2], x, 0, 0)
    for start, stop in itertools.product([-END, -2, 0, 1, 7, END], repeat=2):
        assert_same(fd.execute([x, start, stop])[0], x[start:stop:2])


@pytest.mark.parametrize("length", [0, 7, 100])
def test_a_long_chain_of_slices(length: int) -> None:
    def trim(ops: object, x: Any) -> Any:
        for _ in range(40):
            x = x[1:-1]
        return x

    x = np.arange(length)
    assert_same(run(trim, x), trim(None, x))


def test_select_takes_a_run_time_index() -> None:
    fd = define(lambda ops, x, index: ops.select(x, index, 2), X, 0)
    for index in (0, 3, -4):
        assert_same(fd.execute([X, index])[0], X[:, :, index])


def test_a_run_time_minus_one_is_inferred_or_kept() -> None:
    assert_same(run(lambda ops, x, n: ops.reshape(x, [n, 4]), X, -1), X.reshape(6, 4))
    assert_same(run(lambda ops, x, n: ops.expand(x, [n, 3, 4]), X, -1), X)


@pytest.mark.parametrize("bound", [-END - 1, END])
def test_the_extremes_of_int64_are_clamped_like_any_bound(bound: int) -> None:
    fd = define(lambda ops, x, n: (-x[n:], -x[:n]), X, bound)
    tail, head = fd.execute([X, bound])
    assert_same(tail, -X[bound:])
    assert_same(head, -X[:bound])


def test_counting_down_from_zero_starts_at_a_positive_zero() -> None:
    counted = run(lambda ops, x: ops.iota(x.size(0), 0.0, -1.0, DataType.Float), X)
    assert np.signbit(counted).tolist() == [False, True]


def test_reshape_casts_a_floating_point_extent() -> None:
    assert_same(run(lambda ops, x, n: ops.reshape(x, [n, -1]), X, 8.0), X.reshape(8, 3))


def test_a_computed_floating_point_extent_is_checked() -> None:
    fd = define(lambda ops, x, n, scale: ops.reshape(x, [n, x.size(0) * scale]), X.ravel(), 1, 1.0)
    assert fd.execute([X.ravel(), 4, 0.25])[0].shape == (4, 6)
    # 49 * (1 / 49) falls just short of 1.
    assert fd.execute([np.zeros(49, X.dtype), 49, 1 / 49])[0].shape == (49, 1)
    with pytest.raises(
        frit.BadValueError, match=r"reshape: extent 1 comes to 12, but .* makes it 6"
    ):
        fd.execute([X.ravel(), 4, 0.5])


@pytest.mark.parametrize("stop", [1, 4])
def test_a_computed_extent_stretches_if_it_turns_out_to_be_one(stop: int) -> None:
    assert_same(run(lambda ops, x, n: x[..., :n] + x, X, stop), X[..., :stop] + X)


@pytest.mark.parametrize("stops", [(1, 3, 1), (3, 1, 3), (1, 1, 2), (1, 1, 1), (0, 1, 0)])
def test_computed_extents_stretch_to_each_other(stops: tuple[int, int, int]) -> None:
    def blend(ops: Any, x: Any, i: Any, j: Any, k: Any) -> Any:
        return ops.where(x[..., :i] > 9, x[..., :j], -x[..., :k]) + x[..., :j]

    assert_same(run(blend, X, *stops), blend(np, X, *stops))


@pytest.mark.parametrize(
    ("formula", "in_python"),
    [
        (lambda ops, a, b: a * b - a, lambda a, b: a * b - a),
        (lambda ops, a, b: a // b, lambda a, b: a // b),
        (lambda ops, a, b: ops.div(a, b), lambda a, b: int(a / b)),
        (lambda ops, a, b: ops.mod(a, b), lambda a, b: a - b * int(a / b)),
        (lambda ops, a, b: a % b, lambda a, b: a % b),
        (lambda ops, a, b: ops.minimum(a, -b), lambda a, b: min(a, -b)),
        (lambda ops, a, b: ops.maximum(abs(a), b**2), lambda a, b: max(abs(a), b**2)),
    ],
)
def test_a_scalar_means_the_same_as_an_extent_and_as_a_value(
    formula: Function, in_python: Function
) -> None:
    def body(ops: frit.Operators, a: frit.Scalar, b: frit.Scalar) -> frit.Tensor:
        scalar = formula(ops, a, b)
        return ops.full([scalar + 50], scalar, DataType.Int)

    fd = define(body, 0, 0)
    for a, b in itertools.product([7, -7], [2, -2]):
        wanted = in_python(a, b)
        assert_same(fd.execute([a, b])[0].tolist(), [wanted] * (wanted + 50))


def test_a_scalar_that_overflows_wraps() -> None:
    def square_often(ops: object, n: Any) -> Any:
        for _ in range(70):
            n = n * n + 1
        return n

    wanted = 3
    for _ in range(70):
        wanted = (wanted * wanted + 1) % 2**64
    assert run(square_often, 3).item() % 2**64 == wanted
