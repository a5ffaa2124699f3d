"""Whole Hugging Face models with random weights, beside eager PyTorch and Inductor."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor

from benchmarks.contenders import empty_caches, require_close
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race, seconds_for

BATCH, VOCABULARY = 2, 4096
# The width of the feed-forward layers, as a multiple of the model's, and other settings.
MODELS: dict[str, tuple[float, dict[str, Any]]] = {
    "llama": (2.75, {"num_key_value_heads": 2}),
    "gpt2": (4, {}),
    "bert": (4, {}),
}


def infer(model: Callable[..., Any], tokens: Tensor) -> list[Tensor]:
    with torch.no_grad():
        return [model(tokens)[0]]


def train(model: Any, tokens: Tensor) -> list[Tensor]:
    hidden = model(tokens)[0]
    # Any fixed tensor will do as the gradient from above, but for one that a last norm cancels.
    upstream = hidden.detach().flip(-1)
    gradients = torch.autograd.grad(hidden, list(model.parameters()), upstream, allow_unused=True)
    return [hidden.detach(), gradients[0]]


def run(settings: Settings) -> None:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    peers = ["eager", "inductor"] if settings.with_inductor else ["eager"]
    first_calls = ["first call"] if settings.with_inductor else []
    table = Table(
        "Models: each rival's time over Frit's. The first call is beside Inductor's",
        ["frit ms", "first s", *peers, *first_calls],
    )
    rows = []
    with empty_caches():
        for backend in ["frit", *peers[1:]]:  # A compiler's start-up is not the first model's.
            torch.compile(lambda x: x.cos() * 2, backend=backend)(torch.ones(64))
        for kind in MODELS:
            for step in (infer, train):
                label = f"{kind}, {step.__name__}"
                with table.attempt(label):
                    seconds, first = _measure(kind, step, ["frit", *peers[1:]], settings)
                    rows.append([seconds[peer] / seconds["frit"] for peer in peers])
                    rows[-1] += [first[peer] / first["frit"] for peer in peers[1:]]
                    table.add_row(label, [1e3 * seconds["frit"], first["frit"], *rows[-1]])
    table.add_row("  geomean", ["", "", *map(statistics.geometric_mean, zip(*rows, strict=True))])


def _model(kind: str, settings: Settings) -> Any:
    width, layers = (64, 1) if settings.is_quick else (512, 4)
    widening, others = MODELS[kind]
    config = transformers.AutoConfig.for_model(
        kind,
        hidden_size=width,
        intermediate_size=int(widening * width),
        num_attention_heads=8,
        num_hidden_layers=layers,
        vocab_size=VOCABULARY,
        use_cache=False,
        **others,
    )
    return transformers.AutoModel.from_config(config).eval()  # type: ignore[no-untyped-call]


def _measure(
    kind: str, step: Callable[..., list[Tensor]], backends: list[str], settings: Settings
) -> tuple[dict[str, float], dict[str, float]]:
    """The time of a repeated call, and of each backend's first."""
    model = _model(kind, settings)
    tokens = torch.randint(VOCABULARY, (BATCH, settings.tokens // 16))
    # This fills the caches of PyTorch's tracer, which the first backend would otherwise pay for.
    step(torch.compile(model, backend="aot_eager"), tokens)
    torch.compiler.reset()
    calls = {name: partial(step, torch.compile(model, backend=name), tokens) for name in backends}
    first = {}
    for name, call in calls.items():
        # Dynamo reads this setting too, to treat parameters as constants.
        with torch._inductor.config.patch(freezing=name == "inductor" and step is infer):
            first[name] = seconds_for(call)
    for got, expected in zip(calls["frit"](), step(model, tokens), strict=True):
        require_close(got, expected, "Frit", tolerance=1e-4)
    return race({**calls, "eager": partial(step, model, tokens)}), first
