"""RoPE through `view_as_complex`, beside the same rotation on real numbers."""

from functools import partial

import torch
from torch import Tensor

from benchmarks.contenders import require_close
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race


def with_complex(queries: Tensor, keys: Tensor, turns: Tensor) -> list[Tensor]:
    def rotate(x: Tensor) -> Tensor:
        pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
        return torch.view_as_real(pairs * turns[:, None]).flatten(3).type_as(x)

    return [rotate(queries), rotate(keys)]


def with_reals(queries: Tensor, keys: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    def rotate(x: Tensor) -> Tensor:
        a, b = x.float().reshape(*x.shape[:-1], -1, 2).unbind(-1)
        c, s = cos[:, None], sin[:, None]
        return torch.stack([a * c - b * s, a * s + b * c], -1).flatten(3).type_as(x)

    return [rotate(queries), rotate(keys)]


def run(settings: Settings) -> None:
    table = Table(
        "RoPE on complex numbers, 32 + 8 heads of 128", ["Frit, ms", "Real form", "Eager"]
    )
    for length in (16,) if settings.is_quick else (128, 2048):
        for dtype in torch.float32, torch.bfloat16:
            name = f"{length} tokens, {str(dtype).removeprefix('torch.')}"
            queries, keys = (torch.randn(1, length, count, 128).to(dtype) for count in (32, 8))
            turns = torch.polar(torch.ones(length, 64), torch.randn(length, 64))
            tables = turns.real.contiguous(), turns.imag.contiguous()
            torch.compiler.reset()
            compile_ = partial(torch.compile, backend="frit", dynamic=False)
            calls = {
                "frit": partial(compile_(with_complex), queries, keys, turns),
                "real": partial(compile_(with_reals), queries, keys, *tables),
                "eager": partial(with_complex, queries, keys, turns),
            }
            with table.attempt(name):
                for got, expected in zip(calls["frit"](), calls["eager"](), strict=True):
                    require_close(got, expected, "frit")
                times = race(calls)
                ratios = [times[other] / times["frit"] for other in ("real", "eager")]
                table.add_row(name, [1e3 * times["frit"], *ratios])
