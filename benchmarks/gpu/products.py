"""Matrix products and attention on a GPU, beside cuBLAS and PyTorch's fused attention.

`torch.compile` leaves both to PyTorch, so Frit's are written as definitions.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, bfloat16

import frit
from benchmarks import matmul
from benchmarks.contenders import require_close
from benchmarks.matmul import Product
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race

PRODUCTS = [
    *matmul.PRODUCTS,
    Product("llama 4096 tokens, up", bfloat16, 4096, 4096, 11008),
    Product("llama, weight gradient", bfloat16, 4096, 8192, 4096, "tn"),
]


@dataclass(frozen=True)
class Attention:
    name: str
    heads: int
    queries: int
    keys: int
    head_size: int


ATTENTIONS = [
    Attention("vit", 32 * 12, 197, 197, 64),
    Attention("llama 2048 tokens", 32, 2048, 2048, 128),
    Attention("llama decode", 32, 1, 8192, 128),
]


def run_products(_settings: Settings) -> None:
    table = Table(
        "Products: cuBLAS's time over Frit's. With a GELU, a kernel of Frit's follows cuBLAS",
        ["M x K x N".rjust(25), "frit us", "TFLOP/s", "alone", "with GELU"],
    )
    rows = []
    for product in PRODUCTS:
        with table.attempt(product.name):
            seconds = _time_product(product.make_inputs("cuda"))
            ours = seconds["frit"]
            rows.append([seconds["cublas"] / ours, seconds["unfused"] / seconds["fused"]])
            cells = [1e6 * ours, product.operations / ours / 1e12, *rows[-1]]
            table.add_row(
                product.name, [product.shape, *cells], f" {product.dtype}".replace("torch.", "")
            )
    table.add_row(
        "  geomean", ["", "", "", *map(statistics.geometric_mean, zip(*rows, strict=True))]
    )


def run_attention(_settings: Settings) -> None:
    table = Table(
        "Attention in bfloat16: PyTorch's time over Frit's, which stores the scores",
        ["frit us", "pytorch"],
    )
    for case in ATTENTIONS:
        with table.attempt(case.name):
            inputs = [
                torch.randn(1, case.heads, tokens, case.head_size, dtype=bfloat16, device="cuda")
                for tokens in (case.queries, case.keys, case.keys)
            ]
            with frit.FusionDefinition() as fd:
                q, k, v = (fd.from_pytorch(x, static_sizes=True) for x in inputs)
                scores = (q @ fd.ops.transpose(k, -1, -2)) * case.head_size**-0.5
                fd.add_output(fd.ops.cast(fd.ops.softmax(scores, -1), frit.DataType.BFloat16) @ v)
            theirs = partial(F.scaled_dot_product_attention, inputs[0], inputs[1], inputs[2])
            require_close(fd.execute(inputs)[0], theirs(), "Frit")
            seconds = race({"frit": partial(fd.execute, inputs), "pytorch": theirs}, "cuda")
            table.add_row(case.name, [1e6 * seconds["frit"], seconds["pytorch"] / seconds["frit"]])


def _time_product(inputs: Sequence[Tensor]) -> dict[str, float]:
    expected = inputs[0] @ inputs[1]
    with frit.FusionDefinition() as alone:
        a, b = (alone.from_pytorch(x, static_sizes=True) for x in inputs)
        alone.add_output(a @ b)
    with frit.FusionDefinition() as fused:
        a, b = (fused.from_pytorch(x, static_sizes=True) for x in inputs)
        fused.add_output(fused.ops.gelu(a @ b))
    with frit.FusionDefinition() as gelu:
        gelu.add_output(gelu.ops.gelu(gelu.from_pytorch(expected, static_sizes=True)))
    require_close(alone.execute(inputs)[0], expected, "Frit")
    require_close(fused.execute(inputs)[0], F.gelu(expected), "Frit")
    contenders = {
        "frit": lambda: alone.execute(inputs),
        "cublas": lambda: inputs[0] @ inputs[1],
        "fused": lambda: fused.execute(inputs),
        "unfused": lambda: gelu.execute([inputs[0] @ inputs[1]]),
    }
    return race(contenders, "cuda")
