"""Hugging Face's encoders and vision models, with random weights."""

from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn

VOCABULARY = 4096


@dataclass(frozen=True)
class Network:
    kind: str
    settings: dict[str, Any]
    tokens: int | None = None
    """None if it takes images."""

    def make_input(self, batch: int) -> Tensor:
        if self.tokens is None:
            return torch.randn(batch, 3, 224, 224)
        return torch.randint(VOCABULARY, (batch, self.tokens))

    def make_module(self) -> nn.Module:
        config = transformers.AutoConfig.for_model(self.kind, **self.settings)
        module = _HiddenState(transformers.AutoModel.from_config(config))  # type: ignore[no-untyped-call]
        # With the initial statistics, activations would shrink to subnormal numbers.
        torch.optim.swa_utils.update_bn([self.make_input(2)], module)
        return module.train()


class _HiddenState(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        hidden: Tensor = self.model(x).last_hidden_state
        return hidden


def _encoder(width: int, heads: int, layers: int) -> dict[str, int]:
    return {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": heads,
        "num_hidden_layers": layers,
        "vocab_size": VOCABULARY,
    }


def _basic_resnet(depths: list[int], widths: list[int]) -> Network:
    return Network("resnet", {"layer_type": "basic", "depths": depths, "hidden_sizes": widths})


NETWORKS = {
    "tiny": _basic_resnet([1], [16]),
    "MiniLM, 16 tokens": Network("bert", _encoder(384, 12, 6), tokens=16),
    "MiniLM, 128 tokens": Network("bert", _encoder(384, 12, 6), tokens=128),
    "BERT, 384 tokens": Network("bert", _encoder(768, 12, 12), tokens=384),
    "ViT-S": Network("vit", _encoder(384, 6, 12)),
    "ResNet-18": _basic_resnet([2, 2, 2, 2], [64, 128, 256, 512]),
    "ResNet-50": Network("resnet", {}),
    "RegNetY-4GF": Network("regnet", {}),
    "MobileNetV2": Network("mobilenet_v2", {}),
    "ConvNeXt-T": Network("convnext", {}),
}
