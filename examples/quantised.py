"""Quantised linear layers in plain PyTorch. Frit decodes the weights as it multiplies them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

GROUP = 32


class QuantisedLinear(nn.Module):
    """8 or 4-bit weights, with a float16 scale for each group of 32. Two int4 share a byte."""

    levels: Tensor
    scales: Tensor

    def __init__(self, layer: nn.Linear, bits: int) -> None:
        super().__init__()
        groups = layer.weight.detach().unflatten(1, (-1, GROUP))
        # The weight of the greatest magnitude gets the lowest level, which has no opposite.
        lowest = -(2 ** (bits - 1))
        scales = (groups.take_along_dim(groups.abs().argmax(-1, keepdim=True), -1) / lowest).half()
        levels = (groups / scales).nan_to_num().round().clamp(lowest, -lowest - 1).to(torch.int8)
        if bits == 4:
            low, high = (levels + 8).to(torch.uint8).chunk(2, dim=-1)
            levels = low | high << 4
        self.bits, self.bias = bits, layer.bias
        self.register_buffer("levels", levels)
        self.register_buffer("scales", scales)

    def forward(self, x: Tensor) -> Tensor:
        levels = self.levels
        if self.bits == 4:
            levels = torch.cat([levels & 15, levels >> 4], dim=-1).to(torch.int8) - 8
        return F.linear(x, (levels.to(x.dtype) * self.scales.to(x.dtype)).flatten(1), self.bias)


def quantise(model: nn.Module, bits: int) -> None:
    """Replaces each linear layer whose rows are whole groups."""
    for path, module in list(model.named_modules()):
        if isinstance(module, nn.Linear) and module.in_features % GROUP == 0:
            model.set_submodule(path, QuantisedLinear(module, bits))
