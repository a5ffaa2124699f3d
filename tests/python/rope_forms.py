"""Rotary embedding as models write it, each form with its backward pass written out by hand.

Both directions are programs over float32. They take their activations, or the gradients of the
forward results, and then the form's tables.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from programs import FRIT_DTYPES, as_list, cut, noise

import frit

BATCH = 2
TOKENS = 19
HEADS = 3
GROUPS = 2
QUERIES_PER_GROUP = 4


@dataclass(frozen=True)
class Form:
    name: str
    # Each is called as ``(ops, head_size, *tensors)``.
    forward: Callable
    backward: Callable
    # ``tables(tokens, head_size, dtype)``
    tables: Callable
    # How many heads lie side by side in the input, which is [batch, tokens, heads * head_size].
    heads: int = HEADS
    # How the activations may be loaded and stored.
    patterns: tuple[str, ...] = ("dense",)


def heads_first(ops, x, width):
    """[batch, tokens, heads * width] as [batch, heads, tokens, width]."""
    return ops.transpose(ops.reshape(x, [ops.size(x, 0), ops.size(x, 1), -1, width]), 1, 2)


def tokens_first(ops, x):
    """Undoes ``heads_first``."""
    return ops.flatten(ops.transpose(x, 1, 2), 2, 3)


def turn(ops, x, width, cos, sin):
    low, high = cut(ops, x, -1, 0, width // 2), cut(ops, x, -1, width // 2, width)
    return x * cos + ops.cat([-high, low], -1) * sin


def turn_back(ops, grad, width, cos, sin):
    """As autograd derives it: the gradient of a slice is a pad."""
    half, scaled = width // 2, grad * sin
    low = ops.pad(cut(ops, scaled, -1, half, width), [0, half])
    high = ops.pad(-cut(ops, scaled, -1, 0, half), [half, 0])
    return grad * cos + low + high


def halves(ops, width, x, cos, sin):
    return turn(ops, heads_first(ops, x, width), width, cos, sin)


def halves_backward(ops, width, grad, cos, sin):
    return tokens_first(ops, turn_back(ops, grad, width, cos, sin))


def turn_pairs(ops, x, cos, sin):
    even, odd = cut(ops, x, -1, 0, step=2), cut(ops, x, -1, 1, step=2)
    pair = [even * cos - odd * sin, odd * cos + even * sin]
    return ops.flatten(ops.cat([ops.unsqueeze(part, -1) for part in pair], -1), -2, -1)


def pairs(ops, width, x, cos, sin):
    return turn_pairs(ops, heads_first(ops, x, width), cos, sin)


def pairs_backward(ops, width, grad, cos, sin):
    return tokens_first(ops, turn_pairs(ops, grad, cos, -sin))


def on_first_half(ops, rotation, x, width, cos, sin):
    turned = rotation(ops, cut(ops, x, -1, 0, width // 2), width // 2, cos, sin)
    return ops.cat([turned, cut(ops, x, -1, width // 2, width)], -1)


def partial(ops, width, x, cos, sin):
    return on_first_half(ops, turn, heads_first(ops, x, width), width, cos, sin)


def partial_backward(ops, width, grad, cos, sin):
    return tokens_first(ops, on_first_half(ops, turn_back, grad, width, cos, sin))


def packed(ops, width, qkv, cos, sin):
    """Each group holds its queries, a key and a value. The last two are repeated for each query."""
    batch, tokens, count = ops.size(qkv, 0), ops.size(qkv, 1), QUERIES_PER_GROUP
    groups = ops.reshape(qkv, [batch, tokens, GROUPS, count + 2, width])
    groups = ops.permute(groups, [0, 2, 3, 1, 4])

    def part(start, end):
        repeated = ops.expand(cut(ops, groups, 2, start, end), [-1, -1, count, -1, -1])
        return ops.flatten(repeated, 1, 2)

    q, k, v = part(0, count), part(count, count + 1), part(count + 1, count + 2)
    return turn(ops, q, width, cos, sin), turn(ops, k, width, cos, sin), v


def packed_backward(ops, width, q, k, v, cos, sin):
    def grouped(x):
        return ops.reshape(x, [ops.size(x, 0), GROUPS, QUERIES_PER_GROUP, ops.size(x, 2), width])

    def summed(x):
        first, *rest = (cut(ops, grouped(x), 2, i, i + 1) for i in range(QUERIES_PER_GROUP))
        return sum(rest, first)

    q, k = (turn_back(ops, grad, width, cos, sin) for grad in (q, k))
    groups = ops.cat([grouped(q), summed(k), summed(v)], 2)
    return ops.flatten(ops.permute(groups, [0, 3, 1, 2, 4]), 2, 4)


def cos_and_sin(ops, positions, frequencies):
    angles = ops.unsqueeze(positions, 1) * frequencies
    angles = ops.cat([angles, angles], -1)
    return ops.cos(angles), ops.sin(angles)


def from_positions(ops, width, x, positions, frequencies):
    return halves(ops, width, x, *cos_and_sin(ops, positions, frequencies))


def from_positions_backward(ops, width, grad, positions, frequencies):
    return halves_backward(ops, width, grad, *cos_and_sin(ops, positions, frequencies))


def full_tables(tokens, width, dtype):
    """Arbitrary values, so that no symmetry of real tables can hide a wrong index."""
    return [noise(tokens, width, dtype=dtype, seed=seed) for seed in (10, 11)]


def half_tables(tokens, width, dtype):
    return full_tables(tokens, width // 2, dtype)


def positions_and_frequencies(tokens, width, dtype):
    return [torch.arange(tokens) + 1000, 10000 ** (torch.arange(0, width, 2) / -width)]


FORMS = [
    Form("halves", halves, halves_backward, full_tables),
    Form("pairs", pairs, pairs_backward, half_tables, patterns=("dense", "strided")),
    Form("partial", partial, partial_backward, half_tables),
    Form("packed", packed, packed_backward, full_tables, heads=GROUPS * (QUERIES_PER_GROUP + 2)),
    Form("from_positions", from_positions, from_positions_backward, positions_and_frequencies),
]


def in_float32(direction, head_size, dtype):
    """A program that computes ``direction`` in float32, and rounds its results to ``dtype``."""

    def program(ops, *inputs):
        results = direction(ops, head_size, *(ops.cast(x, frit.DataType.Float) for x in inputs))
        return tuple(ops.cast(result, FRIT_DTYPES[dtype]) for result in as_list(results))

    return program


def forward_inputs(form, head_size, dtype, tokens=TOKENS):
    x = noise(BATCH, tokens, form.heads * head_size, dtype=dtype)
    return [x, *form.tables(tokens, head_size, dtype)]
