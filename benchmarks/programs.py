"""The programs that are timed, in plain PyTorch, as a model's author would write them."""

import torch
import torch.nn.functional as F
from torch import Tensor

# Rotary embedding


def split_heads(x: Tensor, head_size: int) -> Tensor:
    """[batch, tokens, heads * head_size] as [batch, heads, tokens, head_size]."""
    return x.view(*x.shape[:2], -1, head_size).transpose(1, 2)


def rotate_half(x: Tensor) -> Tensor:
    half = x.shape[-1] // 2
    return torch.cat([-x[..., half:], x[..., :half]], dim=-1)


def embed(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return x * cos + rotate_half(x) * sin


def llama_rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    head_size = cos.shape[-1]
    return embed(split_heads(q, head_size), cos, sin), embed(split_heads(k, head_size), cos, sin)


def llama_rope_backward(grad: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """As autograd derives it: the gradient of each slice is a pad."""
    to_high, to_low = (grad * sin).chunk(2, dim=-1)
    half = to_low.shape[-1]
    total = F.pad(-to_high, (half, 0)) + F.pad(to_low, (0, half)) + grad * cos
    return total.transpose(1, 2).flatten(2)


def grouped_rope(qkv: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Takes [batch, tokens, groups, queries + 2, head_size]. A group shares its k and v."""
    heads = qkv.movedim(1, 3)
    q = heads[:, :, :-2]
    k, v = (heads[:, :, index, None].expand_as(q).flatten(1, 2) for index in (-2, -1))
    return embed(q.flatten(1, 2), cos, sin), embed(k, cos, sin), v


def neox_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotates only the first features of each head. Takes [batch, tokens, heads, head_size]."""
    rotated, kept = x.transpose(1, 2).tensor_split([cos.shape[-1]], dim=-1)
    return torch.cat([embed(rotated, cos, sin), kept], dim=-1)


def gptj_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotates neighbouring features, as complex numbers."""
    real, imaginary = x.unflatten(-1, (-1, 2)).unbind(-1)
    return torch.stack([real * cos - imaginary * sin, real * sin + imaginary * cos], -1).flatten(-2)


def rope_from_positions(x: Tensor, positions: Tensor, frequencies: Tensor) -> Tensor:
    angles = (positions[:, None] * frequencies).repeat(1, 2)
    return embed(split_heads(x, angles.shape[-1]), angles.cos(), angles.sin())


# Other resizes


def roll_add(x: Tensor) -> Tensor:
    return x + x.roll((3, -5), dims=(0, 1))


def token_shift(x: Tensor, mix: Tensor) -> Tensor:
    """RWKV's blend of each token with the one before it."""
    return torch.lerp(F.pad(x, (0, 0, 1, -1)), x, mix)


def laplacian(x: Tensor) -> Tensor:
    padded = F.pad(x, (1, 1, 1, 1))
    return padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * x


def shifted_windows(image: Tensor) -> Tensor:
    """Swin's partition of [batch, height, width, channels] into windows of 7 x 7."""
    shifted = image.roll((-3, -3), dims=(1, 2))
    batch, height, width, channels = image.shape
    grid = shifted.view(batch, height // 7, 7, width // 7, 7, channels)
    return grid.transpose(2, 3).reshape(-1, 7 * 7, channels)


# Pointwise


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(x + bias)


def swiglu(projected: Tensor) -> Tensor:
    width = projected.shape[-1] // 2
    return F.silu(projected[:, :width]) * projected[:, width:]


def transposed_add(x: Tensor, y: Tensor) -> Tensor:
    return x + y.T


# Reductions and normalisations


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return F.rms_norm(x, weight.shape, weight, eps=1e-5)


def residual_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    stream = residual + x
    return stream, rms_norm(stream, weight)


def normalised_rope(x: Tensor, weight: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Qwen 3 normalises each head before it rotates it."""
    return embed(rms_norm(split_heads(x, len(weight)), weight), cos, sin)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, weight.shape, weight, bias)


def layer_norm_backward(
    grad: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    normalised = (x - mean) * rstd
    upstream = grad * weight
    correction = upstream.mean(1, True) + normalised * (upstream * normalised).mean(1, True)
    return (upstream - correction) * rstd, (grad * normalised).sum(0), grad.sum(0)


def attention_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return (scores / 8 + mask).softmax(-1)


def probabilities(logits: Tensor) -> Tensor:
    return logits.softmax(-1)


def group_norm_silu(image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.silu(F.group_norm(image, 32, weight, bias))


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), targets)


def column_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    return torch.var_mean(x, 0)
