"""Inference with frozen weights beside OpenVINO and Inductor, and training of vision models."""

import copy
import statistics
from collections.abc import Callable
from functools import partial

import torch
import transformers
from torch import Tensor, nn

from benchmarks.contenders import require_close
from benchmarks.serving import openvino_peer
from benchmarks.serving.networks import NETWORKS, Network
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race

# Each is a network, with its batch.
SERVED = [
    ("MiniLM, 16 tokens", 1),
    ("MiniLM, 128 tokens", 8),
    ("BERT, 384 tokens", 1),
    ("ViT-S", 1),
    ("ResNet-18", 1),
    ("ResNet-50", 1),
    ("RegNetY-4GF", 1),
    ("MobileNetV2", 1),
    ("MobileNetV2", 8),
    ("ConvNeXt-T", 1),
]
TRAINED = [("ResNet-18", 8), ("ResNet-50", 4), ("MobileNetV2", 8), ("ConvNeXt-T", 4)]
QUICK = [("tiny", 1)]


def run_inference(settings: Settings) -> None:
    has_openvino = openvino_peer.is_installed() and not settings.is_quick
    peers = ["eager"] + ["inductor"] * settings.with_inductor + ["openvino"] * has_openvino
    cases = QUICK if settings.is_quick else SERVED
    _tabulate("Serving with frozen weights", cases, peers, partial(_time_inference, peers))


def run_training(settings: Settings) -> None:
    cases = QUICK if settings.is_quick else TRAINED
    _tabulate("A forward and a backward pass", cases, ["eager", "channels-last"], _time_training)


def _tabulate(
    title: str,
    cases: list[tuple[str, int]],
    peers: list[str],
    measure: Callable[[Network, int], dict[str, float]],
) -> None:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    table = Table(f"{title}: each rival's time over Frit's", ["frit ms", *peers])
    rows = []
    for name, batch in cases:
        label = f"{name}, batch {batch}"
        with table.attempt(label):
            torch.compiler.reset()
            seconds = measure(NETWORKS[name], batch)
            rows.append([seconds[peer] / seconds["frit"] for peer in peers])
            table.add_row(label, [1e3 * seconds["frit"], *rows[-1]])
    if rows:
        table.add_row("  geomean", ["", *map(statistics.geometric_mean, zip(*rows, strict=True))])


@torch.no_grad()
def _time_inference(peers: list[str], network: Network, batch: int) -> dict[str, float]:
    model, x = network.make_module().eval(), network.make_input(batch)
    calls = {"eager": partial(model, x)}
    for name in ["frit", *peers[1:]]:
        if name == "openvino":
            calls[name] = partial(openvino_peer.compile_model(model, x), x)
        else:
            calls[name] = partial(torch.compile(model, backend=name, options={"freezing": True}), x)
        # Dynamo reads this setting too, to treat parameters as constants.
        with torch._inductor.config.patch(freezing=name == "inductor"):
            require_close(calls[name](), model(x), name, tolerance=1e-3)
    return race(dict(calls))


def _time_training(network: Network, batch: int) -> dict[str, float]:
    """Eager PyTorch runs twice: as the model is written, and converted to channels-last."""
    model, x = network.make_module(), network.make_input(batch)
    converted = copy.deepcopy(model).to(memory_format=torch.channels_last)
    upstream = torch.randn_like(model(x))

    def step(module: Callable[[Tensor], Tensor], weights: nn.Module) -> Tensor:
        parameters = list(weights.parameters())
        return torch.autograd.grad(module(x), parameters, upstream, allow_unused=True)[0]

    calls = {
        "frit": partial(step, torch.compile(model, backend="frit"), model),
        "eager": partial(step, model, model),
        "channels-last": partial(step, converted, converted),
    }
    require_close(calls["frit"](), calls["eager"](), "Frit", tolerance=0.05)
    return race(dict(calls))
