"""What `scaled_dot_product_attention`, `sdpfa_fwd` and `sdpfa_bwd` compute."""

import math

import pytest
import torch
import torch.nn.functional as F
from backends import on_both
from fusions import define, run

import frit
from frit import DataType


def noise(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def operands(heads=4, groups=4, queries=37, keys=210, size=16, dtype=torch.float32):
    shapes = [(2, heads, queries, size), (2, groups, keys, size), (2, groups, keys, size + 8)]
    return [noise(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]


def exactly(*tensors, **options):
    wide = (x.double() if x.is_floating_point() else x for x in tensors)
    return F.scaled_dot_product_attention(*wide, **options).to(tensors[0].dtype)


def attending(**options):
    return lambda ops, *tensors: ops.scaled_dot_product_attention(*tensors, **options)


@on_both
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
def test_dtypes(evaluate, dtype):
    inputs = operands(groups=2, dtype=dtype)
    options = {"is_causal": True, "enable_gqa": True}
    torch.testing.assert_close(evaluate(attending(**options), *inputs), exactly(*inputs, **options))


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("queries", [1, 3, 9, 64, 230])
def test_any_number_of_queries(queries, static):
    inputs = operands(groups=2, queries=queries, keys=300)
    options = {"is_causal": True, "enable_gqa": True, "scale": 0.3}
    ours = run(attending(**options), *inputs, static=static)
    torch.testing.assert_close(ours, exactly(*inputs, **options))


def test_one_definition_serves_other_lengths():
    fd = define(attending(is_causal=True), *operands())
    for queries, keys in [(37, 210), (300, 300), (1, 500), (65, 17), (5, 0), (0, 5)]:
        inputs = operands(queries=queries, keys=keys)
        torch.testing.assert_close(fd.execute(inputs)[0], exactly(*inputs, is_causal=True))


@pytest.mark.parametrize("shape", [(37, 210), (2, 1, 1, 210), (4, 37, 210)], ids=str)
@pytest.mark.parametrize("is_bool", [True, False], ids=["mask", "bias"])
def test_masks_broadcast(shape, is_bool):
    keeps = (noise(*shape) > -1) & (torch.arange(210) < 90)
    inputs = [*operands(), keeps if is_bool else noise(*shape).masked_fill(~keeps, -math.inf)]
    torch.testing.assert_close(run(attending(), *inputs, static=True), exactly(*inputs))


def test_a_row_that_is_wholly_masked_gives_zeros():
    mask = torch.ones(37, 210, dtype=torch.bool)
    mask[5] = mask[20:] = False
    ours = run(attending(), *operands(), mask)
    assert (ours[:, :, ~mask.any(1)] == 0).all()
    torch.testing.assert_close(ours, exactly(*operands(), mask))


@pytest.mark.parametrize("queries", [1, 37])
@pytest.mark.parametrize("junk", [math.nan, math.inf])
def test_a_masked_position_contributes_nothing(evaluate, queries, junk):
    query, key, value = operands(queries=queries)
    mask = torch.arange(210) < 77
    expected = exactly(query, key[:, :, mask], value[:, :, mask])
    key[:, :, ~mask] = value[:, :, ~mask] = junk
    torch.testing.assert_close(
        evaluate(attending(), query, key, value, mask, static=True), expected
    )


def test_a_nan_reaches_only_the_rows_and_columns_that_see_it():
    query, key, value = operands(queries=210)
    expected = exactly(query, key, value, is_causal=True)
    value[:, :, 100, 3] = expected[:, :, 100:, 3] = math.nan
    key[:, :, 150, 0] = expected[:, :, 150:] = math.nan
    ours = run(attending(is_causal=True), query, key, value)
    torch.testing.assert_close(ours, expected, equal_nan=True)


def training(dropout=None, is_causal=True):
    def step(ops, query, key, value, upstream):
        output, *saved = ops.sdpfa_fwd(query, key, value, dropout_p=dropout, is_causal=is_causal)
        logsumexp, seed, offset = saved
        tensors = (upstream, query, key, value, output, logsumexp)
        return output, *ops.sdpfa_bwd(*tensors, dropout, is_causal, seed, offset, None)

    return step


@on_both
@pytest.mark.parametrize("groups", [4, 2])
def test_gradients(groups):
    inputs = [*operands(groups=groups, queries=210), noise(2, 4, 210, 24, seed=3)]
    leaves = [x.double().requires_grad_() for x in inputs[:3]]
    output = F.scaled_dot_product_attention(*leaves, is_causal=True, enable_gqa=True)
    expected = [output, *torch.autograd.grad(output, leaves, inputs[3].double())]
    ours = define(training(), *inputs).execute(inputs)
    torch.testing.assert_close(ours, [x.detach().float() for x in expected])


@pytest.mark.parametrize("is_causal", [False, True])
def test_nvfusers_flag_may_be_an_input(is_causal):
    def attend(ops, query, key, value, flag):
        return ops.sdpfa_fwd(query, key, value, is_causal=flag)[0]

    ours = run(attend, *operands(), is_causal)
    torch.testing.assert_close(ours, exactly(*operands(), is_causal=is_causal))


def test_the_gradient_drops_what_the_forward_pass_dropped():
    # With the identity as its value, the output is the weights.
    query, key, _ = operands(keys=40)
    inputs = [query, key, torch.eye(40).expand(2, 4, 40, 40), noise(2, 4, 37, 40, seed=3)]
    fd = define(training(dropout=0.25, is_causal=False), *inputs)
    weights, *gradients = fd.execute(inputs)
    is_kept = weights != 0
    assert 0.72 < is_kept.float().mean() < 0.78
    assert not torch.equal(fd.execute(inputs)[0] != 0, is_kept)

    leaves = [x.double().requires_grad_() for x in inputs[:3]]
    output = ((leaves[0] @ leaves[1].mT / 4).softmax(-1) * is_kept / 0.75) @ leaves[2]
    expected = [output, *torch.autograd.grad(output, leaves, inputs[3].double())]
    torch.testing.assert_close([weights, *gradients], [x.detach().float() for x in expected])


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(4, 5, 8), (4, 7, 9), (4, 7, 8)], r"\[4, 5, 8\].*\[4, 7, 9\].*last extent"),
        ([(4, 5, 8), (4, 7, 8), (4, 6, 8)], r"\[4, 7, 8\].*\[4, 6, 8\].*one value for each key"),
        ([(4, 5, 8), (3, 7, 8), (3, 7, 8)], r"\[4, 5, 8\].*\[3, 7, 8\].*heads"),
        ([(4, 5, 8), (4, 7, 8), (4, 7, 8), (5, 6)], r"\[5, 6\].*\[4, 5, 7\]"),
    ],
)
def test_shapes_that_do_not_fit_are_shown(shapes, message, static):
    with pytest.raises(frit.Error, match=message):
        run(attending(enable_gqa=True), *(noise(*shape) for shape in shapes), static=static)


def test_bad_dtypes_and_probabilities_are_refused():
    def mixed(ops, query, key, value):
        return ops.scaled_dot_product_attention(query, ops.cast(key, DataType.Half), value)

    with pytest.raises(frit.Error, match="one floating dtype"):
        run(mixed, *operands())
    with pytest.raises(frit.Error, match=r"probability 1\.5"):
        run(attending(dropout_p=1.5), *operands())


def test_the_gradient_of_dropout_needs_the_forward_seed():
    def step(ops, query, key, value):
        output, logsumexp = ops.attention_forward(query, key, value, dropout_p=0.1)
        return ops.attention_backward(output, query, key, value, output, logsumexp, dropout_p=0.1)

    with pytest.raises(frit.Error, match="seed and the offset"):
        define(step, *operands())
