"""A normalisation keeps its rows near the core, so memory sees each large tensor once."""

import dataclasses
import functools

import fusions
import pytest
import torch
from backends import on_both_and_a_tiny_gpu, on_cpu
from programs import (
    assert_one_kernel,
    assert_passes_over,
    assert_vectorised,
    cut,
    noise,
    planned,
)

pytestmark = on_both_and_a_tiny_gpu

EPS = 1e-5
ROWS, WIDTH = 256, 384


def unit_and_rstd(ops, x, axes):
    centred = x - ops.mean(x, axes, keepdim=True)
    rstd = ops.rsqrt(ops.mean(centred * centred, axes, keepdim=True) + EPS)
    return centred * rstd, rstd


def norm_gradient(ops, grad, unit, rstd, axes):
    offset, slope = (ops.mean(terms, axes, keepdim=True) for terms in (grad, grad * unit))
    return (grad - offset - unit * slope) * rstd


# Each takes two matrices and a row.


def masked_softmax(ops, x, _, row):
    return ops.softmax(x * 0.125 + row, 1)


def log_softmax(ops, x, *_):
    return ops.log_softmax(x, 1)


def softmax_backward(ops, y, grad, _):
    return y * (grad - ops.sum(grad * y, [1], keepdim=True))


def log_softmax_backward(ops, y, grad, _):
    return grad - ops.exp(y) * ops.sum(grad, [1], keepdim=True)


def layer_norm(ops, x, _, row):
    return ops.layer_norm(x, [WIDTH], row, row, EPS)


def add_rms_norm(ops, x, residual, row):
    total = x + residual
    return ops.rms_norm(total, [WIDTH], row, EPS), total


def norm_rope(ops, x, _, row):
    """Three heads, each normalised and then rotated by half."""
    heads = ops.transpose(ops.reshape(x, [ROWS, 3, 128]), 0, 1)
    y = ops.rms_norm(heads, [128], cut(ops, row, 0, 0, 128), EPS)
    turned = ops.cat([-cut(ops, y, 2, 64), cut(ops, y, 2, 0, 64)], 2)
    return y * cut(ops, row, 0, 128, 256) + turned * cut(ops, row, 0, 256)


def matrices_and_row():
    return noise(ROWS, WIDTH), noise(ROWS, WIDTH, seed=1), noise(WIDTH, seed=2)


@pytest.mark.parametrize(
    ("program", "passes"),
    [
        (masked_softmax, 2),
        (log_softmax, 2),
        (softmax_backward, 3),
        (log_softmax_backward, 3),
        (layer_norm, 2),
        (add_rms_norm, 4),
        (norm_rope, 2),
    ],
)
def test_a_normalisation_of_rows_is_one_pass(program, passes):
    inputs = matrices_and_row()
    report = planned(program, *inputs)
    assert_one_kernel(report, "normalization")
    assert_passes_over(report, inputs[0], passes)
    assert_vectorised(report.kernels[0], "in0", "out0")


def layer_norm_backward(ops, x, grad, weight):
    unit, rstd = unit_and_rstd(ops, x, [1])
    grad_x = norm_gradient(ops, grad * weight, unit, rstd, [1])
    return grad_x, ops.sum(grad * unit, [0]), ops.sum(grad, [0])


def rms_norm_backward(ops, x, grad, weight):
    rstd = ops.rsqrt(ops.mean(x * x, [1], keepdim=True) + EPS)
    unit, scaled = x * rstd, grad * weight
    grad_x = (scaled - unit * ops.mean(scaled * unit, [1], keepdim=True)) * rstd
    return grad_x, ops.sum(grad * unit, [0])


@pytest.mark.parametrize("program", [layer_norm_backward, rms_norm_backward])
def test_a_gradient_reduces_rows_and_columns_in_one_pass(program, backend):
    x = noise(2048, 512)
    report = planned(program, x, noise(2048, 512, seed=1), noise(512, seed=2))
    assert report.kernels[0].scheduler == "normalization"
    assert len(report.kernels) <= 2, str(report)
    # Each of a GPU's many blocks leaves partial sums of the columns.
    assert_passes_over(report, x, backend.pick(cpu=3, cuda=3.125))


def cross_entropy(ops, logits, labels):
    return -ops.mean(ops.take_along_axis(ops.log_softmax(logits, 1), labels, 1), [0, 1])


def cross_entropy_backward(ops, logits, labels):
    return ops.softmax(logits, 1) - ops.where(ops.iota(WIDTH) == labels, 1, 0)


@pytest.mark.parametrize(("program", "passes"), [(cross_entropy, 1), (cross_entropy_backward, 2)])
def test_cross_entropy_reads_its_logits_once(program, passes):
    logits, labels = noise(ROWS, WIDTH), (noise(ROWS, 1, seed=1) * 1000).long() % WIDTH
    report = planned(program, logits, labels)
    assert len(report.kernels) <= 2, str(report)
    assert_passes_over(report, logits, passes)


# The axes of [N, groups, C / groups, H, W] that each norm measures.
IMAGE_NORMS = {"group": [2, 3, 4], "instance": [3, 4], "batch": [0, 3, 4]}
IMAGES = (8, 64, 14, 14)


