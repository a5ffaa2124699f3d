"""Slices, pads and cats are index arithmetic: one kernel, no intermediate and full vectors."""

import re

import pytest
import torch
from backends import on_both
from programs import accesses, assert_vectorised, cut, divisors, fuse, noise

pytestmark = on_both


def rotate(ops, x):
    return ops.cat([cut(ops, x, 1, 50), cut(ops, x, 1, 0, 50)], 1)


def sliced(ops, x):
    return ops.cos(cut(ops, ops.sin(x), 1, 1, 99))


def padded(ops, x):
    return ops.cos(ops.pad(ops.sin(x), [1, 2]))


def cropped_by_a_negative_pad(ops, x):
    return ops.cos(ops.pad(ops.sin(x), [-1, -2]))


def cropped_and_padded(ops, x):
    return ops.cos(ops.pad(ops.sin(x), [-3, 2]))


def slice_of_a_slice(ops, x):
    return ops.cos(cut(ops, ops.sin(cut(ops, ops.sin(x), 1, 1, 99)), 1, 1, 97))


def sibling_slices(ops, x):
    y = ops.sin(x)
    return cut(ops, y, 1, 1, 99), cut(ops, y, 1, 2, 60)


def slice_and_its_producer(ops, x):
    y = ops.sin(x)
    return y, ops.cos(cut(ops, y, 1, 1, 99))


def rotated(ops, x):
    return rotate(ops, ops.sin(x))


def rotated_with_a_residual(ops, x):
    y = ops.sin(x)
    return rotate(ops, y) + y


def rotated_twice(ops, x):
    return rotate(ops, ops.sin(rotate(ops, ops.sin(x))))


def cat_with_an_empty_piece(ops, x):
    y = ops.sin(x)
    return ops.cat([cut(ops, y, 1, 50), cut(ops, y, 1, 7, 7), cut(ops, y, 1, 0, 50)], 1)


# Each with the widths that its offsets and the length of its rows leave a GPU.
RESIZES = {
    sliced: {"in0": 1, "out0": 2},
    padded: 1,
    cropped_by_a_negative_pad: 1,
    cropped_and_padded: 1,
    slice_of_a_slice: {"in0": 2},
    sibling_slices: {"in0": 1, "out0": 2, "out1": 2},
    slice_and_its_producer: {"in0": 1, "out1": 2},
    rotated: {"in0": 2},
    rotated_with_a_residual: 2,
    rotated_twice: {},
    cat_with_an_empty_piece: {"in0": 2},
}


@pytest.mark.parametrize("program", RESIZES)
def test_resized_rows_move_in_full_vectors(program):
    kernel = fuse("resize", program, noise(19, 100), shapes=[[-1, 100]])
    assert_vectorised(kernel, on_gpu=RESIZES[program])
    assert not divisors(kernel)


def test_a_cat_of_two_inputs_moves_both_in_full_vectors():
    def program(ops, x, y):
        return ops.cos(ops.cat([ops.sin(x), ops.sin(y)], 1))

    kernel = fuse("resize", program, noise(19, 100), noise(19, 100, seed=1), shapes=[[-1, 100]] * 2)
    assert_vectorised(kernel, "in0", "in1", "out0")


def reshaped_then_sliced(ops, x):
    return cut(ops, ops.sin(ops.reshape(x, [16, 5, 20])), 2, 1, 19)


def sliced_then_flattened(ops, x):
    return ops.flatten(cut(ops, ops.sin(x), 1, 1, 50))


@pytest.mark.parametrize("program", [reshaped_then_sliced, sliced_then_flattened])
def test_a_reshape_beside_a_slice_cancels(program):
    kernel = fuse("resize", program, noise(16, 100))
    assert_vectorised(
        kernel, on_gpu={"in0": 1, "out0": 2 if program is reshaped_then_sliced else 1}
    )
    assert not divisors(kernel)


def test_a_slice_of_a_broadcast_axis():
    def program(ops, x, y):
        return cut(ops, ops.sin(ops.expand(x, [16, 100])), 0, 2, 9) + y

    assert_vectorised(fuse("resize", program, noise(1, 100), noise(7, 100)))


def test_a_slice_down_to_size_one_then_broadcasts():
    def program(ops, x, y):
        return cut(ops, ops.sin(x), 1, 3, 4) + y

    kernel = fuse("resize", program, noise(16, 100), noise(16, 100, seed=1))
    assert_vectorised(kernel, "in1", "out0")
    assert [access.vector_width for access in accesses(kernel, "in0")] == [1]


def transposed_then_sliced(ops, x):
    return cut(ops, ops.sin(ops.transpose(x, 0, 1)), 1, 1, 15)


def sliced_then_transposed(ops, x):
    return ops.transpose(cut(ops, ops.sin(x), 1, 1, 99), 0, 1)


@pytest.mark.parametrize("program", [transposed_then_sliced, sliced_then_transposed])
def test_a_slice_next_to_a_transpose_follows_the_input(program):
    on_gpu = {"in0": 1, "out0": 2} if program is sliced_then_transposed else {}
    assert_vectorised(fuse("resize", program, noise(16, 100)), on_gpu=on_gpu)


def gathered_then_sliced(ops, x, rows):
    return cut(ops, ops.sin(ops.index_select(x, rows, 0)), 1, 1, 99)


def sliced_then_gathered(ops, x, rows):
    return ops.index_select(cut(ops, ops.sin(x), 1, 1, 99), rows, 0)


@pytest.mark.parametrize("program", [gathered_then_sliced, sliced_then_gathered])
def test_a_slice_next_to_a_gather_of_rows_moves_full_vectors(program):
    kernel = fuse("resize", program, noise(16, 100), torch.tensor([3, 15, 3, 0, 8]))
    assert_vectorised(kernel, "in0", "out0", on_gpu={"in0": 1, "out0": 2})


def test_a_repeat_computes_each_value_once():
    def program(ops, x):
        rows = ops.pad(ops.sin(x), [1, 1])
        return ops.reshape(ops.expand(rows, [2, 8, 128]), [16, 128])

    kernel = fuse("resize", program, noise(8, 126))
    assert_vectorised(kernel, on_gpu={"in0": 1})
    (load,) = accesses(kernel, "in0")
    used = set(re.findall(r"\w+", load.index))
    (repeat,) = [loop for loop in kernel.loops if loop.extent == 2]
    inside = kernel.loops[kernel.loops.index(repeat) :]
    assert repeat.variable not in used
    assert repeat.binding == "unroll" or not any(loop.variable in used for loop in inside)
