"""Tries random programs under torch.compile, and writes a script for each that fails."""

import argparse
import collections
import faulthandler
import logging
import sys
from pathlib import Path

import torch

from fuzz.check import Outcome, Verdict, check
from fuzz.generate import LARGE, SMALL, generate
from fuzz.program import Program
from fuzz.shrink import shrink


def report(program: Program, outcome: Outcome, attempts: int, folder: Path) -> None:
    print(f"FAILED: seed {program.seed}: {outcome.finding}", flush=True)
    small = shrink(program, lambda candidate: check(candidate).is_like(outcome), attempts)
    finding = outcome.finding if small is program else check(small).finding
    script = folder / f"seed_{program.seed}.py"
    folder.mkdir(parents=True, exist_ok=True)
    script.write_text(small.script(finding))
    print(f"{small}{script} repeats it, with dynamic={small.dynamic}: {finding}\n", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz --pytorch", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first program's; others count up")
    parser.add_argument("--programs", type=int, default=100)
    parser.add_argument(
        "--only", type=int, nargs="+", metavar="SEED", help="try these, and say more"
    )
    parser.add_argument("--large", action="store_true", help="use the sizes of --speed")
    parser.add_argument("--shrink", type=int, default=80, metavar="ATTEMPTS")
    parser.add_argument("--scripts", type=Path, default=Path("build/fuzz"), metavar="FOLDER")
    settings = parser.parse_args()

    faulthandler.enable()
    # PyTorch logs each error that it raises.
    torch._logging.set_logs(all=logging.CRITICAL)
    counts = collections.Counter()
    for seed in settings.only or range(settings.seed, settings.seed + settings.programs):
        program = generate(seed, LARGE if settings.large else SMALL)
        outcome = check(program)
        counts[outcome.verdict] += 1
        if outcome.verdict is Verdict.FAILS:
            report(program, outcome, settings.shrink, settings.scripts)
        elif outcome.verdict is Verdict.NOT_CAPTURED:
            print(f"Not captured: seed {seed}: {outcome.finding}", flush=True)
        elif settings.only:
            print(program, outcome.finding, sep="")
    for verdict in Verdict:
        print(f"{counts[verdict]:6} {verdict.value}")
    return 1 if counts[Verdict.FAILS] else 0


if __name__ == "__main__":
    sys.exit(main())
