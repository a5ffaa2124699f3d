"""What unfolding, convolution and pooling compute, and what they refuse."""

import math

import pytest
import torch
import torch.nn.functional as F
from backends import on_both, on_cpu
from fusions import define, interpret, run
from products import DTYPES, assert_exact, whole
from rebuilding import assert_rebuilds

import frit

pytestmark = on_both

static_or_not = pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def by_pytorch(name, x, *args, **options):
    return getattr(F, f"{name}{x.ndim - 2}d")(x, *args, **options)


@pytest.mark.parametrize(("axis", "size", "step"), [(0, 2, 1), (1, 3, 2), (-1, 9, 4), (1, 0, 2)])
def test_unfold_is_pytorchs(axis, size, step):
    x = whole(5, 11, 9)
    assert_exact(
        run(lambda ops, x: ops.unfold(x, axis, size, step) + 0, x), x.unfold(axis, size, step)
    )


def test_unfold_may_dilate():
    windows = run(lambda ops, x: ops.unfold(x, 0, 2, 2, dilation=3) + 0, torch.arange(8))
    assert windows.tolist() == [[0, 3], [2, 5], [4, 7]]


@on_cpu
def test_windows_of_an_input_are_a_view():
    x = whole(20_000)
    fd = define(lambda ops, x: ops.unfold(x, 0, 400, 160), x)
    assert not fd.explain([x]).kernels
    assert_exact(fd.execute([x])[0], x.unfold(0, 400, 160))


CONVOLUTIONS = {
    "one axis": ((2, 5, 30), (7, 5, 4), {"stride": 2, "padding": 3}),
    "3 x 3": ((2, 16, 9, 11), (24, 16, 3, 3), {"padding": 1}),
    "few channels": ((1, 3, 20, 21), (16, 3, 7, 7), {"stride": 2, "padding": 3}),
    "1 x 1": ((3, 20, 6, 7), (9, 20, 1, 1), {"stride": (2, 1)}),
    "1 x 5": ((1, 16, 8, 9), (16, 16, 1, 5), {"padding": (0, 2)}),
    "dilated": ((1, 16, 12, 12), (10, 16, 3, 2), {"dilation": (3, 2), "padding": 4}),
    "groups": ((2, 24, 7, 8), (24, 8, 3, 3), {"groups": 3, "padding": 1}),
    "depthwise": ((2, 20, 9, 13), (20, 1, 3, 3), {"groups": 20, "padding": 1}),
    "depthwise, doubled": ((1, 4, 9, 9), (8, 1, 5, 5), {"groups": 4, "stride": 2}),
    "depthwise, long": ((1, 16, 50), (16, 1, 17), {"groups": 16, "padding": 8}),
    "three axes": ((1, 4, 5, 6, 7), (6, 4, 3, 2, 3), {"padding": 1, "stride": (1, 2, 1)}),
    "the same size": ((1, 4, 8, 9), (5, 4, 3, 3), {"padding": "same", "dilation": (1, 2)}),
    "no padding": ((1, 4, 8), (5, 4, 8), {"padding": "valid"}),
}


@static_or_not
@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_conv_is_pytorchs(name, arrange, static):
    image, filters, options = CONVOLUTIONS[name]
    inputs = [arrange(whole(*image)), whole(*filters, seed=1), whole(filters[0], seed=2)]
    ours = run(lambda ops, *values: ops.conv(*values, **options), *inputs, static=static)
    assert_exact(ours, by_pytorch("conv", *inputs, **options))


TRANSPOSED = {
    "doubling": ((1, 16, 5, 6), (16, 8, 4, 4), {"stride": 2, "padding": 1}),
    "uneven phases": ((2, 4, 5, 6), (4, 3, 3, 3), {"stride": 2, "padding": 1, "output_padding": 1}),
    "phases with no tap": ((1, 4, 9), (4, 3, 2), {"stride": 5, "output_padding": 3}),
    "dilated": ((1, 4, 6, 5), (4, 3, 3, 2), {"stride": (4, 3), "dilation": 2, "padding": (5, 0)}),
    "no stride": ((1, 6, 7, 7), (6, 2, 3, 3), {"groups": 2, "padding": 3}),
    "depthwise": ((1, 8, 4, 5, 3), (8, 1, 3, 2, 1), {"groups": 8, "stride": 2}),
}


