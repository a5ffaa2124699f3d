"""PyTorch's instance normalisations under nvFuser's names, compiled in both directions."""

from typing import Any

import torch

from frit.pytorch import backend


class _Compiled(torch.nn.Module):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.compile(backend=backend)

    def forward(self, input: torch.Tensor) -> Any:
        # Dynamo starts no trace at a frame of torch.nn's own.
        return super().forward(input)


class InstanceNorm1dNVFuser(_Compiled, torch.nn.InstanceNorm1d):
    pass


class InstanceNorm2dNVFuser(_Compiled, torch.nn.InstanceNorm2d):
    pass


class InstanceNorm3dNVFuser(_Compiled, torch.nn.InstanceNorm3d):
    pass
