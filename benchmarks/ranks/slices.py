"""What slices cost: in a loop of collectives, and in the update of a KV cache."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import torch

import frit
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race

HEADS, HEAD_SIZE = 8, 128


def run(settings: Settings) -> None:
    _scatter_loop(settings)
    _compiled_loop(settings)
    _cache_update(settings)


def _scatter_loop(settings: Settings) -> None:
    if shutil.which("mpirun") is None:
        print("\nThe loop of collectives needs Open MPI's mpirun")
        return
    rows = [2] if settings.is_quick else [4, 32, 256, 2048]
    mpirun = "mpirun --allow-run-as-root --oversubscribe -n 2 --mca btl self,vader"
    command = [*mpirun.split(), "--mca", "oob_tcp_if_include", "lo", sys.executable]
    command += ["-m", "benchmarks.ranks.scatter_loop", *map(str, rows)]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)


def _compiled_loop(settings: Settings) -> None:
    rows = [2] if settings.is_quick else [4, 32, 256, 2048]
    torchrun = "-m torch.distributed.run --nproc-per-node=2 --rdzv-backend=c10d"
    on_loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, *torchrun.split(), *on_loopback]
    command += ["-m", "benchmarks.ranks.compiled_loop", *map(str, rows)]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, check=True)


def _cache_update(settings: Settings) -> None:
    with frit.FusionDefinition() as fd:
        cache = fd.define_tensor([HEADS, -1, HEAD_SIZE])
        row = fd.define_tensor([HEADS, 1, HEAD_SIZE])
        position = fd.define_tensor([], dtype=frit.DataType.Int)
        fd.add_output(fd.ops.dynamic_update_slice(cache, row, [0, position, 0]), alias_input=cache)

    def calls_for(length: int) -> dict[str, Callable[[], object]]:
        inputs = [torch.zeros(HEADS, length, HEAD_SIZE), torch.ones(HEADS, 1, HEAD_SIZE)]
        indices = torch.tensor([length // 2])
        inputs.append(indices[0])
        return {
            f"execute {length}": lambda: fd.execute(inputs),
            f"replay {length}": fd.capture(inputs).replay,
            f"index_copy_ {length}": lambda: inputs[0].index_copy_(1, indices, inputs[1]),
        }

    short, long = settings.tokens, 10 * settings.tokens
    seconds = race(calls_for(short) | calls_for(long))
    table = Table(
        "Updating one row of a KV cache, in us", [f"{short} rows", f"{long} rows", "ratio"]
    )
    for way in ("execute", "replay", "index_copy_"):
        first, second = (1e6 * seconds[f"{way} {length}"] for length in (short, long))
        table.add_row(way, [first, second, second / first])
