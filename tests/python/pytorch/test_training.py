"""What a training loop does around a model: saving for the backward pass, attention, optimisers."""

import copy

import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, noise, table, watching
from torch import nn
from torch.utils.checkpoint import checkpoint

from frit.pytorch import backend

LOOSELY = {"rtol": 1e-4, "atol": 1e-4}


def saved_bytes(fn, *inputs):
    """What the forward pass keeps for the backward pass, beyond its inputs."""
    storages = {}

    def record(x):
        storages[x.untyped_storage().data_ptr()] = x.untyped_storage().nbytes()
        return x

    with torch.autograd.graph.saved_tensors_hooks(record, lambda x: x):
        fn(*inputs)
    given = {x.untyped_storage().data_ptr() for x in inputs}
    return sum(size for address, size in storages.items() if address not in given)


ROWS, WIDTH = 32, 64


# Each function of [ROWS, WIDTH] and [WIDTH], with the bytes that it may save for each row.
@table(
    {
        "activations": (lambda x, w: F.gelu(x + w).sin() * F.silu(x * w), 0),
        "what saves its result": (lambda x, w: (x * w).tanh().exp() + x.relu().sigmoid(), 0),
        "a norm written out": (lambda x, w: x * (x.pow(2).mean(1, True) + 1e-6).rsqrt() * w, 4),
        "layer norm": (lambda x, w: F.layer_norm(x, [WIDTH], w) + x.tanh().square(), 8),
        "dropout": (lambda x, w: x + F.dropout(F.gelu(x * w), 0.3), WIDTH),
    }
)
def test_cheap_values_are_recomputed_and_not_saved(case):
    fn, allowed = case
    inputs = noise(ROWS, WIDTH).requires_grad_(), noise(WIDTH).requires_grad_()
    ours = saved_bytes(torch.compile(fn, backend=backend), *inputs)
    assert ours <= ROWS * allowed < saved_bytes(fn, *inputs)


def test_a_checkpoint_saves_not_even_a_product():
    def fn(x, w):
        return checkpoint(lambda x: ((x @ w).tanh() @ w).sin(), x, use_reentrant=False)

    def inputs():
        return noise(5, 8).requires_grad_(), (noise(8, 8) / 8).requires_grad_()

    assert saved_bytes(torch.compile(fn, backend=backend), *inputs()) == 0
    assert_fused(fn, inputs, gradients=True, **LOOSELY)


def attend(q, k, v, **options):
    q, k, v = ((x / 3).transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, **options).transpose(1, 2).flatten(2).tanh()


def mask_that_hides_all_from_one_query(q, k):
    return torch.arange(k.shape[1]) < torch.arange(q.shape[1])[:, None]


@table(
    {
        "grouped heads": lambda q, k, v: attend(q, k[:, :, :2], v[:, :, :2], enable_gqa=True),
        "a mask": lambda q, k, v: attend(
            q, k, v, attn_mask=mask_that_hides_all_from_one_query(q, k), scale=0.7
        ),
    }
)
def test_attention_is_fused_and_has_eagers_gradients(case):
    def inputs():
        return [noise(2, length, 4, 8, seed=seed) for seed, length in enumerate((5, 7, 7))]

    assert_fused(case, inputs, gradients=True, **LOOSELY)


def test_attention_with_a_learnt_bias_has_eagers_gradients():
    """PyTorch's fused kernel has no gradient for a bias, so eager too takes attention apart."""

    def inputs():
        return *(noise(2, 5, 4, 8, seed=seed) for seed in range(3)), noise(4, 5, 5)

    assert_fused(
        lambda q, k, v, bias: attend(q, k, v, attn_mask=bias), inputs, gradients=True, **LOOSELY
    )


class RoundStraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.round()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * (ctx.saved_tensors[0].abs() < 2)


@table(
    {
        "an autograd function": (lambda x, w: RoundStraightThrough.apply(x * w) * w, set()),
        "sort": (lambda x, w: (x * w).sort(1).values.cumsum(1) * w, set()),
        "a fallback": (lambda x, w: (x * w).kthvalue(2).values.cumsum(0) * w[:4], {"kthvalue"}),
        "views of results": (lambda x, w: (y := x * w, y.t(), y[1:], x[0], y.detach()), set()),
        "an update of a view": (lambda x, w: (y := x.exp() / 99, y[:, ::2].mul_(w[:3]))[0], set()),
    }
)
def test_gradients_pass_through(case):
    fn, left_to_pytorch = case
    work = assert_agrees(fn, lambda: (noise(4, 6), noise(6, seed=1)), gradients=True, **LOOSELY)
    assert set(work.left_to_pytorch) == left_to_pytorch


def test_gradients_pass_through_complex_numbers():
    def fn(x, angle):
        pairs = torch.view_as_complex((x * 2).unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * torch.polar(torch.ones_like(angle), angle)).flatten(1) + x

    assert_fused(fn, lambda: (noise(4, 6), noise(4, 3)), gradients=True, **LOOSELY)


def test_gradients_pass_through_a_product_with_a_complex_number():
    assert_fused(lambda x: (x * 2j / (1 - 3j)).imag, lambda: (noise(4, 6),), gradients=True)


def test_one_graph_takes_upstream_gradients_of_any_layout_and_can_be_run_twice():
    def fn(x):
        return x.sin().softmax(1)

    x = noise(6, 6).requires_grad_()
    ours, eager = torch.compile(fn, backend=backend)(x), fn(x)
    for upstream in (noise(6, 6), noise(6, 6).t(), noise(6).expand(6, 6), noise(6, 13)[:, 1::2]):
        gradients = (torch.autograd.grad(y, x, upstream, retain_graph=True) for y in (ours, eager))
        torch.testing.assert_close(*gradients)


@table(
    {
        "sgd": lambda weights: torch.optim.SGD(weights, 0.1, 0.9, weight_decay=0.1, nesterov=True),
        "adamw": lambda weights: torch.optim.AdamW(weights, torch.tensor(0.1), amsgrad=True),
        "adam on lists": lambda weights: torch.optim.Adam(weights, 0.1, foreach=True),
    }
)
def test_a_compiled_optimiser_clips_and_steps_as_eagers_does(case):
    def train(model, wrap):
        optimiser = case(model.parameters())

        @wrap
        def update():
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()

        for seed in range(4):
            optimiser.zero_grad()
            model(noise(5, 6, seed=seed)).square().sum().backward()
            update()
        return model.state_dict(), optimiser.state_dict()["state"]

    model = nn.Linear(6, 3)
    eager = train(copy.deepcopy(model), lambda update: update)
    with watching() as work:
        ours = train(model, torch.compile(backend=backend))
    torch.testing.assert_close(ours, eager)
    assert work.left_to_pytorch == []
    assert work.regions == work.graphs
