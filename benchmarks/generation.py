"""Generating text: tokens a second, and what it costs to append to a KV cache."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor

import frit
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race
from examples.generate import Step, generate, next_token

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "A compiler is a program that"
CACHE_LENGTHS = (1_000, 10_000)


def run(settings: Settings) -> None:
    _time_tokens(settings)
    _time_updates()


def _model_and_prompt(settings: Settings) -> tuple[Any, Tensor]:
    if settings.is_quick:
        config = transformers.AutoConfig.for_model(
            "llama", hidden_size=64, intermediate_size=96, num_hidden_layers=1, vocab_size=100
        )
        tiny = transformers.AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call]
        return tiny.eval(), torch.arange(6)[None]
    model = transformers.AutoModelForCausalLM.from_pretrained(CHECKPOINT, dtype=torch.float32)
    return model, torch.tensor(
        [transformers.AutoTokenizer.from_pretrained(CHECKPOINT).encode(PROMPT)]
    )


def _time_tokens(settings: Settings) -> None:
    model, prompt = _model_and_prompt(settings)
    count = 8 if settings.is_quick else 32
    steps: dict[str, Step] = {"eager": next_token}
    for backend in ["frit", "inductor"] if settings.with_inductor else ["frit"]:
        steps[backend] = torch.compile(next_token, backend=backend, fullgraph=True)

    def text(step: Step) -> list[int]:
        return list(generate(model, prompt, count, step))

    compiled = [
        frit.stats().kernels_compiled for _ in generate(model, prompt, count, steps["frit"])
    ]
    if text(steps["frit"]) != text(next_token):
        raise SystemExit("generation: the tokens of Frit are not eager PyTorch's")
    seconds = race({name: partial(text, step) for name, step in steps.items()})
    table = Table(f"Generating {count} tokens greedily, in float32", ["tokens/s", "over eager"])
    for name, time in seconds.items():
        table.add_row(name, [count / time, seconds["eager"] / time])
    print(f"Frit compiled its last kernel for token {compiled.index(compiled[-1]) + 1}.")


def by_index_copy(cache: Tensor, row: Tensor, position: Tensor) -> None:
    cache.index_copy_(2, position, row)


def by_slice(cache: Tensor, row: Tensor, position: int) -> None:
    cache[:, :, position : position + 1] = row


def _time_updates() -> None:
    columns = [f"us at {length:,}" for length in CACHE_LENGTHS]
    table = Table("Appending a row to a cache of 8 heads of 128", [*columns, "ratio"])
    updates: dict[Callable[..., None], Tensor | int] = {
        by_index_copy: torch.tensor([7]),
        by_slice: 7,
    }
    for update, position in updates.items():
        compiled = torch.compile(update, backend="frit", dynamic=True)
        row = torch.randn(1, 8, 1, 128)
        caches = {str(length): torch.zeros(1, 8, length, 128) for length in CACHE_LENGTHS}
        short, long = race(
            {name: partial(compiled, cache, row, position) for name, cache in caches.items()}
        ).values()
        table.add_row(update.__name__, [1e6 * short, 1e6 * long, long / short])
