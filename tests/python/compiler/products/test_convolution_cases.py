"""Convolutions read their windows in place, and keep their results channels-last."""

import pytest
import torch
import torch.nn.functional as F
from fusions import define
from products import assert_exact, whole


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def planned(body, expected, *inputs):
    fd = define(body, *inputs, static=True)
    assert_exact(fd.execute(inputs)[0], expected)
    return fd.explain(inputs)


def schedulers(report):
    return [kernel.scheduler for kernel in report.kernels]


@pytest.fixture(params=[None, "like-znver5", "like-neoverse-n1"])
def any_cpu(request, monkeypatch):
    if request.param:
        monkeypatch.setenv("FRIT_CPU", request.param)


@pytest.mark.usefixtures("any_cpu")
@pytest.mark.parametrize("stride", [1, 2])
def test_bias_activation_and_residual_share_one_kernel_with_no_buffer(stride):
    x, weight, bias = (
        channels_last(whole(2, 32, 28, 28)),
        channels_last(whole(32, 32, 3, 3)),
        whole(32),
    )
    report = planned(
        lambda ops, x, w, b: ops.relu(ops.conv(x, w, b, stride, 1) + x[:, :, ::stride, ::stride]),
        (F.conv2d(x, weight, bias, stride, 1) + x[:, :, ::stride, ::stride]).relu(),
        x,
        weight,
        bias,
    )
    assert (schedulers(report), report.intermediate_bytes) == (["matmul"], 0)


def test_only_the_first_input_is_copied_to_channels_last():
    x, weight = whole(1, 16, 40, 40), channels_last(whole(16, 16, 3, 3).sign())

    def network(ops, x, w):
        y = ops.max_pool(ops.conv(x, w, padding=1), 2)
        return ops.conv(ops.conv(ops.relu(y), w[:, :, :1, :1]), w, padding=1)

    y = F.max_pool2d(F.conv2d(x, weight, padding=1), 2)
    expected = F.conv2d(F.conv2d(y.relu(), weight[:, :, :1, :1]), weight, padding=1)
    report = planned(network, expected, x, weight)
    assert schedulers(report) == ["transpose", "matmul", "window", "matmul", "matmul"]


@pytest.mark.usefixtures("any_cpu")
@pytest.mark.parametrize("width", [28, 29, 3])
def test_a_depthwise_convolution_takes_vectors_of_channels_with_its_neighbours(width):
    x, weight = channels_last(whole(2, 64, 50, width)), whole(3, 3, 64, 1).permute(2, 3, 0, 1)
    report = planned(
        lambda ops, x, w: ops.relu(ops.conv(-x, w, padding=1, groups=64)) + x,
        F.conv2d(-x, weight, padding=1, groups=64).relu() + x,
        x,
        weight,
    )
    (kernel,) = report.kernels
    assert kernel.scheduler == "window"
    assert {access.pattern for access in kernel.accesses} == {"dense"}


def test_a_costly_input_of_windows_is_computed_once():
    x = channels_last(whole(2, 32, 30, 30))
    fd = define(lambda ops, x: ops.max_pool(ops.exp(x), 3, 1, 1), x, static=True)
    torch.testing.assert_close(fd.execute([x])[0], F.max_pool2d(x.exp(), 3, 1, 1))
    report = fd.explain([x])
    assert (schedulers(report), report.intermediate_bytes) == (["pointwise", "window"], x.nbytes)


@pytest.mark.usefixtures("any_cpu")
@pytest.mark.parametrize("rows", [1, 16, 200])
def test_a_weight_that_lies_in_panels_is_not_packed_again(rows):
    x, panels = whole(rows, 700), whole(6, 700, 16)
    weight = panels.permute(1, 0, 2).flatten(1)
    report = planned(
        lambda ops, x, w: x @ ops.flatten(ops.permute(w, [1, 0, 2]), 1), x @ weight, x, panels
    )
    (kernel,) = report.kernels
    assert {loop.stage for loop in kernel.loops} == {0, 1}


def test_stacked_sums_and_differences_load_each_element_once():
    x = whole(4, 8192)

    def butterfly(stack, x):
        return stack([x[:1] - x[2:3], x[1:2] + x[2:3], x[2:3] - x[1:2], x[1:2] - x[3:]], 0)

    report = planned(lambda ops, x: butterfly(ops.cat, x), butterfly(torch.cat, x), x)
    (kernel,) = report.kernels
    assert [(loop.extent, loop.binding) for loop in kernel.loops][-1] == (4, "unroll")


@pytest.mark.parametrize("columns", [4, 8, 16])
def test_a_sum_down_one_vector_of_columns_keeps_the_pieces_of_a_cat_apart(columns):
    a, b = whole(50, 1), whole(50, columns - 1, seed=1)
    planned(lambda ops, a, b: ops.sum(ops.cat([a, b], 1), [0]), torch.cat([a, b], 1).sum(0), a, b)
