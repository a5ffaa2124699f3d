"""Programs as model code writes them."""

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_fused, floats, noise, static_and_dynamic, table
from backends import on_both

import frit


def rotate(x, cos, sin):
    low, high = x.chunk(2, dim=-1)
    return x * cos + torch.cat([-high, low], dim=-1) * sin


def heads_first(x, width):
    return x.unflatten(-1, (-1, width)).transpose(1, 2)


def rope(q, k, cos, sin):
    return [rotate(heads_first(x, cos.shape[-1]), cos, sin) for x in (q, k)]


def grouped_rope(qkv, cos, sin):
    q, k, v = heads_first(qkv, cos.shape[-1]).split([4, 2, 2], dim=1)
    k, v = (x.repeat_interleave(2, dim=1) for x in (k, v))
    return rotate(q, cos, sin), rotate(k, cos, sin), v


def partial_rope(x, cos, sin):
    width = cos.shape[-1]
    return torch.cat([rotate(x[..., :width], cos, sin), x[..., width:]], dim=-1)


def interleaved_rope(x, cos, sin):
    even, odd = x[..., ::2], x[..., 1::2]
    return torch.stack([even * cos - odd * sin, odd * cos + even * sin], dim=-1).flatten(-2)


def swiglu(x):
    gate, up = x.chunk(2, dim=-1)
    return F.silu(gate) * up


def shifted_windows(x):
    windows = x.roll((-1, -1), (0, 1)).unflatten(1, (-1, 2)).unflatten(0, (-1, 2))
    return windows.transpose(1, 2).flatten(0, 1)


# Each function, with the shapes of its inputs for n tokens.
PROGRAMS = {
    "rope": (rope, lambda n: [(2, n, 64), (2, n, 32), (n, 16), (n, 16)]),
    "grouped rope": (grouped_rope, lambda n: [(2, n, 128), (n, 16), (n, 16)]),
    "partial rope": (partial_rope, lambda n: [(3, n, 20), (n, 8), (n, 8)]),
    "interleaved rope": (interleaved_rope, lambda n: [(3, n, 16), (n, 8), (n, 8)]),
    "bias gelu": (lambda x, bias: F.gelu(x + bias, approximate="tanh"), lambda n: [(n, 9), (9,)]),
    "swiglu": (swiglu, lambda n: [(n, 24)]),
    "rms norm, then rope": (
        lambda x, w, cos, sin: rotate(F.rms_norm(heads_first(x, 16), [16], w), cos, sin),
        lambda n: [(2, n, 64), (16,), (n, 16), (n, 16)],
    ),
    "masked softmax": (lambda x, mask: (x / 8 + mask).softmax(-1), lambda n: [(3, n, n), (n, n)]),
    "shifted windows": (shifted_windows, lambda n: [(2 * n, 6, 3)]),
}


@on_both
@table(PROGRAMS)
@pytest.mark.sweep(every=3)
def test_one_dynamic_graph_serves_every_length(case):
    fn, shapes = case
    work = assert_fused(fn, *(floats(*shapes(n)) for n in (5, 7, 11)), dynamic=True)
    assert work.graphs == 1


@table(PROGRAMS)
def test_pytorch_only_allocates_and_makes_views(case):
    fn, shapes = case
    compiled, inputs = torch.compile(fn, backend="frit"), floats(*shapes(5))()
    compiled(*inputs)
    launches = frit.stats().launches
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        compiled(*inputs)
    operators = {event.name for event in profile.events() if event.name.startswith("aten::")}
    harmless = ("empty", "empty_strided", "view", "_unsafe_view", "as_strided")
    assert operators <= {f"aten::{name}" for name in harmless}
    assert frit.stats().launches > launches


@static_and_dynamic
@pytest.mark.sweep(every=2)
def test_attention_trains(dynamic):
    def fn(x, weight, cos, sin):
        q, k, v = F.linear(x / 8, weight / 8).chunk(3, dim=-1)
        attended = F.scaled_dot_product_attention(
            *rope(q, k, cos, sin), heads_first(v, cos.shape[-1]), is_causal=True
        )
        return x + swiglu(attended.transpose(1, 2).flatten(2).repeat(1, 1, 2))

    inputs = floats((2, 5, 16), (48, 16), (5, 8), (5, 8))
    assert_fused(fn, inputs, dynamic=dynamic, gradients=True, rtol=1e-4, atol=1e-4)


def test_inductors_settings_are_accepted():
    compiled = torch.compile(swiglu, backend="frit", mode="max-autotune")
    torch.testing.assert_close(compiled(noise(2, 8)), swiglu(noise(2, 8)))


def test_a_llama_trains():
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=32,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
        use_cache=False,
    )
    model, tokens = transformers.LlamaModel(config), torch.randint(32, (2, 7))

    def train(forward):
        hidden = forward(tokens)[0]
        return hidden, torch.autograd.grad(hidden, list(model.parameters()), noise(*hidden.shape))

    compiled = torch.compile(model, backend="frit")
    torch.testing.assert_close(train(compiled), train(model), rtol=1e-4, atol=1e-3)
