"""How each architecture multiplies matrices."""

import emulator
import pytest
import torch
from backends import on_cuda
from fusions import define
from products import DTYPES, assert_multiplies, whole

TRANSPOSES = [(a, b) for a in ("rows", "columns") for b in ("rows", "columns")]


def explained_layer(dtype, architecture, rows=1024):
    inputs = [
        torch.empty(s, dtype=dtype, device="meta") for s in [(rows, 768), (3072, 768), (3072,)]
    ]
    fd = define(lambda ops, x, w, b: ops.gelu(ops.linear(x, w, b)), *inputs)
    (kernel,) = fd.explain(inputs, f"cuda:sm_{architecture}").kernels
    return kernel


@pytest.mark.parametrize("architecture", [75, 80, 90])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_architecture_uses_what_it_has_and_spills_nothing(dtype, architecture):
    kernel = explained_layer(dtype, architecture)
    has_tensor_cores = dtype == torch.float16 or (dtype == torch.bfloat16 and architecture >= 80)
    assert ("mma.sync" in kernel.ptx) == has_tensor_cores
    assert ("ldmatrix" in kernel.ptx) == has_tensor_cores
    assert any(loop.binding == "mma" for loop in kernel.loops) == has_tensor_cores
    assert ("cp.async.cg" in kernel.ptx) == (architecture >= 80)
    (launch,) = kernel.launches
    assert (launch.spill_bytes, launch.local_bytes) == (0, 0)
    assert launch.blocks >= 132


def test_one_row_is_spread_over_most_of_the_gpu():
    (launch,) = explained_layer(torch.bfloat16, 90, rows=1).launches
    assert launch.blocks >= 64


@pytest.mark.backends("cuda", "sm_75")
@pytest.mark.parametrize("layouts", TRANSPOSES, ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_every_transpose_goes_round_the_circular_buffer(dtype, layouts):
    assert_multiplies((72, 1000, 88), dtype, layouts)


@pytest.mark.backends("sm_75")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64], ids=str)
def test_turing_multiplies_other_dtypes_thread_by_thread(dtype):
    assert_multiplies((70, 301, 90), dtype)


@on_cuda
@pytest.mark.parametrize(
    ("dtype", "layouts"),
    [(torch.bfloat16, layouts) for layouts in TRANSPOSES] + [(torch.float32, TRANSPOSES[1])],
    ids=str,
)
def test_the_largest_tiles(dtype, layouts):
    fd, inputs = assert_multiplies((1400, 168, 1536), dtype, layouts)
    (launch,) = fd.explain(inputs).kernels[0].launches
    assert launch.blocks <= 11 * 12


@on_cuda
@pytest.mark.emulator
@pytest.mark.parametrize("layouts", TRANSPOSES, ids=str)
def test_the_operands_meet_no_bank_twice(layouts):
    # The epilogue has a few conflicts, which do not grow with the number of terms.
    def conflicts(terms):
        emulator.reset()
        assert_multiplies((128, terms, 128), torch.float16, layouts)
        return emulator.bank_conflicts()

    assert conflicts(1024) == conflicts(512)


@pytest.mark.backends("tiny")
def test_products_whose_tiles_do_not_fit_together_are_cut_apart():
    def many(ops, a, *others):
        return sum((a @ b for b in others[1:]), a @ others[0])

    inputs = [whole(40, 40, seed=seed) for seed in range(5)]
    fd = define(many, *inputs)
    fd.validate(inputs)
    assert "shared memory has no room" in fd.explain(inputs).cuts[0].reason


def test_a_large_call_does_not_inherit_the_tiles_of_a_small_one():
    def operands(rows):
        return [
            torch.empty(s, dtype=torch.float16, device="meta") for s in [(rows, 64), (64, 1024)]
        ]

    fd = define(lambda ops, a, b: a @ b, *operands(40))
    small, large = (fd.explain(operands(rows), "cuda:sm_90") for rows in (40, 16384))
    assert small.kernels[0].launches[0].blocks > 32
    assert large.kernels[0].launches[0].blocks == (16384 // 128) * (1024 // 128)


@on_cuda
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_an_operand_may_be_padded_along_its_batch(dtype):
    def padded(ops, a, b):
        return ops.matmul(ops.pad(a, [0, 0, 0, 0, 2, 1], 2.0), b)

    a, b = whole(2, 16, 8, dtype=dtype), whole(5, 8, 24, seed=1, dtype=dtype)
    (product,) = define(padded, a, b).execute([a, b])
    expected = torch.nn.functional.pad(a, [0, 0, 0, 0, 2, 1], value=2.0).float() @ b.float()
    assert torch.equal(product, expected.to(dtype))
