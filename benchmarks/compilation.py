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
    table = Table("First call of a RoPE, with empty caches", ["cold ms", "warm ms", "warm ratio"])
    routes = [DEFINITION, "frit", *(["inductor"] if settings.with_inductor else [])]
    times = {route: _in_new_process(route) for route in routes}
    for route, (cold, warm) in times.items():
        name = route if route == DEFINITION else f"torch.compile, {route}"
        table.add_row(name, [1e3 * cold, 1e3 * warm, warm / times[DEFINITION][1]])

    table = Table("Kernels compiled for one RoPE definition", ["kernels"])
    table.add_row(f"{len(SEQUENCE_LENGTHS)} sequence lengths", [_kernels_for_all_lengths()])


def _inputs(tokens: int) -> list[Tensor]:
    shapes = [(1, tokens, 32 * 128), (1, tokens, 8 * 128), (tokens, 128), (tokens, 128)]
    return [torch.randn(shape) for shape in shapes]


def _first_call(route: str, inputs: list[Tensor]) -> float:
    """`route` is `DEFINITION`, or a backend of `torch.compile`."""
    if route == DEFINITION:
        return seconds_for(lambda: definitions.llama_rope(inputs).execute(inputs))
    # Making the wrapper imports the backend, which is not compiling.
    program = torch.compile(programs.llama_rope, backend=route, fullgraph=True, dynamic=False)
    return seconds_for(lambda: program(*inputs))


def _cold_and_warm(route: str) -> tuple[float, float]:
    """The first includes the compiler's start-up. The second needs a new kernel, for its dtype."""
    cold = _first_call(route, [x.double() for x in _inputs(128)])
    return cold, _first_call(route, _inputs(128))


def _in_new_process(route: str) -> tuple[float, float]:
    with empty_caches(), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_cold_and_warm, route).result()


def _kernels_for_all_lengths() -> int:
    before = frit.stats().kernels_compiled
    rope = definitions.llama_rope(_inputs(SEQUENCE_LENGTHS[-1]))
    for tokens in SEQUENCE_LENGTHS:
        rope.execute(_inputs(tokens))
    return frit.stats().kernels_compiled - before