def grouped(ops, x):
    return ops.reshape(x, [8, 2, 32, 14, 14])


def image_norm(axes, ops, x, _, weight):
    unit, _ = unit_and_rstd(ops, grouped(ops, x), axes)
    return ops.reshape(unit, IMAGES) * weight


def image_norm_backward(axes, ops, x, grad, weight):
    unit, rstd = unit_and_rstd(ops, grouped(ops, x), axes)
    grad_x = norm_gradient(ops, grouped(ops, grad * weight), unit, rstd, axes)
    return ops.reshape(grad_x, IMAGES), ops.sum(grad * ops.reshape(unit, IMAGES), [0, 2, 3])


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize("norm", IMAGE_NORMS)
@pytest.mark.parametrize("program", [image_norm, image_norm_backward])
def test_a_norm_of_images_stores_only_statistics(program, norm, layout, backend):
    x, grad = (noise(*IMAGES, seed=seed).contiguous(memory_format=layout) for seed in (0, 1))
    report = planned(functools.partial(program, IMAGE_NORMS[norm]), x, grad, noise(64, 1, 1))
    assert report.intermediate_bytes <= x.nbytes / 8, str(report)
    first = report.kernels[0]
    if backend.name == "tiny" and norm == "group":
        # Rows too long for shared memory are summed about their first element, loaded by itself.
        along_rows = [a for a in first.accesses if a.pattern not in ("scalar", "broadcast")]
        first = dataclasses.replace(first, accesses=along_rows)
    assert_vectorised(first, "in0")
    # Statistics that span the outermost axis may take stages of their own.
    if program is image_norm and norm != "batch":
        assert_one_kernel(report, "normalization")


RESHAPES = [
    ((19, 12, 7, 99), (19, 3, 2772)),
    ((1, 27454, 2), (1, 7844, 7)),
    ((22, 1, 22, 1), (-1,)),
]


def normalised(ops, x):
    return unit_and_rstd(ops, x, [x.ndim - 1])[0]


@pytest.mark.parametrize(("before", "after"), RESHAPES, ids=str)
def test_a_reshape_before_a_normalisation_is_free(before, after):
    report = planned(lambda ops, x: normalised(ops, ops.reshape(ops.sin(x), after)), noise(*before))
    assert_one_kernel(report, "normalization")


@pytest.mark.parametrize(("before", "after"), RESHAPES, ids=str)
def test_a_reshape_after_a_normalisation_is_free(before, after):
    report = planned(lambda ops, x: ops.sin(ops.reshape(normalised(ops, x), after)), noise(*before))
    # Rows of one element leave nothing to reduce.
    assert_one_kernel(report, "normalization" if before[-1] > 1 else "pointwise")


def test_a_normalisation_of_no_rows_between_reshapes_moves_nothing():
    def program(ops, x):
        return ops.reshape(normalised(ops, ops.reshape(x, [6, 0, 5])), [2, 3, 0, 5])

    assert planned(program, noise(2, 3, 0, 5)).bytes_moved == 0


def test_a_sum_that_is_broadcast_back_beside_a_reshape():
    def program(ops, x):
        totals = ops.expand(ops.sum(x, [1], keepdim=True), [10, 12])
        return ops.reshape(totals, [10, 3, 4]) + ops.reshape(x, [10, 3, 4])

    assert_one_kernel(planned(program, noise(10, 12)), "normalization")


@on_cpu
@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("members", [4, 10])
def test_vectors_run_across_the_short_groups_of_a_channels_last_norm(members, static):
    def group_norm(ops, x):
        x = ops.reshape(x, [x.size(0), x.size(1), 16, -1])
        centred = x - ops.mean(x, [1, 3], keepdim=True)
        return centred * ops.rsqrt(ops.mean(centred * centred, [1, 3], keepdim=True))

    x = noise(2, 700, 16 * members)
    fd = fusions.define(group_norm, x, static=static)
    fd.validate([x])
    assert [x.extent for x in fd.explain([x]).kernels[-1].loops if x.stage == 0][-1] == 16 * members


@on_cpu
@pytest.mark.parametrize("axis", [0, 2])
def test_values_of_groups_are_read_only_inside_their_piece_of_a_cat(axis):
    def joined(ops, x, table, ids):
        scales = [ops.index_select(table, ids[k * 40 : k * 40 + 20], 0) for k in range(2)]
        return ops.index_select(ops.cat([x * scale for scale in scales], axis), ids[:7], 0)

    # The ids between the two slices are out of range, and unused.
    ids = torch.tensor([3, 1] * 10 + [999] * 20 + [0, 2] * 10)
    inputs = [noise(20, 64, 16, 10), noise(4, 1, 16, 1), ids]
    fusions.define(joined, *inputs, static=True).validate(inputs)

    def whole(ops, x, table, ids):
        return ops.cat([x * ops.index_select(table, ids[k : k + 20], 0) for k in (0, 40)], axis)

    fusions.define(whole, *inputs, static=True).validate(inputs)
