"""Attention and other chains of matmuls on a CPU, beside eager PyTorch and Inductor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.contenders import require_close
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race

WINDOW = 256


def causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


def full(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)


def capped_window(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    scores = 30 * torch.tanh(q @ k.mT / math.sqrt(q.shape[-1]) / 30)
    behind = torch.arange(q.shape[-2])[:, None] - torch.arange(k.shape[-2])
    return scores.masked_fill((behind < 0) | (behind >= WINDOW), -math.inf).softmax(-1) @ v


def vocabulary_loss(x: Tensor, weight: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(x, weight / 8), torch.arange(len(x)))


@dataclass(frozen=True)
class Case:
    name: str
    program: Callable[..., Tensor]
    # The axis of tokens is the last but one.
    shapes: Sequence[tuple[int, ...]]
    dtype: torch.dtype = torch.float32
    trains: bool = False

    def make_inputs(self, is_quick: bool) -> list[Tensor]:
        shapes = [(*x[:-2], min(x[-2], 64) if is_quick else x[-2], x[-1]) for x in self.shapes]
        return [torch.randn(shape, dtype=self.dtype, requires_grad=self.trains) for shape in shapes]


CASES = [
    Case("prompt, grouped heads", causal, [(1, 16, 2048, 64), *[(1, 4, 2048, 64)] * 2]),
    Case("prompt, bfloat16", causal, [(1, 8, 1024, 128)] * 3, torch.bfloat16),
    Case("image patches", full, [(8, 12, 197, 64)] * 3),
    Case("decoding", full, [(1, 32, 1, 64), *[(1, 8, 4096, 64)] * 2]),
    Case("causal, training", causal, [(2, 8, 1024, 64)] * 3, trains=True),
    Case("capped window", capped_window, [(1, 8, 2048, 64)] * 3),
    Case("capped window, training", capped_window, [(1, 4, 2048, 64)] * 3, trains=True),
    Case("vocabulary loss, training", vocabulary_loss, [(2048, 128), (16384, 128)], trains=True),
]


def run(settings: Settings) -> None:
    backends = ["frit", "inductor"] if settings.with_inductor else ["frit"]
    peers = ["eager", *backends[1:]]
    table = Table("Attention: each rival's time over Frit's", ["frit ms", *peers])
    for case in CASES:
        with table.attempt(case.name):
            torch.compiler.reset()
            inputs = case.make_inputs(settings.is_quick)
            programs = {x: torch.compile(case.program, backend=x, dynamic=False) for x in backends}
            calls = {
                name: partial(_step, program, inputs)
                for name, program in {**programs, "eager": case.program}.items()
            }
            for got, expected in zip(calls["frit"](), calls["eager"](), strict=True):
                require_close(got, expected, "Frit")
            seconds = race(calls)
            ratios = [seconds[peer] / seconds["frit"] for peer in peers]
            table.add_row(case.name, [1e3 * seconds["frit"], *ratios])


def _step(program: Callable[..., Tensor], inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    result = program(*inputs)
    return (
        torch.autograd.grad(result, inputs, result.detach()) if result.requires_grad else [result]
    )
