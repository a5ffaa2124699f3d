"""Complex numbers, 8-bit floats and unsigned integers. OpInfo has each operator on its own."""

import pytest
import torch
from agreement import EXACTLY, assert_agrees, assert_fused, noise, static_and_dynamic, table

import frit
from frit.pytorch.lowerings.dtypes import support


def complex_noise(*shape, seed=0):
    return torch.complex(noise(*shape, seed=seed), noise(*shape, seed=seed + 50)) / 3


def two():
    return complex_noise(4, 6), complex_noise(4, 6, seed=1)


def rotate(queries, keys, turns):
    """RoPE, as Llama's reference code has it."""

    def one(x):
        pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
        return torch.view_as_real(pairs * turns[:, None]).flatten(3).type_as(x)

    return one(queries), one(keys)


def rope_inputs(length, dtype):
    turns = torch.polar(torch.ones(length, 32), noise(length, 32))
    return noise(2, length, 8, 64, dtype=dtype), noise(2, length, 2, 64, dtype=dtype), turns


@static_and_dynamic
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rope_and_its_gradient_are_fused(dtype, dynamic):
    calls = [lambda n=n: rope_inputs(n, dtype) for n in (33, 5)]
    assert_fused(rotate, *calls, dynamic=dynamic, gradients=True)


def test_rope_is_one_kernel_that_takes_its_table_apart_once_for_all_heads():
    (kernel,) = frit.explain(rotate, *rope_inputs(128, torch.float32)).kernels
    tables = [x for x in kernel.accesses if x.tensor.startswith("scratch") and not x.is_store]
    assert tables
    assert {x.pattern for x in tables} == {"dense"}


@static_and_dynamic
@table(
    {
        "conjugates": lambda a, b: a.conj() * b + b.mH.T,
        "the parts of a conjugate": lambda a, b: a.conj().imag * b.conj().real + 1,
        "a conjugate in a product": lambda a, b: a @ b.mH,
        "Python's numbers": lambda a, b: (a.real * 2j + (1 - 1j) / b) * torch.full_like(a, 3j),
        "casts": lambda a, b: (a.to(torch.complex128) * b.imag.double()).to(torch.complex64),
        "polar form": lambda a, b: torch.polar(a.abs(), a.angle() + b.real),
        "a norm": lambda a, b: a / torch.linalg.vector_norm(a * b, dim=1, keepdim=True),
    }
)
def test_a_program_is_fused(case, dynamic):
    assert_fused(case, two, dynamic=dynamic)


def test_gradients_of_complex_inputs_agree():
    def loss(a, b):
        return (torch.tanh(a * b.conj()) + a.sigmoid() / b).abs().sum() + (a @ b.T).real.sum()

    gradients = []
    for function in loss, torch.compile(loss, backend="frit", fullgraph=True):
        inputs = [x.requires_grad_() for x in two()]
        gradients.append(torch.autograd.grad(function(*inputs), inputs))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_one_function_takes_plain_and_lazy_inputs():
    calls = [two, lambda: [x.conj() for x in two()], lambda: [two()[0], torch._neg_view(two()[1])]]
    assert_fused(lambda a, b: (a * b, a.imag + b.real), *calls)


@table(
    {
        "whole": lambda a, b: a.mul_(b),
        "a part": lambda a, b: a.imag.mul_(b.real),
        "a row of a part": lambda a, b: a.real[1].copy_(b.imag[2]),
        "through a conjugate": lambda a, b: a.conj()[1:3].add_(b[:2]),
        "through a negated part": lambda a, b: a.conj().imag.add_(1),
    }
)
@pytest.mark.parametrize("is_conjugate", [False, True])
def test_an_update_writes_what_eager_does(case, is_conjugate):
    def update(a, b):
        case(a, b)
        return a + 1

    assert_agrees(update, lambda: [x.conj() if is_conjugate else x for x in two()])


def test_other_operators_stay_in_pytorch():
    work = assert_agrees(lambda a, b: torch.fft.fft(a * b).sinc() * 2, two, rtol=1e-3, atol=0)
    assert work.left_to_pytorch == ["_fft_c2c", "sinc"]


FLOAT8 = pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])


@FLOAT8
def test_quantising_to_8_bit_floats_is_fused_and_exact(dtype):
    def quantise(x):
        scale = x.abs().amax(1, keepdim=True) / 64
        levels = (x / scale).to(dtype)
        return levels.view(torch.uint8), levels.T.float() * scale.T, (x * 1e4).to(dtype).float()

    assert_fused(quantise, lambda: [noise(5, 70)], **EXACTLY)


@FLOAT8
@pytest.mark.parametrize("scales", [((), ()), ((16, 1), (1, 48))])
def test_scaled_mm_is_fused(dtype, scales):
    def inputs():
        a, b = noise(16, 32).to(dtype), noise(48, 32, seed=1).to(torch.float8_e4m3fn).T
        return a, b, *(noise(*shape).abs() for shape in scales), noise(48)

    def product(a, b, a_scale, b_scale, bias):
        return torch._scaled_mm(a, b, a_scale, b_scale, bias, out_dtype=torch.float32).relu()

    got = torch.compile(product, backend="frit", fullgraph=True)(*inputs())
    torch.testing.assert_close(got, product(*inputs()), rtol=1e-5, atol=1e-3)
    assert frit.explain(product, *inputs()).fallbacks == []


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_unsigned_integers_are_fused(dtype):
    def inputs():
        return [noise(4, 6, dtype=torch.int64).to(dtype)]

    assert_fused(lambda x: (x.double(), (x * 3) ^ x.flip(0), x == 5, x[1:].long()), inputs)


@static_and_dynamic
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int64, torch.complex64])
def test_a_view_of_another_width_is_fused(dtype, dynamic):
    def both(x):
        return (x * 2).view(dtype).flip(1), x.view(dtype).flip(0)

    assert_fused(both, lambda: [noise(3, 8)], lambda: [noise(5, 12)], dynamic=dynamic, **EXACTLY)


@pytest.mark.parametrize("saturates", [True, False])
def test_pytorch_casts_to_e4m3_if_its_version_does_not_saturate(saturates, monkeypatch):
    monkeypatch.setattr(support, "_pytorch_saturates", lambda: saturates)
    report = frit.explain(lambda x: (x * 2).to(torch.float8_e4m3fn), noise(4))
    assert len(report.fallbacks) == (0 if saturates else 1)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
@pytest.mark.parametrize("number", [1.7e308 + 1.7e308j, complex("inf+1e40j"), complex("nan+1e40j")])
def test_a_part_of_a_number_may_overflow(number, dtype):
    # Eager first multiplies the number by an `alpha` of 1 + 0j, which turns an infinity into NaN.
    got = torch.compile(lambda z: z + number, backend="frit")(torch.zeros(1, dtype=dtype))
    parts = torch.tensor([[number.real, number.imag]], dtype=torch.float64).to(got.real.dtype)
    torch.testing.assert_close(torch.view_as_real(got), parts, equal_nan=True)
