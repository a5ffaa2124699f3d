"""Tensors whose elements are not simply those in their memory, under `torch.compile`."""

import pytest
import torch
from agreement import assert_agrees, noise, table, watching

import frit
from frit.pytorch import backend


class Subclass(torch.Tensor):
    pass


def unaligned(x):
    memory = torch.frombuffer(bytearray(x.nbytes + 1), dtype=x.dtype, offset=1)
    return memory.view(x.shape).copy_(x)


def lazily_zero(x):
    return torch._efficientzerotensor(len(x) + 1, *x.shape[1:])[1:]


UNUSUAL = table(
    {
        "negated": torch._neg_view,
        "zero": lazily_zero,
        "unaligned": unaligned,
        "subclass": lambda x: x.as_subclass(Subclass),
        "sparse": torch.Tensor.to_sparse,
        "mkldnn": torch.Tensor.to_mkldnn,
    }
)


def fn(x):
    return x * 2 + x


@UNUSUAL
def test_it_follows_a_plain_tensor_and_is_explained_as_it_runs(case):
    compiled, x = torch.compile(fn, backend=backend), noise(3, 4)
    compiled(x)
    torch.testing.assert_close(compiled(case(x)).to_dense(), fn(case(x)).to_dense())

    torch.compiler.reset()
    with watching() as work:
        compiled(case(x))
    report = frit.explain(fn, case(x))
    assert (len(report.kernels), len(report.fallbacks)) == (work.regions, len(work.left_to_pytorch))


def test_pytorch_writes_a_conjugated_input_and_explain_says_so():
    def turn(z):
        z[1:] *= 1j
        return z + 1

    def plain():
        return (torch.complex(noise(3, 4), noise(3, 4, seed=1)),)

    work = assert_agrees(turn, plain, lambda: (plain()[0].conj(),))
    assert work.left_to_pytorch == ["copy_"]
    report = frit.explain(turn, plain()[0].conj())
    assert [remark.name for remark in report.copies] == ["aten.copy_.default"]


@pytest.mark.parametrize("lazy", [torch._neg_view, lazily_zero])
def test_a_gradient_may_be_lazy(lazy):
    x, upstream = noise(3, 4).requires_grad_(), lazy(noise(3, 4, seed=1))
    compiled = torch.compile(torch.sin, backend=backend)
    (gradient,) = torch.autograd.grad(compiled(x), x, upstream)
    torch.testing.assert_close(gradient, x.cos() * upstream.clone())
