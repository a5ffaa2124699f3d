"""With `freezing`, batch norms are folded, weights packed, and 3 x 3 filters transformed."""

import math

import pytest
import torch
from agreement import noise, table, watching
from torch import nn

from frit.pytorch import backend, compiler
from frit.pytorch.lowerings.windows import winograd


@pytest.fixture(autouse=True)
def operators(monkeypatch):
    """Those that Frit's regions have."""
    found, define = [], compiler.define
    monkeypatch.setattr(
        compiler, "define", lambda x: found.extend(n.target for n in x.body) or define(x)
    )
    torch.manual_seed(0)
    with torch.no_grad():
        yield found


def frozen(model, **options):
    return torch.compile(model, backend=backend, options={"freezing": True}, **options)


def with_norm(convolution, **options):
    kind = getattr(nn, f"BatchNorm{len(convolution.kernel_size)}d")
    norm = kind(convolution.out_channels, **options)
    for seed, x in enumerate([*norm.parameters(), norm.running_mean, norm.running_var]):
        x.data.copy_(noise(*x.shape, seed=seed).abs() + 0.5)
    return nn.Sequential(convolution, norm, nn.ReLU()).eval()


def assert_same(compiled, model, x):
    ours, eager = compiled(x), model(x)
    torch.testing.assert_close(ours, eager, rtol=1e-4, atol=1e-4)
    assert ours.stride() == eager.stride()


LAYERS = {
    "panels": lambda: with_norm(nn.Conv2d(16, 32, 3, 2, 1, bias=False)),
    "a ragged panel": lambda: with_norm(nn.Conv2d(16, 21, 3), affine=False),
    "few filters": lambda: with_norm(nn.Conv2d(16, 3, 3, padding=1)),
    "groups": lambda: with_norm(nn.Conv2d(16, 32, 3, groups=2)),
    "narrow groups": lambda: with_norm(nn.Conv2d(16, 16, 3, padding=1, groups=2)),
    "depthwise": lambda: with_norm(nn.Conv2d(16, 16, 5, padding=2, groups=16)),
    "transposed": lambda: with_norm(nn.ConvTranspose2d(16, 32, 4, 2, 1)),
    "transposed, uneven": lambda: with_norm(nn.ConvTranspose2d(16, 24, 3, 2, 1, 1)),
    "transposed, depthwise": lambda: with_norm(nn.ConvTranspose2d(16, 16, 4, 2, groups=16))[::2],
    "transposed, groups": lambda: with_norm(nn.ConvTranspose2d(16, 32, (4, 3), (2, 3), groups=2))[
        ::2
    ],
    "transposed, no stride": lambda: with_norm(nn.ConvTranspose2d(16, 16, 3)),
    "Winograd's": lambda: with_norm(nn.Conv2d(16, 512, 3, padding=(0, 2))),
}


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@table(LAYERS)
def test_a_batch_norm_is_folded_into_its_convolution(case, dynamic, operators):
    model = case()
    compiled = frozen(model, dynamic=dynamic)
    with watching() as work:
        for shape in ((2, 16, 11, 12), (3, 16, 14, 9)):
            assert_same(compiled, model, noise(*shape))
    assert work.left_to_pytorch == []
    assert not any("batch_norm" in str(x) for x in operators)


def test_a_convolution_that_is_also_read_keeps_its_values():
    layers = with_norm(nn.Conv1d(4, 16, 3))

    def both(x):
        y = layers[0](x)
        return layers[1](y) + y

    assert_same(frozen(both), both, noise(2, 4, 9))


def test_statistics_that_training_updates_give_the_new_answer():
    model, x = with_norm(nn.Conv2d(4, 16, 3)), noise(2, 4, 9, 9)
    compiled = frozen(model)
    assert_same(compiled, model, x)
    model.train()(x)
    assert_same(compiled, model.eval(), x)


def test_statistics_that_the_model_folds_itself_give_the_new_answer():
    model, x = with_norm(nn.Conv2d(4, 160, 3)), noise(2, 4, 9, 9)

    def folded(x):
        return torch.conv2d(x, model[0].weight * model[1].running_var.rsqrt().view(-1, 1, 1, 1))

    compiled = frozen(folded)
    assert_same(compiled, folded, x)
    model.train()(x)
    assert_same(compiled, folded, x)
    model[1].running_var.data[3] = 7
    assert_same(compiled, folded, x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_packed_weight_serves_any_number_of_rows_until_it_changes(dtype):
    model = nn.Sequential(nn.Linear(40, 96), nn.GELU(), nn.Linear(96, 21)).to(dtype)
    compiled = frozen(model, dynamic=True)
    for rows in (50, 2, 300):
        assert_same(compiled, model, noise(rows, 40, dtype=dtype))
        model[0].weight.mul_(-1.5)


@pytest.mark.parametrize(("channels", "size"), [(32, 30), (64, 13), (512, 8)])
@pytest.mark.parametrize("is_positive", [False, True], ids=["signed", "after a ReLU"])
def test_winograds_error_is_within_twice_the_direct_one(channels, size, is_positive, operators):
    model, x = nn.Conv2d(channels, channels, 3, padding=1), noise(2, channels, size, size)
    x = x.relu() if is_positive else x
    results = [f(x) for f in (frozen(model), torch.compile(model, backend=backend))]
    exact = model.double()(x.double())
    assert operators.count(winograd.convolution) == 1
    ours, direct = (result - exact for result in results)
    assert ours.norm() <= 2 * direct.norm()
    assert ours.abs().max() <= 2 * direct.abs().max()


@pytest.mark.parametrize("special", [math.nan, math.inf, -math.inf])
def test_winograd_keeps_a_special_value_inside_its_windows(special, operators):
    model, x = nn.Conv2d(32, 32, 3, padding=1), noise(1, 32, 15, 16)
    for row, column in ((0, 0), (3, 6), (8, 9), (11, 3), (14, 15)):
        x[0, row, row, column] = special
    assert torch.equal(frozen(model)(x).isfinite(), model(x).isfinite())
    assert winograd.convolution in operators


def test_a_transposed_convolution_is_not_taken_for_winograds():
    model = nn.ConvTranspose2d(64, 64, 3, padding=1)
    assert_same(frozen(model), model, noise(2, 64, 13, 13))


def test_a_large_result_of_a_frozen_weight_stays_in_a_chain():
    model, x = nn.Linear(32, 4096), noise(2048, 32)

    def nearest(x):
        return model(x).amax(-1)

    compiled = frozen(nearest)
    torch.testing.assert_close(compiled(x), nearest(x))
    with torch.profiler.profile() as profile:
        compiled(x)
    assert any("chain_matmul" in event.name for event in profile.events())


def test_winograds_operator_is_a_convolution_in_pytorch_too():
    x, taps = noise(1, 2, 5, 6), noise(3, 3, 2, 4, seed=1)
    mix = torch.tensor([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
    transformed = torch.einsum("ai,bj,ijcf->abcf", mix, mix, taps).flatten(0, 1)
    expected = torch.conv2d(x, taps.permute(3, 2, 0, 1), padding=1)
    torch.testing.assert_close(
        winograd.convolution(x, transformed, None, [1, 1]), expected, rtol=1e-4, atol=1e-4
    )
