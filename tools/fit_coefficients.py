"""Fits the polynomials of the CPU's vector maths, and prints src/cpu/codegen/math/coefficients.h.

python tools/fit_coefficients.py > src/cpu/codegen/math/coefficients.h
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from mpmath import mp  # type: ignore[import-untyped]

mp.prec = 256

Real: TypeAlias = Any
Function: TypeAlias = Callable[[Real], Real]

DIGITS = {"float32": 24, "float64": 53}
GRID_POINTS = 600


@dataclass(frozen=True)
class Fit:
    """The polynomial P that makes the largest `weight * |target - P|` on an interval least.

    A weight turns an error in P into the relative error of the function that P is a part of.
    """

    name: str
    meaning: str
    target: Function
    weight: Function
    #: For each dtype that needs it: the number of terms, and the interval's two ends.
    shapes: dict[str, tuple[int, float, float]]


def atanh_ratio(square: Real) -> Real:
    s = mp.sqrt(square)
    return 2 * (mp.atanh(s) - s) / s**3


def odd_remainder(function: Function) -> Function:
    """P, where function(r) = r + r^3 P(r^2)."""
    return lambda square: (function(mp.sqrt(square)) / mp.sqrt(square) - 1) / square


def erfc_remainder(centred: Real) -> Real:
    t = centred + 0.5
    x = 3 * t / (1 - t)
    return ((1 + 2 * x) * mp.exp(x**2) * mp.erfc(x) - 1) / t


def lgamma_ratio(t: Real) -> Real:
    x = 1.5 * (1 + t) / (1 - t)
    return mp.loggamma(x) / ((x - 1) * (x - 2))


def stirling_remainder(square: Real) -> Real:
    x = 1 / mp.sqrt(square)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


# Each interval is a little wider than exact reduction would need.
FITS = [
    Fit(
        "kExpm1",
        "e^r - 1 = r + r^2 P(r), for |r| <= ln(2) / 2",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: abs(r**2 / mp.expm1(r)),
        {"float32": (5, -0.3467, 0.3467), "float64": (11, -0.3467, 0.3467)},
    ),
    Fit(
        "kExp2",
        "2^r = 1 + r P(r), for |r| <= 1/2",
        lambda r: (2**r - 1) / r,
        lambda r: abs(r) / 2**r,
        {"float32": (6, -0.5, 0.5), "float64": (11, -0.5, 0.5)},
    ),
    Fit(
        "kTanh",
        "tanh(r) = r + r^3 P(r^2), for |r| <= ln(2) / 4",
        odd_remainder(mp.tanh),
        lambda square: square,
        {"float32": (3, 0, 0.0301), "float64": (6, 0, 0.0301)},
    ),
    Fit(
        "kSinh",
        "sinh(r) = r + r^3 P(r^2), for |r| <= ln(2) / 2",
        odd_remainder(mp.sinh),
        lambda square: square,
        {"float32": (2, 0, 0.1203), "float64": (5, 0, 0.1203)},
    ),
    Fit(
        "kCosh",
        "cosh(r) = 1 + r^2 P(r^2), on the same interval",
        lambda square: (mp.cosh(mp.sqrt(square)) - 1) / square,
        lambda square: square,
        {"float32": (3, 0, 0.1203), "float64": (6, 0, 0.1203)},
    ),
    Fit(
        "kErfc",
        "(1 + 2 x) e^(x^2) erfc(x) = 1 + t P(t - 1/2), with t = x / (x + 3), until erfc(x) is 0",
        erfc_remainder,
        lambda centred: centred + 0.5,
        {"float32": (10, -0.5, 0.272), "float64": (23, -0.5, 0.402)},
    ),
    Fit(
        "kErf",
        "erfc(x) = e^(-x - x P(x)), from 0 until erf(x) rounds to 1",
        lambda x: -mp.log(mp.erfc(x)) / x - 1,
        lambda x: x * mp.erfc(x) / mp.erf(x),
        {"float32": (9, 0, 4), "float64": (25, 0, 6)},
    ),
    Fit(
        "kLog",
        "ln((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), for |s| <= 3 - sqrt(8)",
        atanh_ratio,
        lambda square: square / 2,
        {"float32": (3, 0, 0.0295), "float64": (7, 0, 0.0295)},
    ),
    Fit(
        "kPreciseLog",
        "ln((1 + s) / (1 - s)) = 2 s + 2/3 s^3 + s^5 P(s^2), on the same interval",
        lambda square: (atanh_ratio(square) - mp.mpf(2) / 3) / square,
        lambda square: square**2 / 2,
        {"float64": (8, 0, 0.0295)},
    ),
    Fit(
        "kLgamma",
        "lgamma(x) = (x - 1) (x - 2) P((x - 3/2) / (x + 3/2)), for x from 1/2 to 4",
        lgamma_ratio,
        lambda t: 1 / lgamma_ratio(t),
        {"float32": (12, -0.5, 0.455), "float64": (27, -0.5, 0.455)},
    ),
    Fit(
        "kStirling",
        "lgamma(x) = (x - 1/2) ln(x) - x + ln(2 pi) / 2 + P(1 / x^2) / x, for x >= 4",
        stirling_remainder,
        mp.sqrt,
        {"float32": (3, 0, 0.0625), "float64": (8, 0, 0.0625)},
    ),
    Fit(
        "kSin",
        "sin(r) = r + r^3 P(r^2), for |r| <= pi / 4",
        odd_remainder(mp.sin),
        lambda square: square / mp.sinc(mp.sqrt(square)),
        {"float32": (3, 0, 0.69), "float64": (6, 0, 0.618)},
    ),
    Fit(
        "kSinPi",
        "sin(pi r) / pi = r + r^3 P(r^2), for |r| <= 1/2",
        odd_remainder(lambda r: mp.sinpi(r) / mp.pi),
        lambda square: square / mp.sincpi(mp.sqrt(square)),
        {"float32": (4, 0, 0.25), "float64": (8, 0, 0.25)},
    ),
    Fit(
        "kCos",
        "cos(r) = 1 + r^2 P(r^2), for |r| <= pi / 4",
        lambda square: (mp.cos(mp.sqrt(square)) - 1) / square,
        lambda square: square / mp.cos(mp.sqrt(square)),
        {"float32": (4, 0, 0.69), "float64": (7, 0, 0.618)},
    ),
    Fit(
        "kAsin",
        "asin(r) = r + r^3 P(r^2), for |r| <= 1/2",
        odd_remainder(mp.asin),
        lambda square: square,
        {"float32": (5, 0, 0.25), "float64": (12, 0, 0.25)},
    ),
    Fit(
        "kAtan",
        "atan(r) = r + r^3 P(r^2), for |r| <= 1",
        odd_remainder(mp.atan),
        lambda square: square**1.5 / mp.atan(mp.sqrt(square)),
        {"float32": (8, 0, 1), "float64": (20, 0, 1)},
    ),
]

#: Name, meaning, value, and the number of floats that add up to it.
CONSTANTS = [
    ("kHalfPi", "pi / 2", mp.pi / 2, 3),
    ("kLn2", "ln(2)", mp.ln2, 2),
    ("kLog2E", "log2(e)", 1 / mp.ln2, 2),
    ("kLog10E", "log10(e)", 1 / mp.ln10, 2),
    ("kLog10Of2", "log10(2)", mp.ln2 / mp.ln10, 2),
    ("kTwoThirds", "2/3", mp.mpf(2) / 3, 2),
]


@dataclass(frozen=True)
class Sample:
    x: Real
    target: Real
    weight: Real

    def error(self, coefficients: Sequence[Real]) -> Real:
        return self.weight * (self.target - mp.polyval(coefficients[::-1], self.x))


def rounded(value: Real, dtype: str) -> Real:
    with mp.workprec(DIGITS[dtype]):
        return +value


def level(reference: Sequence[Sample]) -> list[Real]:
    """The polynomial whose errors at these samples are of one size, and alternate in sign."""
    rows = [
        [*(sample.x**power for power in range(len(reference) - 1)), (-1) ** row / sample.weight]
        for row, sample in enumerate(reference)
    ]
    return list(mp.lu_solve(rows, [sample.target for sample in reference]))[:-1]


def alternating_peaks(errors: Sequence[Real], count: int) -> list[int]:
    """The places of `count` large errors that alternate in sign, the largest among them."""

    def size(place: int) -> Real:
        return abs(errors[place])

    def peaks_among(places: Sequence[int]) -> list[int]:
        runs = itertools.groupby(places, key=lambda place: errors[place] > 0)
        return [max(run, key=size) for _, run in runs]

    peaks = peaks_among(range(len(errors)))
    while len(peaks) > count:
        # Dropping an inner peak merges its neighbours, and so loses two.
        droppable = peaks if len(peaks) > count + 1 else [peaks[0], peaks[-1]]
        peaks.remove(min(droppable, key=size))
        peaks = peaks_among(peaks)
    return peaks


def minimax(samples: Sequence[Sample], terms: int) -> list[Real]:
    """Remez's exchange algorithm, on a grid."""
    places = [(len(samples) - 1) * (2 * i + 1) // (2 * terms + 2) for i in range(terms + 1)]
    while True:
        coefficients = level([samples[place] for place in places])
        errors = [sample.error(coefficients) for sample in samples]
        if max(map(abs, errors)) <= 1.001 * abs(errors[places[0]]):
            return coefficients
        places = alternating_peaks(errors, terms + 1)


def solve(fit: Fit, dtype: str) -> tuple[list[Real], Real]:
    """The coefficients as values of `dtype`, lowest power first, and the error that they leave."""
    terms, low, high = fit.shapes[dtype]
    # Chebyshev's nodes: dense near the ends, and never 0, where the targets divide by zero.
    angles = (mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
    grid = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    samples = [Sample(x, fit.target(x), fit.weight(x)) for x in grid]

    # Round one coefficient at a time, and let the later ones make up for it.
    coefficients = []
    rest = samples
    for remaining in range(terms, 0, -1):
        first = rounded(minimax(rest, remaining)[0], dtype)
        coefficients.append(first)
        rest = [Sample(s.x, (s.target - first) / s.x, s.weight * abs(s.x)) for s in rest]
    return coefficients, max(abs(sample.error(coefficients)) for sample in samples)


def split(value: Real, parts: int, dtype: str) -> list[Real]:
    pieces: list[Real] = []
    for _ in range(parts):
        pieces.append(rounded(value - sum(pieces), dtype))
    return pieces


def hexadecimal(value: Real) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def print_table(name: str, rows: dict[str, list[Real]]) -> None:
    print(f"inline constexpr Table {name}{{")
    for dtype, values in rows.items():
        texts = [hexadecimal(value) for value in values]
        lines = [", ".join(texts[start : start + 3]) for start in range(0, len(texts), 3)]
        opening = f"    .{dtype} = {{"
        print(opening + f",\n{' ' * len(opening)}".join(lines) + "},")
    print("};\n")


def main() -> None:
    print("// Written by tools/fit_coefficients.py; change that script, not this file.\n")
    print('#pragma once\n\n#include "cpu/codegen/math/floats.h"\n\nnamespace frit::cpu::math {\n')
    print("// clang-format off\n")
    for fit in FITS:
        solutions = {dtype: solve(fit, dtype) for dtype in fit.shapes}
        errors = [f"2^{float(mp.log(error, 2)):.1f}" for _, error in solutions.values()]
        print(f"/// {fit.meaning}.\n/// Relative error: {' and '.join(errors)}.")
        print_table(fit.name, {dtype: solution[0] for dtype, solution in solutions.items()})
    for name, meaning, value, parts in CONSTANTS:
        print(f"/// {meaning}, as a sum.")
        print_table(name, {dtype: split(value, parts, dtype) for dtype in DIGITS})
    print("// clang-format on\n\n}  // namespace frit::cpu::math")


if __name__ == "__main__":
    main()
