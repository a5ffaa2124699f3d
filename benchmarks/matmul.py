"""Matrix products from real models, beside oneDNN and PyTorch's default call."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, bfloat16, float32

import frit
from benchmarks.contenders import require_close
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race


@dataclass(frozen=True)
class Product:
    name: str
    dtype: torch.dtype
    m: int
    k: int
    n: int
    # For each operand, whether it is stored as it is ("n") or as its transpose ("t"), as in BLAS.
    layouts: str = "nt"
    batch: int | None = None

    @property
    def shape(self) -> str:
        return f"{self.m} x {self.k} x {self.n}"

    @property
    def operations(self) -> int:
        return 2 * (self.batch or 1) * self.m * self.k * self.n

    def make_inputs(self, device: str = "cpu") -> list[Tensor]:
        generator = torch.Generator(device).manual_seed(0)
        batch = [] if self.batch is None else [self.batch]

        def operand(rows: int, columns: int, layout: str) -> Tensor:
            stored = [rows, columns] if layout == "n" else [columns, rows]
            x = torch.randn(batch + stored, generator=generator, device=device).to(self.dtype)
            return x if layout == "n" else x.mT

        return [
            operand(self.m, self.k, self.layouts[0]),
            operand(self.k, self.n, self.layouts[1]),
        ]


RIVALS = ["onednn", "eager", "faster"]

PRODUCTS = [
    Product("llama decode, up", bfloat16, 1, 4096, 11008),
    Product("llama decode 4, down", bfloat16, 4, 11008, 4096),
    Product("smollm decode, logits", float32, 1, 576, 49152),
    Product("smollm decode, up", float32, 1, 576, 1536),
    Product("gpt2 decode, up", float32, 1, 768, 3072, "nn"),
    Product("gpt2 decode 8, down", float32, 8, 3072, 768, "nn"),
    Product("llama 16 tokens, out", bfloat16, 16, 4096, 4096),
    Product("smollm 32 tokens, up", float32, 32, 576, 1536),
    Product("gpt2 64 tokens, qkv", float32, 64, 768, 2304, "nn"),
    Product("clip text, up", float32, 77, 512, 2048),
    Product("bert 128 tokens, up", float32, 128, 768, 3072),
    Product("vit, qkv", float32, 197, 768, 2304),
    Product("vit, down", bfloat16, 197, 3072, 768),
    Product("gpt2 256 tokens, logits", float32, 256, 768, 50257),
    Product("tinyllama 512 tokens, up", bfloat16, 512, 2048, 5632),
    Product("bert 1024 tokens, down", float32, 1024, 3072, 768),
    Product("whisper, out", float32, 1500, 384, 384),
    Product("swin, up", float32, 3136, 96, 384),
    Product("bert 4096 tokens, out", float32, 4096, 768, 768),
    Product("vit, scores", float32, 197, 64, 197, "nt", 48),
    Product("vit, values", float32, 197, 197, 64, "nn", 48),
    Product("llama, scores", bfloat16, 512, 128, 512, "nt", 32),
    Product("decode, scores", float32, 1, 128, 1024, "nt", 32),
    Product("decode, values", float32, 1, 1024, 128, "nn", 32),
    Product("bert, input gradient", float32, 1024, 3072, 768, "nn"),
    Product("bert, weight gradient", float32, 3072, 1024, 768, "tn"),
    Product("long weight gradient", float32, 384, 8192, 384, "tn"),
    Product("vit, key gradient", float32, 64, 197, 197, "tn", 48),
]


def run(settings: Settings) -> None:
    """A table for each dtype, since PyTorch has no fast bfloat16 GEMM on many CPUs."""
    for dtype in (float32, bfloat16):
        _run_table([x for x in PRODUCTS if x.dtype == dtype], settings)


def _run_table(products: Sequence[Product], settings: Settings) -> None:
    table = Table(
        f"GEMMs in {products[0].dtype}: each rival's time over Frit's, so Frit wins above 1",
        ["M x K x N".rjust(25), "frit ms", "GFLOP/s", *RIVALS],
    )
    rows = []
    for full in products:
        product = replace(full, k=32, n=64) if settings.is_quick else full
        with table.attempt(product.name):
            inputs = product.make_inputs()
            seconds = race(_contenders(product, inputs))
            ours = seconds.pop("frit")
            seconds["faster"] = min(seconds.values())
            rows.append({rival: theirs / ours for rival, theirs in seconds.items()})
            table.add_row(
                product.name,
                [
                    product.shape,
                    f"{1e3 * ours:.3f}",
                    product.operations / ours / 1e9,
                    *(rows[-1].get(rival, "-") for rival in RIVALS),
                ],
            )
    means = (
        statistics.geometric_mean(ratios) if ratios else "-"
        for ratios in ([row[rival] for row in rows if rival in row] for rival in RIVALS)
    )
    table.add_row("  geomean", ["", "", "", *means])


def _contenders(product: Product, inputs: Sequence[Tensor]) -> dict[str, Callable[[], object]]:
    with frit.FusionDefinition() as fd:
        a, b = (fd.from_pytorch(x, static_sizes=True) for x in inputs)
        fd.add_output(a @ b)
    require_close(fd.execute(inputs)[0], inputs[0].float() @ inputs[1].float(), "Frit")
    contenders: dict[str, Callable[[], object]] = {
        "frit": partial(fd.execute, inputs),
        "eager": partial(torch.matmul, *inputs),
    }
    if _has_onednn(product):
        linear = torch.ops.mkldnn._linear_pointwise
        contenders["onednn"] = partial(linear, inputs[0], inputs[1].T, None, "none", [], "")
    return contenders


def _has_onednn(product: Product) -> bool:
    """PyTorch has no call that asks oneDNN for a batch, nor for bfloat16 on a CPU without it."""
    if product.batch is not None or not torch.backends.mkldnn.is_available():
        return False
    return product.dtype == float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
