"""One rank of the loop of collectives, beside handwritten MPI.

The suite `slices` starts it under mpirun. It imports no PyTorch, and times the ranks in step.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from unittest import mock

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from benchmarks.ranks.loop import COLUMNS, ITERATIONS, ROUNDS, define_loop
from benchmarks.table import Table

Floats = NDArray[np.float32]
Loop = Callable[[], object]

BYTES_PER_TURN = 64 << 20
WORLD = MPI.COMM_WORLD


def with_frit(stack: Floats, result: Floats, disabled: str = "") -> Loop:
    fd = define_loop(stack, result)
    # A definition reads the variable when it first runs.
    with mock.patch.dict(os.environ, FRIT_DISABLE=disabled):
        fd.execute([stack, result])
    return lambda: fd.execute([stack, result])


def with_mpis_collective(stack: Floats, result: Floats) -> Loop:
    pointers = list(zip(stack, result, strict=True))

    def loop() -> None:
        for plane, block in pointers:
            WORLD.Reduce_scatter_block(plane, block)

    return loop


def with_mpis_messages(stack: Floats, result: Floats) -> Loop:
    """The least that two ranks can do: receive the other's half in place, and add one's own."""
    other = 1 - WORLD.rank
    halves = (np.split(plane, 2) for plane in stack)
    pointers = [(h[WORLD.rank], h[other], block) for h, block in zip(halves, result, strict=True)]

    def loop() -> None:
        for own, sent, block in pointers:
            WORLD.Sendrecv(sent, other, recvbuf=block, source=other)
            np.add(block, own, out=block)

    return loop


def seconds_in_step(loop: Loop, repeats: int) -> float:
    """The mean time of a call, on the slower rank."""
    WORLD.Barrier()
    start = time.perf_counter()
    for _ in range(repeats):
        loop()
    return float(WORLD.allreduce(time.perf_counter() - start, MPI.MAX)) / repeats


def race(rows: int) -> list[float]:
    """The median time of each loop. They take turns, once each has given the right answer."""
    stack = np.random.default_rng(WORLD.rank).random((ITERATIONS, rows, COLUMNS), np.float32)
    result = np.empty((ITERATIONS, rows // 2, COLUMNS), np.float32)
    expected = np.split(WORLD.allreduce(stack), 2, axis=1)[WORLD.rank]
    loops = [
        with_frit(stack, result),
        with_frit(stack, result, disabled="slice_fusion"),
        with_mpis_collective(stack, result),
        with_mpis_messages(stack, result),
    ]
    for loop in loops:
        result.fill(0)
        loop()
        np.testing.assert_array_equal(result, expected)
    repeats = max(1, min(BYTES_PER_TURN // stack.nbytes, 64))
    rounds = [[seconds_in_step(loop, repeats) for loop in loops] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    races = {rows: race(rows) for rows in map(int, sys.argv[1:])}
    if WORLD.rank != 0:
        return
    table = Table(
        f"{ITERATIONS} iterations of slice, reduce-scatter and update, 2 ranks: times over Frit's",
        ["ms", "no slice_fusion", "MPI's collective", "MPI's messages"],
    )
    for rows, (own, *others) in races.items():
        label = f"float32 planes of {4 * rows * COLUMNS >> 10} KiB"
        table.add_row(label, [1e3 * own, *(other / own for other in others)])


if __name__ == "__main__":
    main()
