"""Quantised weights in plain PyTorch. Each format makes its tensors, and decodes them to [N, K]."""

from collections.abc import Callable
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Format:
    make: Callable
    decode: Callable


def _random(low, end, *shape, dtype, seed=0):
    return torch.randint(low, end, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def _scales(*shape):
    """Powers of two, so that sums are exact in any order."""
    return 2 ** _random(-2, 1, *shape, dtype=torch.float16, seed=1)


def _bytes(*shape):
    return _random(0, 256, *shape, dtype=torch.uint8)


def _nibbles_of_words(words):
    return words[..., None] >> torch.arange(0, 32, 4, dtype=torch.int32) & 15


def _interleaved(packed):
    return torch.stack([packed >> 4, packed & 15], -1).flatten(-2)


FORMATS = {
    "int8 by row": Format(
        lambda n, k: (_random(-128, 128, n, k, dtype=torch.int8), _scales(n, 1)),
        lambda levels, scales: levels.float() * scales,
    ),
    "int8 by group": Format(
        lambda n, k: (_random(-128, 128, n, k // 32, 32, dtype=torch.int8), _scales(n, k // 32, 1)),
        lambda levels, scales: (levels.float() * scales).flatten(1),
    ),
    "int4 in halves of a group": Format(
        lambda n, k: (_bytes(n, k // 32, 16), _scales(n, k // 32, 1)),
        lambda packed, scales: (
            (torch.cat([packed & 15, packed >> 4], -1).to(torch.int8) - 8).float() * scales
        ).flatten(1),
    ),
    "int4 interleaved, with zero points": Format(
        lambda n, k: (_bytes(n, k // 64, 32), _bytes(n, k // 64, 1) & 15, _scales(n, k // 64, 1)),
        lambda packed, zeros, scales: ((_interleaved(packed).float() - zeros) * scales).flatten(1),
    ),
    "int4 in words along K": Format(
        lambda n, k: (
            _random(-(2**31), 2**31, n, k // 128, 16, dtype=torch.int32),
            _scales(n, k // 128, 1),
        ),
        lambda words, scales: ((_nibbles_of_words(words).flatten(2) - 8) * scales.float()).flatten(
            1
        ),
    ),
    "int4 in words along N": Format(
        lambda n, k: (
            _random(-(2**31), 2**31, k // 128, 128, n // 8, dtype=torch.int32),
            _scales(k // 128, 1, n),
        ),
        lambda words, scales: (
            ((_nibbles_of_words(words).flatten(2) - 8) * scales.float()).flatten(0, 1).T
        ),
    ),
    "a table of 16": Format(
        lambda n, k: (
            _bytes(n, k // 64, 32),
            _random(-9, 9, 16, dtype=torch.float32),
            _scales(n, k // 64, 1),
        ),
        lambda packed, table, scales: (table[_interleaved(packed).long()] * scales).flatten(1),
    ),
}
