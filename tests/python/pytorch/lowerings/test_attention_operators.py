"""Attention under `torch.compile`: PyTorch's operators, and variants that are written out."""

import math

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, noise, static_and_dynamic, table
from torch.nn.attention.flex_attention import AuxRequest, create_block_mask, flex_attention

from frit.pytorch import backend

TOKENS = 260
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


def heads(tokens=TOKENS, groups=4, dtype=torch.float32):
    """As a transformer has them: the heads of one token are together."""
    counts = (4, groups, groups)
    return [
        noise(2, tokens, n, 16, dtype=dtype, seed=k).transpose(1, 2) / 3
        for k, n in enumerate(counts)
    ]


def distances(scores):
    return torch.arange(scores.shape[-2])[:, None] - torch.arange(scores.shape[-1])


def windowed(q, k, v):
    scores = 5 * torch.tanh(q @ k.mT / 5)
    is_near = (distances(scores) >= 0) & (distances(scores) < 50)
    return scores.masked_fill(~is_near, -math.inf).softmax(-1) @ v


def saved_elements(function, *inputs):
    """Of the largest tensor that the backward pass keeps."""
    counts = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: counts.append(x.numel()), lambda x: x):
        torch.compile(function, backend=backend)(*inputs)
    return max(counts)


@static_and_dynamic
@pytest.mark.parametrize("groups", [4, 2])
def test_causal_attention_and_its_gradient(groups, dynamic):
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    calls = (lambda: heads(groups=groups), lambda: heads(70, groups))
    assert_fused(attend, *calls, dynamic=dynamic, gradients=True, **CLOSE)


def test_a_padding_mask_with_rows_that_see_nothing():
    def attend(q, k, v, lengths):
        is_token = torch.arange(TOKENS) < lengths[:, None, None]
        mask = is_token[..., None] & is_token[..., None, :]
        return F.scaled_dot_product_attention(q, k, v, mask)

    assert_fused(attend, lambda: (*heads(), torch.tensor([70, 200])), gradients=True, **CLOSE)


def test_halves_are_as_accurate_as_eagers():
    inputs = heads(dtype=torch.bfloat16)
    exact = F.scaled_dot_product_attention(*(x.double() for x in inputs))
    ours = torch.compile(F.scaled_dot_product_attention, backend=backend)(*inputs)
    eager = F.scaled_dot_product_attention(*inputs)
    assert (ours - exact).abs().mean() <= 1.05 * (eager - exact).abs().mean()


@pytest.mark.parametrize("size", [32, 8], ids=["saved", "drawn again"])
def test_the_gradient_of_dropout_uses_the_same_draw(size):
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, dropout_p=0.5)

    q, k = noise(2, 4, 128, size) / 3, noise(2, 4, 128, size, seed=1) / 3
    identity = torch.eye(128).repeat(2, 4, 1, 1).requires_grad_()
    compiled = torch.compile(attend, backend=backend)
    weights = compiled(q, k, identity)
    assert 0.48 < (weights == 0).float().mean() < 0.52
    assert not torch.equal(compiled(q, k, identity) == 0, weights == 0)
    (gradient,) = torch.autograd.grad(weights.sum(), identity)
    torch.testing.assert_close(gradient[..., 0], weights.sum(-2))


def test_dropout_saves_no_mask():
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, dropout_p=0.1, is_causal=True)

    leaves = [x.requires_grad_() for x in heads()]
    assert saved_elements(attend, *leaves) == leaves[0].numel()


def test_pytorch_would_draw_the_same_mask_from_a_seed():
    def inputs():
        return noise(5, 70).t(), torch.tensor(0.3, dtype=torch.float64)

    assert_fused(lambda like, seed: torch.ops.frit.seeded_mask(like, seed, 0.5), inputs)


@static_and_dynamic
def test_a_variant_trains_without_saving_its_scores(dynamic):
    assert_fused(windowed, heads, dynamic=dynamic, gradients=True, **CLOSE)
    leaves = [x.requires_grad_() for x in heads()]
    assert saved_elements(windowed, *leaves) == leaves[0].numel()


def test_a_loss_trains_without_saving_its_logits():
    def loss(x, weight, labels):
        return F.cross_entropy(F.linear(x, weight), labels, ignore_index=7)

    def inputs():
        return noise(300, 16) / 3, noise(900, 16, seed=1) / 3, torch.arange(300) * 3 + 1

    assert_fused(loss, inputs, gradients=True, **CLOSE)
    x, weight, labels = inputs()
    assert saved_elements(loss, x.requires_grad_(), weight.requires_grad_(), labels) == 900 * 16


def test_the_gradient_of_a_maximum_finds_its_element():
    def nearest(points, centres):
        return (points @ centres.T).amax(1)

    assert_agrees(nearest, lambda: (noise(300, 8), noise(200, 8, seed=1)), gradients=True, **CLOSE)


_DOCUMENTS, _SLOPES = torch.arange(TOKENS) // 100, torch.tensor([0.1, 0.2, 0.3, 0.4])


@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
@table(
    {
        "plain": (None, None),
        "faded": (lambda score, _b, h, q, k: score - _SLOPES[h] * (q - k).abs(), None),
        "documents": (None, lambda _b, _h, q, k: (q >= k) & (_DOCUMENTS[q] == _DOCUMENTS[k])),
        "rows that see nothing": (lambda score, *_: score.tanh(), lambda _b, _h, q, k: q > k + 99),
    }
)
def test_flex_attention(case):
    score_mod, mask_mod = case
    mask = mask_mod and create_block_mask(mask_mod, None, None, TOKENS, TOKENS, device="cpu")

    def attend(q, k, v):
        output, extra = flex_attention(
            q, k, v, score_mod, mask, enable_gqa=True, return_aux=AuxRequest(lse=True)
        )
        return output, extra.lse

    # Without a block mask, PyTorch makes one, of a single block.
    assert_fused(attend, lambda: heads(groups=2), **CLOSE)
