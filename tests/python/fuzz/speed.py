"""Times random programs at real sizes beside eager PyTorch, and lists those that lose."""

import argparse
import logging
import statistics
import sys
import warnings
from collections.abc import Callable

import torch

from benchmarks.timing import keep_freed_memory, race
from fuzz import ordinary
from fuzz.generate import LARGE, generate
from fuzz.harness import REFUSALS, numbers

# Eager's time over Frit's. A compiled call's own cost, and noise, explain a smaller gap.
LOSS = 0.8
# Dynamo's guards and wrappers are most of a shorter call, whatever the backend.
SHORTEST_SECONDS = 200e-6


def step(function: Callable, inputs: list) -> Callable[[], object]:
    """One call, with its gradients if it has any."""
    leaves = [x for x in inputs if torch.is_tensor(x) and x.requires_grad and x.is_leaf]

    def roots() -> list[torch.Tensor]:
        return [x for x in function(*inputs) if x.requires_grad]

    upstream = [torch.empty_like(x).copy_(numbers(x.shape, x.dtype, 0)) for x in roots()]
    if not upstream:
        return lambda: function(*inputs)
    return lambda: torch.autograd.grad(roots(), leaves, upstream, allow_unused=True)


def seconds(function: Callable, inputs: Callable, dynamic: bool | None) -> dict[str, float] | None:
    """None if it raises an error, as one may once it has updated its inputs often enough."""
    torch.compiler.reset()
    compiled = torch.compile(function, backend="frit", dynamic=dynamic)
    try:
        with warnings.catch_warnings(action="ignore"):
            return race({"eager": step(function, inputs(0)), "frit": step(compiled, inputs(0))})
    except REFUSALS as error:
        print(f"Not timed: {type(error).__name__}: {str(error).strip()[:200]}", flush=True)
        return None


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz --speed", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first program's; others count up")
    parser.add_argument("--programs", type=int, default=100)
    parser.add_argument("--only", type=int, nargs="+", metavar="SEED", help="time these")
    parser.add_argument("--ordinary", action="store_true", help="use fuzz/ordinary.py's, by number")
    settings = parser.parse_args()

    torch._logging.set_logs(all=logging.CRITICAL)
    keep_freed_memory()
    seeds = range(settings.seed, settings.seed + settings.programs)
    seeds = settings.only or (range(len(ordinary.SOURCES)) if settings.ordinary else seeds)
    gains = {}
    for seed in seeds:
        if settings.ordinary:
            text = ordinary.SOURCES[seed]
            times = seconds(*ordinary.load(text), dynamic=False)
        else:
            program = generate(seed, LARGE)
            text = f"{program}with dynamic={program.dynamic}\n"
            times = seconds(*program.load(), program.dynamic)
        if times is None or max(times.values()) < SHORTEST_SECONDS:
            continue
        gains[seed] = times["eager"] / times["frit"]
        if gains[seed] < LOSS or settings.only:
            eager = f"{1e3 * times['eager']:.2f} ms"
            print(f"Seed {seed}: {gains[seed]:.2f} of eager's speed, which takes {eager}")
            print(text, flush=True)
    losers = sorted((seed for seed in gains if gains[seed] < LOSS), key=gains.__getitem__)
    print(f"{len(gains)} of {len(seeds)} programs ran for long enough to time")
    if gains:
        print(f"geomean {statistics.geometric_mean(gains.values()):.2f}; {len(losers)} lose:")
        print(*(f"{seed} ({gains[seed]:.2f})" for seed in losers), sep=", ")
    return 0


if __name__ == "__main__":
    sys.exit(main())
