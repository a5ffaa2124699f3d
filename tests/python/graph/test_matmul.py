"""What `matmul` and `linear` compute, on every path that their shapes and layouts choose."""

import re
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from backends import on_both, on_cpu
from fusions import define
from products import DTYPES, assert_exact, assert_multiplies, laid_out, whole

import frit

pytestmark = on_both

RANKS = {
    "dot": ((7,), (7,)),
    "vector by matrix": ((7,), (7, 5)),
    "matrix by vector": ((3, 7), (7,)),
    "matrices": ((3, 7), (7, 5)),
    "batch by vector": ((2, 3, 7), (7,)),
    "vector by batch": ((7,), (2, 7, 5)),
    "batch by matrix": ((2, 4, 3, 7), (7, 5)),
    "matrix by batch": ((3, 7), (2, 7, 5)),
    "batches": ((2, 4, 3, 7), (2, 4, 7, 5)),
    "both broadcast": ((2, 1, 3, 7), (4, 7, 5)),
    "groups of rows": ((2, 4, 3, 7), (2, 1, 7, 5)),
    "one term": ((3, 1), (1, 5)),
    "no term": ((3, 0), (0, 5)),
    "no row": ((2, 0, 7), (7, 5)),
}

# M, K and N.
SIZES = {
    "one row": (1, 200, 131),
    "a few rows": (6, 203, 70),
    "one column": (131, 72, 1),
    "a few columns": (150, 40, 3),
    "a short side": (21, 602, 300),
    "tiles": (504, 248, 136),
    "odd tiles": (197, 611, 283),
    "one term": (150, 1, 40),
}

LAYOUTS = ["rows", "columns"]


def matmul(ops, a, b):
    return a @ b


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("shapes", RANKS.values(), ids=RANKS)
def test_ranks_and_batches_are_pytorchs(evaluate, shapes, static):
    a, b = whole(*shapes[0]), whole(*shapes[1], seed=1)
    assert_exact(evaluate(matmul, a, b, static=static), a @ b)


def test_a_batch_that_is_1_only_at_run_time_broadcasts():
    fd = define(matmul, whole(2, 3, 7), whole(2, 7, 5))
    for first, second in [(2, 2), (1, 4), (4, 1), (1, 1)]:
        a, b = whole(first, 3, 7), whole(second, 7, 5, seed=1)
        assert_exact(fd.execute([a, b])[0], a @ b)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("bias", [None, (5,), (), (3, 5)], ids=str)
def test_linear(evaluate, bias, dtype):
    inputs = [whole(2, 3, 7, dtype=dtype), whole(5, 7, dtype=dtype, seed=1)]
    inputs += [] if bias is None else [whole(*bias, dtype=dtype, seed=2)]
    expected = F.linear(*inputs[:2]) + (0 if bias is None else inputs[2])
    assert_exact(evaluate(lambda ops, *values: ops.linear(*values), *inputs), expected)


def test_linear_takes_vectors(evaluate):
    x, weight = whole(7), whole(5, 7, seed=1)
    assert_exact(evaluate(lambda ops, x, w: ops.linear(x, w), x, weight), weight @ x)
    assert_exact(evaluate(lambda ops, x, w: ops.linear(x, w), weight, x), weight @ x)


def test_halves_are_summed_in_float32_and_rounded_once(evaluate):
    x, weight = torch.ones(1, 257).bfloat16(), torch.ones(1, 257).bfloat16()
    bias = torch.tensor([-256.0]).bfloat16()
    # 257 is no bfloat16, and nor could a bfloat16 sum pass 256.
    assert evaluate(lambda ops, *values: ops.linear(*values), x, weight, bias).item() == 1


@pytest.mark.parametrize("second", LAYOUTS)
@pytest.mark.parametrize("first", LAYOUTS)
@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
@pytest.mark.sweep(every=5)
def test_every_size_and_transpose(sizes, first, second):
    assert_multiplies(sizes, torch.float32, (first, second), static=False)
    assert_multiplies(sizes, torch.bfloat16, (first, second), static=True)


