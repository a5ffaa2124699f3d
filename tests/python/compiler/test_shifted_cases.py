"""RoPE's relatives get its vectors, since no pass knows RoPE: rolls, stencils and windows."""

import math

import pytest
import torch
from backends import on_both
from programs import LEAST_WIDTH, assert_vectorised, cut, divisors, fuse, noise
from rope_forms import FORMS, forward_inputs, in_float32

pytestmark = on_both


def roll(ops, x, axis, shift):
    return ops.cat([cut(ops, x, axis, -shift), cut(ops, x, axis, 0, -shift)], axis)


def rolled_on_both_axes(ops, x):
    return x + roll(ops, roll(ops, x, 0, 3), 1, 37)


def shifted_by_a_row(ops, x):
    return x - ops.pad(x, [0, 0, 1, -1])


def shifted_by_a_column(ops, x):
    return x - ops.pad(x, [1, -1])


def three_point_stencil(ops, x):
    return cut(ops, x, 1, 0, -2) - 2 * cut(ops, x, 1, 1, -1) + cut(ops, x, 1, 2)


def five_point_stencil(ops, x):
    widths = [[1, -1], [-1, 1], [0, 0, 1, -1], [0, 0, -1, 1]]
    return sum((ops.pad(x, shift) for shift in widths), -4 * x)


def windows(ops, image):
    grid = ops.reshape(image, [2, 7, 3, 7, ops.size(image, 2)])
    return ops.reshape(ops.transpose(grid, 1, 2), [2 * 3, 7 * 7, -1])


def shifted_windows(ops, image):
    return windows(ops, roll(ops, roll(ops, image, 0, -3), 1, -3))


@pytest.mark.parametrize("shapes", [None, [[-1, -1]]], ids=["static", "dynamic"])
@pytest.mark.parametrize(
    "program",
    [
        rolled_on_both_axes,
        shifted_by_a_row,
        shifted_by_a_column,
        three_point_stencil,
        five_point_stencil,
    ],
)
def test_neighbours_move_in_full_vectors(program, shapes, backend):
    kernel = fuse("resize", program, noise(70, 301), shapes=shapes)
    if backend.is_cuda:
        # No row but the first is aligned, so a GPU walks them as one, and aligns only its stores.
        assert_vectorised(kernel, "out0")
    else:
        assert_vectorised(kernel, "in0", "out0")
        assert not divisors(kernel)


@pytest.mark.parametrize(
    ("program", "scheduler"), [(windows, "pointwise"), (shifted_windows, "resize")]
)
def test_a_window_partition_moves_full_vectors(program, scheduler):
    kernel = fuse(scheduler, program, noise(14, 21, 96))
    assert_vectorised(kernel, "in0", "out0")
    assert not divisors(kernel)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("head_size", [42, 72, 100, 130])
def test_a_head_of_no_whole_number_of_vectors_is_vectorised(head_size, dtype):
    halves = FORMS[0]
    inputs = forward_inputs(halves, head_size, dtype)
    kernel = fuse("resize", in_float32(halves.forward, head_size, dtype), *inputs)
    assert_vectorised(kernel, dtype=dtype, on_gpu=math.gcd(head_size // 2, LEAST_WIDTH[dtype]))
    assert not divisors(kernel)