@static_or_not
@pytest.mark.parametrize("name", TRANSPOSED)
def test_conv_transpose_is_pytorchs(name, static):
    image, filters, options = TRANSPOSED[name]
    bias = whole(filters[1] * options.get("groups", 1), seed=2)
    inputs = [whole(*image), whole(*filters, seed=1), bias]
    ours = run(lambda ops, *values: ops.conv_transpose(*values, **options), *inputs, static=static)
    assert_exact(ours, by_pytorch("conv_transpose", *inputs, **options))


def test_a_transposed_convolution_spreads_a_nan_no_further_than_its_taps():
    x, weight = whole(1, 2, 6), whole(2, 3, 3, seed=1)
    x[0, 0, 2] = math.nan
    ours = run(lambda ops, x, w: ops.conv_transpose(x, w, stride=2), x, weight)
    assert ours[0, 0].isnan().nonzero().flatten().tolist() == [4, 5, 6]


def test_padding_that_the_program_adds_meets_an_infinite_weight():
    x, weight = channels_last(whole(1, 16, 12, 12)), whole(16, 16, 3, 3)
    weight[0, 0, 0, 1] = math.inf
    ours = run(lambda ops, x, w: ops.conv(ops.pad(x, [0, 0, 1, 1]), w), x, weight, static=True)
    assert ours[0, 0, 0].isnan().all()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("groups", [1, 16])
def test_halves_are_rounded_once(dtype, groups):
    inputs = [whole(16, 9, 9) * 9, whole(16, 16 // groups, 3, 3, seed=1), whole(16) / 4]
    ours = run(
        lambda ops, *values: ops.conv(*values, groups=groups), *(x.to(dtype) for x in inputs)
    )
    assert_exact(ours, F.conv2d(*inputs, groups=groups).to(dtype))


def test_one_definition_serves_images_of_any_size():
    weight = whole(16, 16, 3, 3)
    fd = define(
        lambda ops, x, w: ops.max_pool(ops.conv(x, w, None, 2, 1), 2), whole(2, 16, 9, 9), weight
    )
    for size in (9, 40, 41, 4):
        x = whole(2, 16, size, size + 3)
        assert_exact(fd.execute([x, weight])[0], F.max_pool2d(F.conv2d(x, weight, None, 2, 1), 2))


POOLS = {
    "tiles": ((2, 3, 8, 9), {"kernel_size": 2}),
    "overlapping": ((1, 20, 11, 17), {"kernel_size": 3, "stride": 2, "padding": 1}),
    "hanging over": (
        (1, 4, 10, 6),
        {"kernel_size": (3, 2), "stride": 2, "padding": 1, "ceil_mode": True},
    ),
    "one axis": ((2, 9, 40), {"kernel_size": 17, "stride": 1, "padding": 8}),
    "three axes": ((1, 2, 5, 6, 7), {"kernel_size": 3, "stride": (1, 2, 3), "ceil_mode": True}),
}


@pytest.mark.parametrize("arrange", [torch.clone, channels_last])
@pytest.mark.parametrize("name", POOLS)
def test_max_pool_picks_the_first_maximum_or_the_last_nan(name, arrange):
    shape, options = POOLS[name]
    x = whole(*shape)
    x[:, 0], x[:, 1] = -math.inf, x[:, 1].masked_fill(x[:, 1] == 3, math.nan)
    fd = define(lambda ops, x: ops.max_pool(x, **options, return_indices=True), x)
    expected = by_pytorch("max_pool", x, **options, return_indices=True)
    assert_exact(tuple(fd.execute([arrange(x)])), expected)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.bfloat16], ids=str)
def test_max_pool_keeps_its_dtype(dtype):
    x = whole(2, 3, 9, 9).to(dtype)
    options = {"kernel_size": 3, "stride": 1, "padding": 1, "dilation": 2}
    ours = run(lambda ops, x: ops.max_pool(x, **options), x)
    assert_exact(ours, F.max_pool2d(x.double(), **options).to(dtype))


@pytest.mark.parametrize("counts_padding", [False, True])
@pytest.mark.parametrize("name", POOLS)
def test_avg_pool_is_pytorchs(name, counts_padding):
    shape, options = POOLS[name]
    x, options = whole(*shape), {**options, "count_include_pad": counts_padding}
    ours = run(lambda ops, x: ops.avg_pool(x, **options), x)
    torch.testing.assert_close(ours, by_pytorch("avg_pool", x, **options))


def test_avg_pool_takes_a_divisor():
    x = whole(3, 8, 8)
    ours = run(lambda ops, x: ops.avg_pool(x, (3, 3), divisor_override=4), x)
    assert_exact(ours, F.avg_pool2d(x, 3, divisor_override=4))