@pytest.mark.parametrize("layouts", [("strided", "misaligned"), ("misaligned", "strided")], ids=str)
@pytest.mark.parametrize("size", ["a few rows", "a short side", "tiles"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
def test_strided_and_misaligned_operands(dtype, size, layouts):
    assert_multiplies(SIZES[size], dtype, layouts, static=False)


@on_cpu
@pytest.mark.parametrize("layouts", [("rows", "columns"), ("columns", "rows")], ids=str)
@pytest.mark.parametrize("size", ["one row", "a few rows", "a short side", "tiles", "odd tiles"])
@pytest.mark.parametrize("cpu", ["znver5", "neoverse-n1"])
def test_the_schedules_of_other_cpus(monkeypatch, cpu, size, layouts):
    """Zen 5's multiply bfloat16 in pairs, where the terms are even in number."""
    monkeypatch.setenv("FRIT_CPU", f"like-{cpu}")
    assert_multiplies(SIZES[size], torch.bfloat16, layouts, static=size != "tiles")


@pytest.mark.parametrize("sizes", [(2, 40_000, 9), (140, 4200, 260)], ids=str)
def test_sums_too_long_for_one_block(sizes):
    assert_multiplies(sizes, torch.float32, ("rows", "columns"), static=False)


@pytest.mark.parametrize("rows", [3, 150])
def test_infinities_stay_in_their_own_rows_and_columns(rows):
    a, b = whole(rows, 37).abs() + 1, laid_out(whole(37, 21).abs() + 1, "columns")
    a[-1, -1], b[-1, -1] = torch.inf, torch.nan
    (product,) = define(matmul, a, b).execute([a, b])
    assert_exact(product, a @ b)


def test_a_weight_that_changes_in_place_is_read_again():
    a, b = whole(150, 64), whole(64, 48, seed=1)
    fd = define(matmul, a, b)
    fd.execute([a, b])
    b.numpy()[:] += 1
    assert_exact(fd.execute([a, b])[0], a @ b)


@on_cpu
def test_the_number_of_threads_changes_no_bit():
    a, b = torch.randn(300, 700), torch.randn(700, 600)
    fd, threads = define(matmul, a, b), torch.get_num_threads()
    (expected,) = fd.execute([a, b])
    try:
        torch.set_num_threads(3)
        assert_exact(fd.execute([a, b])[0], expected)
    finally:
        torch.set_num_threads(threads)


def test_many_lengths_compile_few_kernels(backend):
    weight = whole(300, 320)
    fd = define(lambda ops, x, w: ops.linear(x, w), whole(5, 320), weight)
    before = frit.stats().kernels_compiled
    for rows in range(1, 400, 57 if backend.is_emulated else 3):
        x = whole(rows, 320, seed=rows)
        assert_exact(fd.execute([x, weight])[0], x @ weight.T)
    assert frit.stats().kernels_compiled - before <= 4


def test_validate_allows_for_the_order_of_a_sum_and_no_more():
    a, b = 100 * torch.randn(20, 3000), 100 * torch.randn(3000, 20)
    fd = define(matmul, a, b)
    (product,) = fd.validate([a, b])
    with pytest.raises(frit.Error, match="differs in"):
        fd.validate([a, b], [product + 1000])


MISTAKES = {
    "inner sizes": (
        "matmul",
        [(3, 7), (6, 5)],
        "matmul: cannot multiply float32[3, 7] by float32[6, 5]: the inner sizes 7 and 6 differ",
    ),
    "vectors": (
        "matmul",
        [(7,), (6,)],
        "matmul: cannot multiply float32[7] by float32[6]: the inner sizes 7 and 6 differ",
    ),
    "batches": (
        "matmul",
        [(4, 2, 3, 7), (3, 7, 5)],
        "matmul: cannot multiply float32[4, 2, 3, 7] by float32[3, 7, 5]: the batch extents 2 and "
        "3 differ, and neither is 1",
    ),
    "weight": (
        "linear",
        [(2, 3, 7), (5, 6)],
        "linear: cannot multiply float32[2, 3, 7] by the transpose of float32[5, 6]: the inner "
        "sizes 7 and 6 differ",
    ),
    "bias": ("linear", [(3, 7), (5, 7), (4,)], "linear: the shapes [3, 5] and "),
}


@pytest.mark.parametrize("static", [False, True], ids=["at run time", "in the definition"])
@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=MISTAKES)
def test_shapes_that_do_not_fit_are_both_shown(mistake, static):
    operator, shapes, message = mistake
    inputs = [whole(*shape) for shape in shapes]

    def definition():
        return define(lambda ops, *values: getattr(ops, operator)(*values), *inputs, static=static)

    attempt = definition if static else partial(definition().execute, inputs)
    with pytest.raises(frit.Error, match=re.escape(message)):
        attempt()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (
            [whole(3, 7), whole(7, 5).half()],
            r"float32\[3, 7\] by float16\[7, 5\]: the dtypes differ",
        ),
        (
            [whole(3, 7).int(), whole(7, 5).int()],
            r"int32\[3, 7\] by int32\[7, 5\]: .* neither floating nor int8",
        ),
        ([whole(), whole(7, 5)], r"float32\[\] by float32\[7, 5\]: each needs at least one axis"),
    ],
    ids=["dtypes", "integers", "no axis"],
)
def test_operands_that_cannot_be_multiplied(inputs, message):
    with pytest.raises(frit.Error, match=message):
        define(matmul, *inputs, static=True)


