"""Generating text: tokens a second, and what it costs to append to a KV cache."""

import copy
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import torch
import transformers
from torch import Tensor

from benchmarks.contenders import require_close
from benchmarks.generation import llama_cpp_peer
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race
from examples.quantised import quantise

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Three of the sixteen layers of Llama 3.2 1B, with a smaller vocabulary and random weights.
WIDE = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 3,
    "vocab_size": 32000,
}
TINY = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1, "vocab_size": 100}
PROMPT, NEW_TOKENS, CACHE = 128, 8, 256
CACHE_LENGTHS = (1_000, 10_000)

# Reads some tokens into a cache, from a position on.
Reader: TypeAlias = Callable[[list[int], int], object]


def run(settings: Settings) -> None:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    peers = ["eager"] + ["llama.cpp"] * (llama_cpp_peer.is_installed() and not settings.is_quick)
    table = Table("Tokens a second. Inductor is frozen", ["frit", *peers, "inductor"])
    for name in ["tiny"] if settings.is_quick else ["SmolLM2", "wide"]:
        original = _model(name)
        for bits in (32, 8, 4):
            label = f"{name}, {bits} bits"
            with table.attempt(label), torch.no_grad():
                for phase, rates in _measure(original, bits, peers, settings).items():
                    cells = [rates.get(who, "") for who in ("frit", *peers, "inductor")]
                    table.add_row(f"{label}, {phase}", cells)
    _time_updates()


def _model(name: str) -> Any:
    factory: Any = transformers.AutoModelForCausalLM
    if name == "SmolLM2":
        return factory.from_pretrained(CHECKPOINT, dtype=torch.float32)
    config = transformers.AutoConfig.for_model("llama", **(WIDE if name == "wide" else TINY))
    return factory.from_config(config).eval()


def _logits(model: Any, tokens: Tensor, cache: Any) -> Any:
    return model(tokens, cache=cache, use_cache=True, logits_to_keep=1).logits


def _reader(model: Any, step: Callable[..., Tensor]) -> Callable[[list[int], int], Tensor]:
    cache: Any = transformers.StaticCache(model.config, max_cache_len=CACHE)
    _logits(model, torch.tensor([[0]]), cache)  # It allocates on first use.
    filled = -1

    def read(tokens: list[int], position: int) -> Tensor:
        nonlocal filled
        if position != filled:
            for layer in cache.layers:
                layer.cumulative_length.fill_(position)
        filled = position + len(tokens)
        return step(model, torch.tensor([tokens]), cache)

    return read


def _measure(
    original: Any, bits: int, peers: list[str], settings: Settings
) -> dict[str, dict[str, float]]:
    """By phase, each contender's rate."""
    torch.compiler.reset()
    model = copy.deepcopy(original)
    if bits != 32:
        quantise(model, bits)
    tokens = torch.randint(model.config.vocab_size, (PROMPT + NEW_TOKENS,)).tolist()

    def prompt(read: Reader) -> Any:
        return read(tokens[:PROMPT], 0)

    def decode(read: Reader) -> Any:
        return [read([token], position) for position, token in enumerate(tokens[PROMPT:], PROMPT)]

    readers: dict[str, Reader] = {"eager": _reader(model, _logits)}
    # Frozen, Inductor would keep a quantised weight as float32.
    for backend in ["frit"] + ["inductor"] * (settings.with_inductor and bits == 32):
        with torch._inductor.config.patch(freezing=backend == "inductor"):
            step = torch.compile(_logits, backend=backend, dynamic=False, fullgraph=True)
            readers[backend] = _reader(model, step)
            ours, eager = ([prompt(x), *decode(x)] for x in (readers[backend], readers["eager"]))
        require_close(torch.cat(ours), torch.cat(eager), backend, tolerance=1e-4)

    with tempfile.TemporaryDirectory() as folder:
        if "llama.cpp" in peers:
            llama_cpp_peer.write_model(original, bits, path := Path(folder, "model.gguf"))
            readers["llama.cpp"] = llama_cpp_peer.reader(path, CACHE, flash_attention=False)
            readers["flash"] = llama_cpp_peer.reader(path, CACHE, flash_attention=True)
        phases = {}
        for phase, count in ((prompt, PROMPT), (decode, NEW_TOKENS)):
            seconds = race({who: partial(phase, read) for who, read in readers.items()})
            rates = phases[phase.__name__] = {who: count / time for who, time in seconds.items()}
            if "flash" in rates:
                rates["llama.cpp"] = max(rates["llama.cpp"], rates.pop("flash"))
    return phases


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
