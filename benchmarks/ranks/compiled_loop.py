"""One rank of the same loop on PyTorch's gloo. The suite `slices` starts it under torchrun."""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed._functional_collectives import reduce_scatter_tensor

from benchmarks.ranks.loop import COLUMNS, ITERATIONS, ROUNDS, define_loop
from benchmarks.table import Table


def scatter_planes(stack: Tensor, result: Tensor) -> None:
    for i in range(ITERATIONS):
        result[i] = reduce_scatter_tensor(stack[i], "sum", 0, dist.group.WORLD)  # type: ignore[arg-type]


def seconds_in_step(loop: Callable[[], object]) -> float:
    """On the slowest rank."""
    dist.barrier()
    start = time.perf_counter()
    loop()
    dist.all_reduce(seconds := torch.tensor(time.perf_counter() - start), dist.ReduceOp.MAX)
    return float(seconds)


def race(rows: int) -> list[float]:
    """The median time of each loop. They take turns, once each has given the right answer."""
    stack = torch.rand(ITERATIONS, rows, COLUMNS)
    result, expected = (
        torch.empty(ITERATIONS, rows // dist.get_world_size(), COLUMNS) for _ in "ab"
    )
    scatter_planes(stack, expected)
    loops: list[Callable[[], object]] = [
        partial(scatter_planes, stack, result),
        partial(torch.compile(scatter_planes, backend="frit", dynamic=False), stack, result),
        partial(define_loop(stack, result).execute, [stack, result]),
    ]
    for loop in loops:
        result.zero_()
        loop()
        torch.testing.assert_close(result, expected)
    rounds = [list(map(seconds_in_step, loops)) for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)
    dist.init_process_group("gloo")
    races = {rows: race(rows) for rows in map(int, sys.argv[1:])}
    if dist.get_rank() == 0:
        title = f"The same on gloo, {dist.get_world_size()} ranks: eager's time over Frit's"
        table = Table(title, ["eager ms", "torch.compile", "a definition"])
        for rows, (eager, *others) in races.items():
            label = f"float32 planes of {4 * rows * COLUMNS >> 10} KiB"
            table.add_row(label, [1e3 * eager, *(eager / other for other in others)])
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
