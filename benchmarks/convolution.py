"""Convolutions from real models, with frozen weights, beside oneDNN with packed ones."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn

from benchmarks.contenders import require_close
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race


@dataclass(frozen=True)
class Layer:
    name: str
    channels: int
    filters: int
    image: tuple[int, ...]
    window: int | tuple[int, ...]
    stride: int = 1
    dilation: int = 1
    groups: int = 1
    batch: int = 1
    # By default, that which keeps the size.
    padding: int | None = None
    is_transposed: bool = False

    def make_module(self) -> nn.Module:
        rank = len(self.image)
        window = self.window if isinstance(self.window, tuple) else (self.window,) * rank
        same = tuple(self.dilation * (size - 1) // 2 for size in window)
        kind = getattr(nn, f"Conv{'Transpose' * self.is_transposed}{rank}d")
        padding = same if self.padding is None else self.padding
        options = {"dilation": self.dilation, "groups": self.groups}
        module: nn.Module = kind(
            self.channels, self.filters, window, self.stride, padding, **options
        )
        return module.requires_grad_(False)

    def make_input(self) -> Tensor:
        """Channels-last, as between the layers of a model."""
        return torch.randn(self.batch, *self.image, self.channels).movedim(-1, 1)


class ChannelsLast(nn.Module):
    """With a ReLU. The result lies as oneDNN's does, which in one dimension eager's would not."""

    def __init__(self, convolution: nn.Module) -> None:
        super().__init__()
        self.convolution = convolution

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.convolution(x)).movedim(1, -1).contiguous().movedim(-1, 1)


LAYERS = [
    Layer("resnet stem", 3, 64, (224, 224), 7, stride=2),
    Layer("resnet 1", 64, 64, (56, 56), 3),
    Layer("resnet 2, stride", 64, 128, (56, 56), 3, stride=2),
    Layer("resnet 3", 256, 256, (14, 14), 3),
    Layer("resnet 4", 512, 512, (7, 7), 3),
    Layer("resnet 3, batch 16", 256, 256, (14, 14), 3, batch=16),
    Layer("resnet50 expand", 128, 512, (28, 28), 1, batch=4),
    Layer("resnet50 shortcut", 512, 1024, (28, 28), 1, stride=2),
    Layer("resnext groups", 256, 256, (28, 28), 3, groups=32, batch=4),
    Layer("regnet groups", 384, 384, (14, 14), 3, groups=16, batch=4),
    Layer("vgg 1", 64, 64, (224, 224), 3),
    Layer("inception 1 x 7", 160, 160, (17, 17), (1, 7), batch=4),
    Layer("deeplab atrous", 512, 256, (33, 33), 3, dilation=6),
    Layer("yolo head", 256, 255, (40, 40), 1),
    Layer("mobilenet stem", 3, 32, (224, 224), 3, stride=2, batch=4),
    Layer("mobilenet expand", 24, 144, (56, 56), 1, batch=4),
    Layer("mobilenet depthwise", 144, 144, (56, 56), 3, groups=144, batch=4),
    Layer("mobilenet depthwise, stride", 96, 96, (112, 112), 3, stride=2, groups=96, batch=4),
    Layer("efficientnet 5 x 5", 672, 672, (14, 14), 5, groups=672, batch=8),
    Layer("convnext 7 x 7", 192, 192, (28, 28), 7, groups=192, batch=4),
    Layer("vit patches", 3, 768, (224, 224), 16, stride=16, padding=0),
    Layer("video resnet", 64, 64, (8, 28, 28), 3),
    Layer("whisper 1", 80, 384, (3000,), 3),
    Layer("whisper 2", 384, 384, (3000,), 3, stride=2),
    Layer("wav2vec2 1", 1, 512, (32000,), 10, stride=5, padding=0),
    Layer("wav2vec2 positions", 768, 768, (200,), 128, groups=16),
    Layer("conformer depthwise", 512, 512, (500,), 31, groups=512, batch=2),
    Layer("hifi-gan residual", 128, 128, (4096,), 7, dilation=3),
    Layer("hifi-gan upsample", 256, 128, (512,), 16, stride=8, padding=4, is_transposed=True),
    Layer("diffusion unet", 320, 320, (64, 64), 3),
    Layer("diffusion unet, middle", 1280, 1280, (8, 8), 3, batch=2),
    Layer("diffusion unet, down", 640, 640, (32, 32), 3, stride=2),
    Layer("diffusion vae", 128, 128, (128, 128), 3),
    Layer("diffusion vae, out", 128, 3, (256, 256), 3),
    Layer("dcgan upsample", 256, 128, (16, 16), 4, stride=2, batch=4, is_transposed=True),
]


def run(settings: Settings) -> None:
    table = Table(
        "Convolutions with a bias and a ReLU: oneDNN's time over Frit's, so Frit wins above 1",
        ["frit ms", "GFLOP/s", "onednn"],
    )
    ratios = []
    for full in LAYERS[::8] if settings.is_quick else LAYERS:
        layer = replace(full, image=(8,) * len(full.image)) if settings.is_quick else full
        with table.attempt(layer.name):
            torch.compiler.reset()
            module, x = layer.make_module(), layer.make_input()
            seconds = race(_contenders(module, x))
            ratios.append(seconds["onednn"] / seconds["frit"])
            rate = _operations(module, x) / seconds["frit"] / 1e9
            table.add_row(layer.name, [f"{1e3 * seconds['frit']:.3f}", rate, ratios[-1]])
    table.add_row("  geomean", ["", "", statistics.geometric_mean(ratios) if ratios else "-"])


def _operations(module: nn.Module, x: Tensor) -> int:
    """Of the direct form."""
    positions: Tensor = x if module.transposed else module(x)
    return 2 * math.prod(module.get_parameter("weight").shape) * positions[:, 0].numel()


def _contenders(module: nn.Module, x: Tensor) -> dict[str, Callable[[], object]]:
    """Frit's time includes that of `torch.compile`'s guards and wrappers."""
    model = ChannelsLast(module)
    contenders: dict[str, Callable[[], Tensor]] = {
        "frit": partial(torch.compile(model, backend="frit", options={"freezing": True}), x),
        "onednn": partial(_packed_by_onednn(module, x), x),
    }
    for name, call in contenders.items():
        require_close(call(), model(x), name, 1e-5)
    return dict(contenders)


def _packed_by_onednn(module: nn.Module, x: Tensor) -> Callable[[Tensor], Tensor]:
    """The calls that Inductor makes with frozen weights. One axis becomes two."""
    weight, bias = (module.get_parameter(name).detach() for name in ("weight", "bias"))
    extra = int(x.ndim == 3)
    padding, stride, dilation = (
        [first] * extra + list(getattr(module, name))
        for name, first in (("padding", 0), ("stride", 1), ("dilation", 1))
    )
    if extra:
        weight, x = weight.unsqueeze(2), x.unsqueeze(2)
    ops = torch.ops.mkldnn
    if module.transposed:
        settings = padding, [0] * len(padding), stride, dilation, module.groups
        pack, convolve = (
            ops._reorder_convolution_transpose_weight,
            ops._convolution_transpose_pointwise,
        )
    else:
        settings = padding, stride, dilation, module.groups  # type: ignore[assignment]
        pack, convolve = ops._reorder_convolution_weight, ops._convolution_pointwise
    packed = pack(weight, *settings, list(x.shape))

    def call(image: Tensor) -> Tensor:
        image = image.unsqueeze(2) if extra else image
        result: Tensor = convolve(image, packed, bias, *settings, "relu", [], "")
        return result.squeeze(2) if extra else result

    return call
