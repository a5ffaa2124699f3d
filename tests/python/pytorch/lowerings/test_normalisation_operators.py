import math

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_fused, noise, table
from backends import on_both

import frit

pytestmark = on_both

aten = torch.ops.aten


def labels(x):
    """One for each position but along axis 1. Class 1 is the one that some cases ignore."""
    return (x.detach()[:, 0].abs() * 10).long() % x.shape[1]


def batch_norms(x, weight, bias):
    mean, variance = torch.zeros_like(bias), torch.ones_like(bias)
    y = F.batch_norm(x, mean, variance, weight, bias, training=True, momentum=0.3)
    return y, mean, variance, F.batch_norm(x[:, :, 0, 0], None, None, training=True)


def likelihoods(x, weight, _):
    rows = x[:, :, 0, 0]
    return (
        F.cross_entropy(rows, labels(rows)),
        F.cross_entropy(x, labels(x), weight.detach().abs(), ignore_index=1),
        F.nll_loss(rows, labels(rows) * 0 - 100, reduction="sum"),
        F.nll_loss(x.contiguous(), labels(x), reduction="none"),
        F.nll_loss(rows[0], labels(rows)[0], weight.detach(), reduction="none"),
    )


# Each takes [n, 6, h, w] and two parameters of 6 elements.
CASES = {
    "softmax": lambda x, *_: (x.softmax(-1), x.log_softmax(1), aten._safe_softmax(x, 0)),
    "layer norm": lambda x, w, b: (
        F.layer_norm(x.movedim(1, -1), [6], w, b),
        F.layer_norm(x, x.shape[2:]),
        F.layer_norm(b, [6], w),
    ),
    "rms norm": lambda x, w, _: (F.rms_norm(x.movedim(1, -1), [6], w), F.rms_norm(x, x.shape[2:])),
    "group norm": lambda x, w, b: (F.group_norm(x, 2, w, b), F.group_norm(x[:, :, 0, 0], 2)),
    "instance norm": lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
    "batch norm": batch_norms,
    "batch norm in evaluation": lambda x, w, b: F.batch_norm(x, w.detach(), b.detach().abs(), w, b),
    "likelihoods": likelihoods,
    "squared errors": lambda x, *_: [
        F.mse_loss(x, x.flip(0), reduction=reduction) for reduction in ("mean", "sum", "none")
    ],
    "other losses": lambda x, w, _: (
        F.huber_loss(x, x.flip(0), delta=2.0),
        F.smooth_l1_loss(x, x.flip(1), reduction="none", beta=0.5),
        F.binary_cross_entropy((x / 4).sigmoid(), (x.flip(2) > 0).to(x.dtype), reduction="sum"),
        F.binary_cross_entropy_with_logits(x[:, :, 0, 0], x[:, :, 1, 1].sigmoid(), w.detach()),
    ),
}

LOOSELY = {"rtol": 2e-4, "atol": 2e-4}


def images(n, h, w, layout=torch.contiguous_format, dtype=torch.float32):
    def inputs():
        x = noise(n, 6, h, w, dtype=dtype).contiguous(memory_format=layout)
        return x, noise(6, dtype=dtype, seed=1), noise(6, dtype=dtype, seed=2)

    return inputs


def everything(*inputs):
    return [case(*inputs) for case in CASES.values()]


@table(CASES)
def test_values_and_gradients(case):
    assert_fused(case, images(3, 4, 5), gradients=True, **LOOSELY)


def test_values_and_gradients_with_dynamic_shapes():
    calls = images(3, 4, 5), images(5, 7, 9)
    assert assert_fused(everything, *calls, dynamic=True, gradients=True, **LOOSELY).graphs == 2


def test_values_strides_and_gradients_in_channels_last():
    assert_fused(everything, images(3, 4, 5, torch.channels_last), gradients=True, **LOOSELY)


def test_values_strides_and_gradients_in_a_layout_without_a_name():
    def inputs():
        x, weight, bias = images(3, 4, 5)()
        return x.mT, weight, bias

    assert_fused(everything, inputs, gradients=True, **LOOSELY)


def test_bfloat16():
    assert_fused(everything, images(3, 4, 5, dtype=torch.bfloat16), rtol=0.03, atol=0.06)


def test_a_wholly_masked_row():
    x = noise(3, 20)
    x[0], x[1, 5:] = -math.inf, -math.inf
    assert_fused(lambda x: (x.softmax(1), x.log_softmax(1), aten._safe_softmax(x, 1)), lambda: (x,))


def test_a_batch_norm_module_updates_its_buffers():
    ours, eager = torch.nn.BatchNorm2d(6), torch.nn.BatchNorm2d(6)
    compiled = torch.compile(ours, backend="frit")
    for seed in range(2):
        x = noise(3, 6, 4, 5, seed=seed)
        torch.testing.assert_close(compiled(x), eager(x))
    torch.testing.assert_close(ours.state_dict(), eager.state_dict())


def test_cross_entropy_stores_nothing_of_the_size_of_its_logits():
    logits, target = noise(64, 1000, dtype=torch.bfloat16), torch.arange(64)
    report = frit.explain(lambda x, t: F.cross_entropy(x.float(), t), logits, target)
    assert report.fallbacks == []
    assert report.intermediate_bytes < logits.nbytes / 50, str(report)


@pytest.mark.fails_a_kernel
def test_a_label_out_of_range_raises():
    with pytest.raises(frit.Error, match=r"\b7\b.*\b5\b"):
        torch.compile(F.cross_entropy, backend="frit")(noise(2, 5), torch.tensor([0, 7]))
