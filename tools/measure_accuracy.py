"""Holds each one-argument function to its bound in docs/numerics.md, on every float32.

    python tools/measure_accuracy.py [--step N] [FUNCTION ...]

The exact results are PyTorch's in float64, whose own error is a billionth of a float32's ULP.
"""

import argparse
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

import frit

MANUAL = Path(__file__).parents[1] / "docs" / "numerics.md"
BATCH = 1 << 16
SMALLEST_NORMAL = 2.0**-126
EXPONENT_BITS = 0x7FF << 52


def documented_bounds() -> dict[str, float]:
    rows = re.findall(r"^\| ((?:`\w+`(?:, )?)+) \| ([\d.]+) \|", MANUAL.read_text(), re.MULTILINE)
    bounds = {name: float(bound) for names, bound in rows for name in re.findall(r"\w+", names)}
    del bounds["pow"], bounds["atan2"]  # They have two arguments.
    return bounds


def float32s(step: int) -> Iterator[torch.Tensor]:
    """Every `step`th bit pattern, in batches that share one buffer."""
    bits = (torch.arange(BATCH) * step).int()
    for _ in range(0, 1 << 32, BATCH * step):
        yield bits.view(torch.float32)
        bits += torch.tensor(BATCH * step).int()


def error_fusion(function: str) -> frit.FusionDefinition:
    """Given arguments, replaces exact results by errors in ULP, and returns the largest.

    The error is infinite where a NaN, an infinity, a zero or a sign is wrong.
    """
    with frit.FusionDefinition() as fd:
        ops, double = fd.ops, frit.DataType.Double
        x, exact = fd.define_tensor([-1]), fd.define_tensor([-1], dtype=double)
        result, nearest = getattr(ops, function)(x), ops.cast(exact, frit.DataType.Float)
        magnitude = ops.bitcast(ops.maximum(abs(exact), SMALLEST_NORMAL), frit.DataType.Int)
        ulp = ops.bitcast(ops.bitwise_and(magnitude, EXPONENT_BITS), double) * 2.0**-23
        error = abs(ops.cast(result, double) - exact) / ulp
        must_be_exact = ops.isinf(nearest) | (exact == 0)
        error = ops.where(must_be_exact, ops.where(result == nearest, 0.0, math.inf), error)
        is_absurd = ops.isnan(result) | (ops.signbit(result) != ops.signbit(nearest))
        error = ops.where(is_absurd, math.inf, error)
        error = ops.where(ops.isnan(nearest), ops.where(ops.isnan(result), 0.0, math.inf), error)
        fd.add_output(error, alias_input=exact)
        fd.add_output(ops.max(error))
    return fd


def worst_case(function: str, step: int) -> tuple[float, float]:
    """The largest error, and an argument that has it."""
    fd, exact = error_fusion(function), getattr(torch, function)
    worst = (0.0, 0.0)
    errors = torch.empty(BATCH, dtype=torch.float64)
    for x in float32s(step):
        (largest,) = fd.execute([x, exact(errors.copy_(x), out=errors)])
        if largest > worst[0]:
            worst = (float(largest), float(x[errors.argmax()]))
    return worst


def main() -> int:
    bounds = documented_bounds()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("functions", nargs="*", metavar="FUNCTION", help=", ".join(bounds))
    parser.add_argument("--step", type=int, default=1, help="try every Nth bit pattern")
    arguments = parser.parse_args()
    if unknown := set(arguments.functions).difference(bounds):
        parser.error(f"the manual gives no bound for {', '.join(sorted(unknown))}")
    all_hold = True
    for function in arguments.functions or bounds:
        error, argument = worst_case(function, arguments.step)
        holds = error <= bounds[function]
        verdict = "within" if holds else "BEYOND"
        print(f"{function:8}{error:6.3f} ULP at {argument:<16.9g}{verdict} {bounds[function]}")
        all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
