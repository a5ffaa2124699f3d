"""A Llama with random weights on a GPU, beside eager PyTorch and Inductor, all in CUDA graphs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor

from benchmarks.contenders import in_cuda_graph, require_close
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race

# Four layers of Llama 3.2 1B.
SIZES: dict[str, Any] = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "num_hidden_layers": 4,
    "vocab_size": 128256,
}
TOKEN_SHAPES = [(1, 16), (4, 1024)]
# Eager PyTorch rounds every operator of every layer to bfloat16.
TOLERANCE = 0.05


def run(settings: Settings) -> None:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    peers = ["eager", "inductor"] if settings.with_inductor else ["eager"]
    table = Table(
        "A Llama's logits in bfloat16: each rival's time over Frit's", ["frit us", *peers]
    )
    config = transformers.AutoConfig.for_model("llama", use_cache=False, **SIZES)
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()  # type: ignore[no-untyped-call]
    for shape in TOKEN_SHAPES:
        label = " x ".join(map(str, shape)) + " tokens"
        with table.attempt(label), torch.no_grad():
            seconds = _measure(model, torch.randint(config.vocab_size, shape, device="cuda"), peers)
            ratios = [seconds[peer] / seconds["frit"] for peer in peers]
            table.add_row(label, [1e6 * seconds["frit"], *ratios])


def _logits(model: Callable[..., Any], tokens: Tensor) -> Any:
    return model(tokens).logits


def _measure(model: Callable[..., Any], tokens: Tensor, peers: list[str]) -> dict[str, float]:
    torch.compiler.reset()
    calls = {
        name: in_cuda_graph(
            partial(
                _logits,
                model if name == "eager" else torch.compile(model, backend=name, dynamic=False),
                tokens,
            )
        )
        for name in ["frit", *peers]
    }
    require_close(calls["frit"]()[:, -16:], calls["eager"]()[:, -16:], "Frit", TOLERANCE)
    return race(calls, "cuda")
