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
    rivals = ["eager", "inductor", "copy"] if settings.with_inductor else ["eager", "copy"]
    table = Table(
        "Kernels: each rival's time over Frit's, so Frit wins above 1", ["frit ms", *rivals]
    )
    for group in GROUPS:
        rows = []
        for workload in chosen_from(group, settings):
            seconds, remark = _measure(workload, settings.with_inductor)
            rows.append([seconds[rival] / seconds["frit"] for rival in rivals])
            table.add_row(workload.name, [1e3 * seconds["frit"], *rows[-1]], remark)
        if len(rows) > 1:
            means = map(statistics.geometric_mean, zip(*rows, strict=True))
            table.add_row(f"  geomean of {group}", ["", *means])


def _measure(workload: Workload, with_inductor: bool) -> tuple[dict[str, float], str]:
    """The time of each contender, and a remark if Frit's is partly PyTorch's."""
    torch.compiler.reset()
    inputs = workload.make_inputs()
    contenders: dict[str, Callable[[], object]] = {
        "frit": compiled(workload, inputs, "frit"),
        "eager": partial(workload.program, *inputs),
        "copy": plain_copy(workload, inputs),
    }
    if with_inductor:
        contenders["inductor"] = compiled(workload, inputs, "inductor")
    seconds = race(contenders)
    unfused = {fallback.name for fallback in frit.explain(workload.program, *inputs).fallbacks}
    return seconds, f" PyTorch ran {', '.join(sorted(unfused))}" if unfused else ""
