"""How compile time grows with a graph. It is linear where the last two columns agree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import frit
from benchmarks import definitions
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import seconds_for

ROUNDS = 3


@dataclass(frozen=True)
class Family:
    name: str
    define: Callable[[int], frit.FusionDefinition]
    sizes: tuple[int, int]
    has_input_per_unit: bool = False


FAMILIES = [
    Family("operators", definitions.operators, (1_000, 10_000)),
    Family("identical layers", definitions.layers, (4, 40)),
    Family("stencils", definitions.stencils, (10, 30)),
    Family("inputs of a cat", definitions.cat, (50, 500), has_input_per_unit=True),
]


def run(settings: Settings) -> None:
    table = Table(
        "Defining, compiling and first running a graph",
        ["kernels", "ms", "size ratio", "time ratio"],
    )
    for family in FAMILIES:
        sizes = [max(1, size // 10) if settings.is_quick else size for size in family.sizes]
        rounds = [[_first_run(family, size) for size in sizes] for _ in range(ROUNDS)]
        best = [min(results) for results in zip(*rounds, strict=True)]
        for size, (seconds, kernels) in zip(sizes, best, strict=True):
            ratios = size / sizes[0], seconds / best[0][0]
            table.add_row(f"{size:,} {family.name}", [kernels, 1e3 * seconds, *ratios])


def _first_run(family: Family, size: int) -> tuple[float, int]:
    """The seconds taken and the kernels compiled, which die with their definition."""
    inputs = [np.zeros((64, 512), np.float32)] * (size if family.has_input_per_unit else 1)
    before = frit.stats().kernels_compiled
    seconds = seconds_for(lambda: family.define(size).execute(inputs))
    return seconds, frit.stats().kernels_compiled - before
