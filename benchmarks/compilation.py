"""How long the first RoPE takes, and how many kernels varying sequence lengths need."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import torch
from torch import Tensor

import frit
from benchmarks import definitions, programs
from benchmarks.contenders import empty_caches
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import seconds_for

DEFINITION = "FusionDefinition"
SEQUENCE_LENGTHS = range(1, 1000, 20)


def run(settings: Settings) -> None:
    table = Table("First call of a RoPE, in a new process with empty caches", ["ms", "ratio"])
    ours = _in_new_process(DEFINITION)
    table.add_row(DEFINITION, [1e3 * ours, 1.0])
    for backend in ["frit", "inductor"] if settings.with_inductor else ["frit"]:
        seconds = _in_new_process(backend)
        table.add_row(f"torch.compile, {backend}", [1e3 * seconds, seconds / ours])

    table = Table("Kernels compiled for one RoPE definition", ["kernels"])
    table.add_row(f"{len(SEQUENCE_LENGTHS)} sequence lengths", [_kernels_for_all_lengths()])


def _inputs(tokens: int) -> list[Tensor]:
    shapes = [(1, tokens, 32 * 128), (1, tokens, 8 * 128), (tokens, 128), (tokens, 128)]
    return [torch.randn(shape) for shape in shapes]


def _first_call(route: str) -> float:
    """`route` is `DEFINITION`, or a backend of `torch.compile`."""
    inputs = _inputs(128)
    if route == DEFINITION:
        return seconds_for(lambda: definitions.llama_rope(inputs).execute(inputs))
    # Making the wrapper imports the backend, which is not compiling.
    program = torch.compile(programs.llama_rope, backend=route, fullgraph=True)
    return seconds_for(lambda: program(*inputs))


def _in_new_process(route: str) -> float:
    with empty_caches(), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_first_call, route).result()


def _kernels_for_all_lengths() -> int:
    before = frit.stats().kernels_compiled
    rope = definitions.llama_rope(_inputs(SEQUENCE_LENGTHS[-1]))
    for tokens in SEQUENCE_LENGTHS:
        rope.execute(_inputs(tokens))
    return frit.stats().kernels_compiled - before
