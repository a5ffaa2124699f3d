"""The speed of Frit's kernels, beside eager PyTorch, Inductor and a plain copy."""

import statistics
from collections.abc import Callable
from functools import partial

import torch

import frit
from benchmarks.contenders import compiled, plain_copy
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race
from benchmarks.workloads import GROUPS, Workload, chosen_from


def run(settings: Settings) -> None:
    peers = ["eager", "inductor"] if settings.with_inductor else ["eager"]
    table = Table(
        "Kernels: each rival's time over Frit's, so Frit wins above 1. The peer is the faster one",
        ["frit us" if settings.device == "cuda" else "frit ms", *peers, "vs peer", "of copy"],
    )
    units_per_second = 1e6 if settings.device == "cuda" else 1e3
    for group in GROUPS:
        rows = []
        for workload in chosen_from(group, settings):
            with table.attempt(workload.name):
                seconds, remark = _measure(workload, settings)
                ratios = [seconds[peer] / seconds["frit"] for peer in peers]
                rows.append([*ratios, min(ratios), seconds["copy"] / seconds["frit"]])
                table.add_row(
                    workload.name, [units_per_second * seconds["frit"], *rows[-1]], remark
                )
        if len(rows) > 1:
            means = map(statistics.geometric_mean, zip(*rows, strict=True))
            table.add_row(f"  geomean of {group}", ["", *means])


def _measure(workload: Workload, settings: Settings) -> tuple[dict[str, float], str]:
    """The time of each contender, and a remark if Frit's is partly PyTorch's."""
    torch.compiler.reset()
    inputs = workload.make_inputs(settings.device)
    contenders: dict[str, Callable[[], object]] = {
        "frit": compiled(workload, inputs, "frit"),
        "eager": partial(workload.program, *inputs),
        "copy": plain_copy(workload, inputs),
    }
    if settings.with_inductor:
        contenders["inductor"] = compiled(workload, inputs, "inductor")
    seconds = race(contenders, settings.device)
    unfused = {fallback.name for fallback in frit.explain(workload.program, *inputs).fallbacks}
    return seconds, f" PyTorch ran {', '.join(sorted(unfused))}" if unfused else ""