@static_or_not
@pytest.mark.parametrize("size", [(1, 1), (4, 3), (5, 7), (13, 20)], ids=str)
def test_adaptive_pooling_is_pytorchs(size, static):
    x = whole(2, 3, 12, 9)

    def pool(ops, x):
        return ops.adaptive_avg_pool(x, size), *ops.adaptive_max_pool(x, size, return_indices=True)

    expected = [
        F.adaptive_avg_pool2d(x, size),
        *F.adaptive_max_pool2d(x, size, return_indices=True),
    ]
    torch.testing.assert_close(define(pool, x, static=static).execute([x]), expected)


@on_cpu
def test_a_definition_with_windows_is_interpreted_and_rebuilt():
    inputs = [whole(1, 4, 9, 9), whole(6, 4, 3, 3)]
    fd = define(lambda ops, x, w: ops.avg_pool(ops.conv(x, w, padding="same"), (2, 2)), *inputs)
    assert_rebuilds(fd, inputs)
    assert_exact(interpret(fd, inputs)[0], F.avg_pool2d(F.conv2d(*inputs, padding=1), 2))


MISTAKES = {
    "channels": (
        lambda ops, x, w: ops.conv(x, w, groups=3),
        r"\[2, 4, 8, 8\] has 4 channels, but with groups=3 the weight \[6, 4, 3, 3\] takes 12",
    ),
    "transposed channels": (
        lambda ops, x, w: ops.conv_transpose(x, w),
        "has 4 channels, .* takes 6",
    ),
    "groups": (
        lambda ops, x, w: ops.conv(x, w, groups=4),
        r"4 groups do not divide the first axis of the weight \[6, 4, 3, 3\]",
    ),
    "no group": (lambda ops, x, w: ops.conv(x, w, groups=0), r"groups \[0\] must be from 1"),
    "a large window": (
        lambda ops, x, w: ops.conv(x, w, dilation=4),
        r"windows of \[3, 3\] do not fit the input \[2, 4, 8, 8\]: .* would be \[0, 0\]",
    ),
    "strides": (lambda ops, x, w: ops.conv(x, w, stride=(1, 1, 1)), r"\[1, 1, 1\] needs one entry"),
    "negative padding": (lambda ops, x, w: ops.conv(x, w, padding=-1), r"\[-1\] must be from 0"),
    "a word": (lambda ops, x, w: ops.conv(x, w, padding="full"), "padding is 'full'"),
    "same": (lambda ops, x, w: ops.conv(x, w, None, 2, "same"), r"a stride of 1, not \[2, 2\]"),
    "ranks": (lambda ops, x, w: ops.conv(x[0, 0], w), "at least three axes"),
    "bias": (lambda ops, x, w: ops.conv(x, w, x[0, 0, 0]), r"\[8\].*\[6\]"),
    "dtypes": (lambda ops, x, w: ops.conv(x, ops.cast(w, frit.DataType.Half)), "weight is float16"),
    "integers": (lambda ops, x, w: ops.conv(x > 0, w > 0), "bool, but must be floating"),
    "output padding": (
        lambda ops, x, w: ops.conv_transpose(x, w[:4], stride=2, output_padding=2),
        r"output padding \[2, 2\] must be at least 0, and below the stride \[2, 2\]",
    ),
    "a large pool": (lambda ops, x, w: ops.max_pool(x, 9), r"windows of \[9, 9\] do not fit"),
    "a pool's padding": (lambda ops, x, w: ops.avg_pool(x, 3, padding=2), "more than half"),
    "a pool's axes": (lambda ops, x, w: ops.max_pool(x, [1] * 5), "cannot pool 5 of the axes"),
    "a divisor": (lambda ops, x, w: ops.avg_pool(x, 2, divisor_override=0), "must not be 0"),
    "nothing to pool": (
        lambda ops, x, w: ops.adaptive_avg_pool(x[:, :, :0], [2, 2]),
        r"cannot pool the last axes of \[2, 4, 0, 8\] to \[2, 2\]",
    ),
    "unfold": (lambda ops, x, w: ops.unfold(x, 1, 5, 1), r"size 5, .* axis 1 of \[2, 4, 8, 8\]"),
}


@on_cpu
@static_or_not
@pytest.mark.parametrize("name", MISTAKES)
def test_an_error_shows_what_does_not_fit(name, static):
    body, message = MISTAKES[name]
    with pytest.raises(frit.Error, match=message):
        run(body, whole(2, 4, 8, 8), whole(6, 4, 3, 3), static=static)
