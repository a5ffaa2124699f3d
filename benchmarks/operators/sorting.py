"""Sorts, sampling from the most likely tokens, and nearest neighbours, beside eager PyTorch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from benchmarks.contenders import require_close
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race

TOP_K = 50
TEMPERATURE = 0.8


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable[..., Any]
    inputs: tuple[Tensor, ...]


def sort(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.sort(stable=True)


def sample_among_top(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The first result is not random, and so can be compared."""
    values, tokens = (logits / TEMPERATURE).topk(TOP_K)
    return values, tokens.gather(-1, values.softmax(-1).multinomial(1))


def sample_masked(logits: Tensor) -> tuple[Tensor, Tensor]:
    """As Hugging Face's `generate` does it."""
    logits = logits / TEMPERATURE
    least = logits.topk(TOP_K).values[..., -1:]
    return least, logits.masked_fill(logits < least, -torch.inf).softmax(-1).multinomial(1)


def nearest(queries: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cdist(queries, points).topk(8, largest=False)


def cases(shrink: int) -> Iterator[Case]:
    logits = torch.randn(1, 128_000 // shrink)
    yield Case("top-k sampling", sample_among_top, (logits,))
    yield Case("top-k sampling, masked", sample_masked, (logits,))
    for width in 3, 64, 256:
        points = tuple(torch.randn(count // shrink, width) for count in (4096, 16_384))
        yield Case(f"8 nearest, {width} dimensions", nearest, points)
    yield Case("top 2 of 64 experts", partial(torch.topk, k=2), (torch.randn(4096 // shrink, 64),))
    for rows, length in (1, 1_000_000), (1, 128_000), (1000, 1000), (100_000, 8):
        shape = (length // shrink,) if rows == 1 else (rows // shrink, length)
        for dtype in torch.float32, torch.int32, torch.int64:
            x = (torch.randn(shape) * 1e8).to(dtype)
            yield Case(f"sort {list(shape)} {str(dtype).removeprefix('torch.')}", sort, (x,))


def run(settings: Settings) -> None:
    table = Table("Sorts: the time under torch.compile, and the speed-up", ["Frit, ms", "Eager"])
    for case in cases(shrink=32 if settings.is_quick else 1):
        with table.attempt(case.name):
            torch.compiler.reset()
            compiled = torch.compile(case.function, backend="frit", dynamic=False)
            ours, eager = partial(compiled, *case.inputs), partial(case.function, *case.inputs)
            require_close(ours()[0], eager()[0], "frit")
            times = race({"frit": ours, "eager": eager})
            table.add_row(case.name, [1e3 * times["frit"], times["eager"] / times["frit"]])
