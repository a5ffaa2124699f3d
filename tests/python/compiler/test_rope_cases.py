"""Every form of rotary embedding is one vectorised kernel, forward and backward."""

import math

import pytest
import torch
from backends import on_both
from programs import (
    LEAST_WIDTH,
    TorchOps,
    assert_vectorised,
    define,
    divisors,
    fuse,
    kernels_compiled_by,
    noise,
    only_kernel,
)
from rope_forms import FORMS, forward_inputs, in_float32

pytestmark = on_both

each_form = pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
each_head_size = pytest.mark.parametrize("head_size", [64, 80, 96, 128, 256])
each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


def assert_streams(kernel, form, head_size, dtype, activation_count):
    """The activations move in full vectors, and nothing needs a gather or a division."""
    activations = [f"in{position}" for position in range(activation_count)]
    outputs = [access.tensor for access in kernel.accesses if access.tensor.startswith("out")]
    # A partial rotation cuts a head into quarters.
    on_gpu = math.gcd(head_size // 4, LEAST_WIDTH[dtype]) if form.name == "partial" else None
    large = *activations, "out0", *outputs
    assert_vectorised(kernel, *large, dtype=dtype, patterns=form.patterns, on_gpu=on_gpu)
    assert "gathered" not in {access.pattern for access in kernel.accesses}
    assert not divisors(kernel)


@each_dtype
@each_head_size
@each_form
def test_forward_is_one_vectorised_kernel(form, head_size, dtype):
    program = in_float32(form.forward, head_size, dtype)
    kernel = fuse("resize", program, *forward_inputs(form, head_size, dtype))
    assert_streams(kernel, form, head_size, dtype, activation_count=1)


@each_dtype
@each_head_size
@each_form
@pytest.mark.sweep(every=3)
def test_backward_is_one_vectorised_kernel_and_agrees_with_autograd(form, head_size, dtype):
    x, *tables = forward_inputs(form, head_size, dtype)
    results = in_float32(form.forward, head_size, dtype)(TorchOps, x.requires_grad_(), *tables)
    grads = [noise(*result.shape, dtype=dtype, seed=i + 1) for i, result in enumerate(results)]

    inputs = [*grads, *tables]
    fd = define(in_float32(form.backward, head_size, dtype), inputs)
    torch.testing.assert_close(fd.execute(inputs), list(torch.autograd.grad(results, x, grads)))
    assert_streams(
        only_kernel(fd, inputs, "resize"), form, head_size, dtype, activation_count=len(grads)
    )


@each_form
def test_fifty_sequence_lengths_compile_at_most_three_kernels(form):
    program = in_float32(form.forward, 64, torch.bfloat16)
    calls = [forward_inputs(form, 64, torch.bfloat16, tokens) for tokens in range(1, 51)]
    # Whatever differs between the first call and the last is the number of tokens.
    shapes = [
        [a if a == b else -1 for a, b in zip(first.shape, last.shape, strict=True)]
        for first, last in zip(calls[0], calls[-1], strict=True)
    ]
    fd = define(program, calls[0], shapes)
    assert kernels_compiled_by(fd, program, calls) <= 3
    assert_streams(
        only_kernel(fd, calls[-1], "resize"), form, 64, torch.bfloat16, activation_count=1
    )
