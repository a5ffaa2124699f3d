"""Each program, with the shapes and the dtype that it is timed on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, bfloat16, float16, float32

from benchmarks import programs
from benchmarks.settings import Settings

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Labels:
    """An input that holds class numbers."""

    count: int
    classes: int


@dataclass(frozen=True)
class Workload:
    name: str
    program: Callable[..., Tensor | tuple[Tensor, ...]]
    dtype: torch.dtype
    inputs: Sequence[Shape | Labels]

    def make_inputs(self, device: str) -> list[Tensor]:
        generator = torch.Generator(device).manual_seed(0)
        return [
            torch.randint(kind.classes, (kind.count,), generator=generator, device=device)
            if isinstance(kind, Labels)
            else torch.randn(kind, dtype=self.dtype, generator=generator, device=device)
            for kind in self.inputs
        ]


def _rope(tokens: int) -> list[Workload]:
    def tables(width: int) -> list[Shape]:
        return [(tokens, width)] * 2

    def llama(name: str, dtype: torch.dtype, head_size: int) -> Workload:
        q, k = ((2, tokens, heads * head_size) for heads in (32, 8))
        return Workload(name, programs.llama_rope, dtype, [q, k, *tables(head_size)])

    heads = (2, 32, tokens, 128)
    return [
        llama("llama_bf16", bfloat16, 128),
        llama("llama_f16", float16, 128),
        llama("llama_f32", float32, 128),
        llama("head_size_80", bfloat16, 80),
        llama("head_size_100", bfloat16, 100),
        Workload("llama_backward", programs.llama_rope_backward, bfloat16, [heads, *tables(128)]),
        Workload(
            "grouped", programs.grouped_rope, bfloat16, [(1, tokens, 8, 6, 128), *tables(128)]
        ),
        Workload("neox", programs.neox_rope, bfloat16, [(2, tokens, 32, 128), *tables(32)]),
        Workload("phi", programs.neox_rope, bfloat16, [(3, tokens, 32, 80), *tables(32)]),
        Workload("gptj", programs.gptj_rope, bfloat16, [heads, *tables(64)]),
        Workload(
            "from_positions",
            programs.rope_from_positions,
            float32,
            [(1, tokens, 4096), (tokens,), (64,)],
        ),
    ]


def _resize(tokens: int) -> list[Workload]:
    return [
        Workload("roll_add", programs.roll_add, float32, [(tokens, 4096)]),
        Workload("token_shift", programs.token_shift, bfloat16, [(4, tokens, 2048), (2048,)]),
        Workload("laplacian", programs.laplacian, float32, [(tokens, 4096)]),
        Workload("windows", programs.shifted_windows, float32, [(tokens // 64, 56, 56, 96)]),
    ]


def _pointwise(tokens: int) -> list[Workload]:
    rows, columns = (tokens, 4096), (4096, tokens)
    return [
        Workload("bias_gelu", programs.bias_gelu, float32, [rows, (4096,)]),
        Workload("swiglu", programs.swiglu, bfloat16, [(tokens, 2 * 8192)]),
        Workload("transposed_add", programs.transposed_add, float32, [rows, columns]),
    ]


def _norm(tokens: int) -> list[Workload]:
    rows, weight, statistic, table = (tokens, 4096), (4096,), (tokens, 1), (tokens, 128)
    scores, mask = (tokens // 256 + 1, 1024, 1024), (1024, 1024)
    logits, targets = (tokens // 2, 32000), Labels(tokens // 2, 32000)
    return [
        Workload("residual_rms_norm", programs.residual_rms_norm, bfloat16, [rows, rows, weight]),
        Workload(
            "normalised_rope",
            programs.normalised_rope,
            bfloat16,
            [(2, tokens, 4096), (128,), table, table],
        ),
        Workload("layer_norm", programs.layer_norm, float32, [rows, weight, weight]),
        Workload(
            "layer_norm_backward",
            programs.layer_norm_backward,
            float32,
            [rows, rows, statistic, statistic, weight],
        ),
        Workload("softmax", programs.attention_softmax, float32, [scores, mask]),
        Workload("cross_entropy", programs.cross_entropy, bfloat16, [logits, targets]),
        Workload("column_moments", programs.column_moments, float32, [(8 * tokens, 1024)]),
    ]


def _long(tokens: int) -> list[Workload]:
    """Rows and columns that no registers hold. The vocabularies' rows start at odd addresses."""
    rows, channels = tokens // 4, (320,)
    workloads = []
    for size in (32003, 151665):
        logits, targets = (rows, size), Labels(rows, size)
        workloads += [
            Workload(f"softmax_{size}", programs.probabilities, bfloat16, [logits]),
            Workload(f"cross_entropy_{size}", programs.cross_entropy, bfloat16, [logits, targets]),
        ]
    image = (max(3 * tokens // 1024, 1), *channels, 64, 64)
    return [
        *workloads,
        Workload("group_norm", programs.group_norm_silu, float32, [image, channels, channels]),
        Workload("half_column_moments", programs.column_moments, bfloat16, [(4 * tokens, 4096)]),
    ]


GROUPS = {"rope": _rope, "resize": _resize, "pointwise": _pointwise, "norm": _norm, "long": _long}
NAMES = [*GROUPS, *(workload.name for make in GROUPS.values() for workload in make(0))]


def chosen_from(group: str, settings: Settings) -> list[Workload]:
    return [
        workload
        for workload in GROUPS[group](settings.tokens)
        if not settings.only or settings.only & {group, workload.name}
    ]
