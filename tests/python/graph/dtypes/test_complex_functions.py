"""The elementary functions of complex numbers, against the C library's in long double."""

import itertools

import numpy as np
import pytest
from backends import on_both

pytestmark = on_both

REFERENCES = {
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "abs": np.abs,
    "angle": np.angle,
}
each_function = pytest.mark.parametrize("name", REFERENCES)
each_dtype = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])


def grid(magnitudes, dtype):
    """Every pair of parts, with either sign. Arithmetic would lose the signs of zeros."""
    parts = [*magnitudes, *(-x for x in magnitudes)]
    return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)


def finite_points(dtype):
    limits = np.finfo(dtype)
    overflow = float(np.log(limits.max))
    near_one = [1 - float(limits.eps), 1.0, 1 + float(limits.eps)]
    small = [0.0, float(limits.tiny) / 8, float(limits.tiny) ** 0.6, 1e-10, 1e-3, 0.3, 0.6, 0.8]
    large = [1.5, 3.0, 39.0, 41.0, overflow - 1, overflow + 0.2, 1e9, 2e9, float(limits.max) ** 0.6]
    return grid([*small, *near_one, *large, float(limits.max) * 0.9], dtype)


def exactly(function, z):
    with np.errstate(all="ignore"):
        exact = function(z.astype(np.clongdouble))
        return exact.astype(z.dtype if np.iscomplexobj(exact) else z.real.dtype)


def assert_parts_close(got, wanted, z, ulps):
    """Each part on its own, so that a small one cannot hide behind a large one."""
    limits = np.finfo(got.dtype)
    for ours, theirs in (got.real, wanted.real), (got.imag, wanted.imag):
        with np.errstate(all="ignore"):
            close = np.isclose(ours, theirs, ulps * limits.eps, limits.tiny, equal_nan=True)
        wrong = np.flatnonzero(~close)
        assert wrong.size == 0, [(z[k], got[k], wanted[k]) for k in wrong[:4]]


@each_function
@each_dtype
def test_it_is_accurate_from_subnormals_to_overflow(evaluate, name, dtype):
    z = finite_points(dtype)
    if name in ("log", "atan", "atanh"):
        # One part cancels on the unit circle, where only the whole number's digits count.
        z = z[(z.real == 0) | (z.imag == 0) | (abs(abs(z.astype(np.clongdouble)) - 1) > 0.01)]
    got, wanted = evaluate(lambda ops, z: getattr(ops, name)(z), z), exactly(REFERENCES[name], z)
    assert got.dtype == wanted.dtype
    assert_parts_close(got, wanted, z, ulps=16)


@each_function
@each_dtype
def test_the_sign_of_a_zero_picks_the_side_of_a_branch_cut(evaluate, name, dtype):
    z = grid([0.0, 0.5, 1.0, 2.0], dtype)
    got, wanted = evaluate(lambda ops, z: getattr(ops, name)(z), z), exactly(REFERENCES[name], z)
    for ours, theirs in (got.real, wanted.real), (got.imag, wanted.imag):
        wrong = np.flatnonzero(np.signbit(ours) != np.signbit(theirs))
        assert wrong.size == 0, [(z[k], got[k], wanted[k]) for k in wrong[:4]]


@each_function
def test_infinities_and_nans_give_c99s_values(evaluate, name):
    z = grid([0.0, 2.0, np.inf, np.nan], np.complex64)
    got, wanted = evaluate(lambda ops, z: getattr(ops, name)(z), z), exactly(REFERENCES[name], z)
    # C99 leaves a sign open where the other part is NaN.
    is_open = np.isnan(wanted)
    got, wanted = (np.where(is_open, abs(x.real) + 0j, x) for x in (got, wanted))
    assert_parts_close(got, wanted, z, ulps=4)


@each_dtype
def test_functions_near_zero_keep_their_digits(evaluate, dtype):
    z = grid([1e-20, 1e-5, 3e-3], dtype)
    wide = z.astype(np.clongdouble)
    powers = [wide**k for k in range(1, 9)]
    expm1 = sum(x / np.prod(np.arange(1.0, k + 1)) for k, x in enumerate(powers, 1))
    log1p = -sum(x * (-1) ** k / k for k, x in enumerate(powers, 1))
    got = evaluate(lambda ops, z: (ops.expm1(z), ops.log1p(z)), z)
    for ours, wanted in zip(got, (expm1, log1p), strict=True):
        np.testing.assert_allclose(ours, wanted.astype(dtype), rtol=8 * np.finfo(dtype).eps)


@each_dtype
def test_division_does_not_overflow_early(evaluate, dtype):
    limits = np.finfo(dtype)
    sizes = [float(limits.tiny) * 4, 1.0, float(limits.max) ** 0.7, float(limits.max) * 0.9]
    a = np.array([size * (1 + 0.9j) for size in sizes], dtype)
    b = np.array([size * (-0.8 + 1j) for size in sizes], dtype)
    wanted = (a.astype(np.clongdouble) / b).astype(dtype)
    np.testing.assert_allclose(evaluate(lambda ops, a, b: a / b, a, b), wanted, 8 * limits.eps)


def test_sigmoid_does_not_overflow(evaluate):
    z = np.array([-200 + 1j, 200 + 1j, 0.5 - 2j], np.complex64)
    wanted = exactly(lambda z: 1 / (1 + np.exp(-z)), z)
    np.testing.assert_allclose(evaluate(lambda ops, z: ops.sigmoid(z), z), wanted, 1e-6)


def test_powers_have_principal_values(evaluate):
    base = np.array([-4, 2j, 1 - 1j, 0, 0, 3], np.complex128)
    exponent = np.array([0.5, 1j, 2.5 - 1j, 0, 2 + 1j, 0], np.complex128)
    got = evaluate(lambda ops, a, b: (a**b, a**2, a**0.5, 2**b), base, exponent)
    wanted = np.array([2j, (2j) ** 1j, (1 - 1j) ** (2.5 - 1j), 1, 0, 1])
    for ours, theirs in zip(got, (wanted, base * base, np.sqrt(base), 2**exponent), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-14, 1e-15)
