"""Convolution and pooling run in Frit, with their gradients, and with eager's strides."""

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, assert_refused, floats, static_and_dynamic, table
from products import whole
from torch import nn

import frit


def inputs(*shapes, memory_format=torch.contiguous_format):
    def make():
        first, *rest = (whole(*shape, seed=seed) for seed, shape in enumerate(shapes))
        return [
            first.contiguous(
                memory_format=memory_format if first.ndim == 4 else torch.contiguous_format
            ),
            *rest,
        ]

    return make


in_both_layouts = pytest.mark.parametrize(
    "layout", [torch.contiguous_format, torch.channels_last], ids=str
)

CONVOLUTIONS = {
    "padded": (lambda x, w, b: F.conv2d(x, w, b, padding=1), (2, 16, 9, 9), (24, 16, 3, 3), (24,)),
    "a stem": (lambda x, w: F.conv2d(x, w, None, 2, 3), (2, 3, 20, 21), (16, 3, 7, 7)),
    "a shortcut": (lambda x, w: F.conv2d(x, w, stride=2), (2, 16, 8, 8), (32, 16, 1, 1)),
    "groups": (lambda x, w: F.conv2d(x, w, None, 2, 1, 2, 2), (2, 16, 10, 9), (6, 8, 3, 2)),
    "depthwise": (lambda x, w: F.conv2d(x, w, None, 2, 1, 1, 8), (2, 8, 10, 9), (16, 1, 3, 3)),
    "one axis": (lambda x, w: F.conv1d(x, w, stride=3, padding=2), (2, 10, 31), (4, 10, 5)),
    "three axes": (lambda x, w: F.conv3d(x, w, padding=1), (1, 8, 4, 5, 6), (4, 8, 3, 3, 2)),
    "transposed": (
        lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1),
        (2, 8, 5, 6),
        (8, 9, 3, 3),
        (9,),
    ),
    "transposed, with room for more windows": (
        lambda x, w: F.conv_transpose1d(x, w, output_padding=2, dilation=3),
        (2, 4, 7),
        (4, 9, 2),
    ),
}


@static_and_dynamic
@in_both_layouts
@table(CONVOLUTIONS)
def test_convolutions(case, layout, dynamic):
    function, *shapes = case
    assert_fused(
        function,
        inputs(*shapes, memory_format=layout),
        dynamic=dynamic,
        gradients=True,
        rtol=1e-4,
        atol=1e-3,
    )


POOLS = {
    "max, tiles": lambda x: F.max_pool2d(x, 2),
    "max, overlapping": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
    "max, at every position": lambda x: F.max_pool2d(x, 5, 1, 2),
    "max, dilated": lambda x: F.max_pool2d(x, 2, 3, 1, 2),
    "max, one axis": lambda x: F.max_pool1d(x[0], 3, 2),
    "max, three axes": lambda x: F.max_pool3d(x[None], 2),
    "mean": lambda x: F.avg_pool2d(x, 3, 2, 1),
    "mean without padding": lambda x: F.avg_pool2d(x, 3, 2, 1, True, False),
    "mean by a divisor": lambda x: F.avg_pool3d(x, 2, 3, divisor_override=5),
    "adaptive max": lambda x: F.adaptive_max_pool2d(x, (5, 4), return_indices=True),
}


@static_and_dynamic
@in_both_layouts
@table(POOLS)
def test_pooling(case, layout, dynamic):
    assert_fused(case, inputs((2, 8, 12, 9), memory_format=layout), dynamic=dynamic, gradients=True)


def test_pytorch_takes_the_gradient_of_an_adaptive_mean_only_if_its_windows_are_uneven():
    make = inputs((2, 8, 12, 9))
    assert_fused(lambda x: F.adaptive_avg_pool2d(x, (4, 3)), make, gradients=True)
    work = assert_agrees(lambda x: F.adaptive_avg_pool2d(x, 5), make, gradients=True)
    assert work.left_to_pytorch == ["_adaptive_avg_pool2d_backward"]


def test_a_network_saves_its_activations_channels_last():
    def network(x, w):
        return F.conv2d(F.conv2d(x, w, padding=1).relu(), w, padding=1).sum((2, 3))

    make, saved = inputs((2, 16, 12, 12), (16, 16, 3, 3)), []
    assert_fused(network, make, gradients=True, rtol=1e-3, atol=0.1)
    x, w = make()
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        torch.compile(network, backend="frit")(x, w.requires_grad_())
    activations = [t for t in saved if t.shape == x.shape and t.data_ptr() != x.data_ptr()]
    assert [t.stride(1) for t in activations] == [1]


@pytest.mark.parametrize(
    "shapes", [[(1, 3, 8, 8), (4, 2, 3, 3)], [(1, 2, 2, 8), (4, 2, 3, 3)]], ids=str
)
def test_sizes_that_do_not_fit_are_an_error(shapes):
    compiled = torch.compile(F.conv2d, backend="frit")
    assert_refused(F.conv2d, inputs(*shapes), compiled)


def test_cudnn_keeps_the_convolutions_of_a_gpu():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.MaxPool2d(2))
    with torch.no_grad():
        report = frit.explain(model, whole(1, 3, 16, 16), target="cuda:sm_90")
    assert [fallback.reason for fallback in report.fallbacks] == [
        "cuDNN's convolution is tuned for each GPU"
    ]


def test_a_window_over_an_extent_of_two_has_a_gradient():
    assert_fused(lambda x: F.avg_pool2d(x, 2, 1), floats((2, 24, 11, 2)), gradients=True)
    calls = floats((2, 8, 2, 6)), floats((3, 8, 5, 2))
    assert_fused(lambda x: F.avg_pool2d(x, 2, 2, 1), *calls, gradients=True, dynamic=True)


@static_and_dynamic
def test_a_transposed_convolution_may_crop_all_of_an_axis(dynamic):
    def crop(x, weight):
        return F.conv_transpose2d(x, weight, stride=2, padding=2, output_padding=1)

    assert_agrees(crop, floats((2, 4, 1, 7), (4, 6, 3, 3)), dynamic=dynamic)