@on_cpu
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_packed_halves_are_multiplied_with_no_conversion(dtype):
    inputs = [torch.ones(300, 256, dtype=dtype), torch.ones(320, 256, dtype=dtype)]
    fd = define(lambda ops, x, weight: ops.linear(x, weight), *inputs, static=True)
    (kernel,) = fd.explain(inputs, "cpu:x86-64-v3").kernels
    blocks = re.split(r"^\S+:$", kernel.source, flags=re.MULTILINE)
    multiplying = [block for block in blocks if re.search(r"call .*@llvm\.fma", block)]
    assert multiplying
    assert not any(re.search("fcmp|fptrunc|fpext", block) for block in multiplying)


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns", "bias", "message"),
    [
        (2, 1, [5], r"bias \[5\] does not fit the result \[2, 1\]; give it one element"),
        (1, 5, [2, 5], r"bias \[2, 5\] does not fit the result \[1, 5\]"),
        (2, 5, [1, 2, 5], "has more axes than the result"),
    ],
)
def test_a_bias_cannot_enlarge_the_result(rows, columns, bias, message, static):
    inputs = [torch.ones(shape) for shape in ([rows, 3], [columns, 3], bias)]
    with pytest.raises(frit.BadValueError, match=f"^linear: .*{message}"):
        define(lambda ops, *args: ops.linear(*args), *inputs, static=static).execute(inputs)


@on_cpu
def test_widened_bfloat16_is_multiplied_as_float32_and_keeps_subnormals():
    def product(ops, a, b):
        return ops.cast(a, frit.DataType.Float) @ ops.cast(b, frit.DataType.Float)

    inputs = [torch.full([40, 64], value, dtype=torch.bfloat16) for value in (2.0**-130, 2.0**100)]
    inputs[1] = inputs[1].T
    (result,) = define(product, *inputs).execute(inputs)
    assert torch.equal(result, torch.full([40, 40], 64 * 2.0**-30))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_a_wider_result_keeps_the_sums_of_halves_unrounded(dtype):
    inputs = [torch.ones(3, 4099, dtype=dtype), torch.ones(4099, 5, dtype=dtype)]
    fd = define(lambda ops, a, b: ops.matmul(a, b, dtype=frit.DataType.Float), *inputs)
    assert torch.equal(fd.execute(inputs)[0], torch.full([3, 5], 4099.0))
