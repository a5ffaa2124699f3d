"""How long a service waits: for its first answer in a new process, and for a new shape."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch

import frit
from benchmarks.contenders import empty_caches
from benchmarks.serving.networks import NETWORKS
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import seconds_for

LATER_SHAPES = [(8, 60), (2, 3), (3, 129), (32, 7), (1, 500), (1, 1), (5, 33)]
PAUSE_SECONDS = 3


def run(settings: Settings) -> None:
    table = Table("MiniLM's first answer, in seconds", ["no cache", "again"])
    backends = ["eager", "frit"] + ["inductor"] * settings.with_inductor
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.frit"))
        model = NETWORKS["MiniLM, 16 tokens"].make_module().eval()
        sizes = dict.fromkeys([0, 1], torch.export.Dim.DYNAMIC)
        frit.export(model, (torch.ones(4, 20, dtype=torch.int64),), path, dynamic_shapes=[sizes])
        ways = {f"torch.compile, {name}": ("compiled", name) for name in backends}
        for label, way in {**ways, "frit.load, from its import": ("loaded", path)}.items():
            with table.attempt(label), empty_caches():
                table.add_row(label, [_in_new_process(*way) for _ in range(2)])
        table.add_row("a new shape, at most", [f"{_longest_stall(frit.load(path)):.3f}", ""])


def _in_new_process(*arguments: str) -> float:
    command = [sys.executable, str(Path(__file__).with_name("first_answer.py")), *arguments]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    return float(subprocess.check_output(command, env=environment, text=True).split()[-1])


def _longest_stall(model: frit.Model) -> float:
    """Of a shape's first call over its second, after one request and a pause."""
    model(torch.ones(4, 20, dtype=torch.int64))
    time.sleep(PAUSE_SECONDS)
    calls = [partial(model, torch.ones(shape, dtype=torch.int64)) for shape in LATER_SHAPES]
    return max(seconds_for(call) - seconds_for(call) for call in calls)
