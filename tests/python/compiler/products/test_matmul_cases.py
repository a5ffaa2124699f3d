"""A product and what is pointwise over it are one kernel. The rest is cut off, with a reason."""

import pytest
import torch
from backends import on_both, on_cpu
from fusions import define
from products import assert_exact, laid_out, whole
from programs import accesses, assert_one_kernel, assert_vectorised, noise, schedulers

import frit
from frit import DataType

pytestmark = on_both

M, K, N = 200, 72, 136


def checked(program, *inputs, static=True):
    """The report of `program`, whose answer is the interpreter's."""
    fd = define(program, *inputs, static=static)
    fd.validate(inputs)
    return fd.explain(inputs)


def one_kernel(program, *inputs, static=True):
    report = checked(program, *inputs, static=static)
    assert_one_kernel(report, "matmul")
    return report.kernels[0]


def layer(rows=M, dtype=torch.float32):
    """An input, a weight, a bias and a residual."""
    shapes = [(rows, K), (N, K), (N,), (rows, N)]
    return [noise(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]


def with_pre_activation(ops, x, w, b, r):
    y = ops.linear(x, w, b)
    return y, ops.gelu(y)


def in_two_shapes(ops, x, w, b, r):
    y = ops.linear(x, w, b)
    return y + r, ops.permute(ops.reshape(ops.relu(y), [-1, 17, 8]), [1, 0, 2])


EPILOGUES = {
    "bias": lambda ops, x, w, b, r: ops.linear(x, w, b),
    "relu": lambda ops, x, w, b, r: ops.relu(ops.linear(x, w)),
    "gelu": lambda ops, x, w, b, r: ops.gelu(ops.linear(x, w, b)),
    "cast": lambda ops, x, w, b, r: ops.cast(ops.linear(x, w), DataType.Half),
    "alpha and beta": lambda ops, x, w, b, r: 0.5 * ops.linear(x, w) + 2.0 * r,
    "residual": lambda ops, x, w, b, r: ops.linear(x, w, b) + r,
    "pre-activation": with_pre_activation,
    "outputs of two shapes": in_two_shapes,
    "inputs that are joined": lambda ops, x, w, b, r: ops.linear(x, w) + ops.cat([b[9:], b[:9]]),
    "a new axis": lambda ops, x, w, b, r: ops.linear(x, w) + r[None],
}


@pytest.mark.parametrize("rows", [2, M])
@pytest.mark.parametrize("epilogue", EPILOGUES.values(), ids=EPILOGUES)
def test_an_epilogue_is_fused(epilogue, rows):
    kernel = one_kernel(epilogue, *layer(rows), static=rows == M)
    assert_vectorised(kernel, "out0")


def test_halves_are_fused_too():
    def residual(ops, *inputs):
        return ops.cast(EPILOGUES["residual"](ops, *inputs), DataType.BFloat16)

    kernel = one_kernel(residual, *layer(dtype=torch.bfloat16))
    assert_vectorised(kernel, "in2", "in3", "out0", dtype=torch.bfloat16)


def test_the_result_is_written_once():
    inputs = layer()
    report = checked(EPILOGUES["residual"], *inputs)
    assert report.bytes_moved == sum(x.nbytes for x in inputs) + inputs[3].nbytes


@pytest.mark.parametrize("rows", [1, M])
def test_a_gate_of_two_products_is_one_kernel(rows):
    def gate(ops, x, w, v):
        return ops.silu(ops.linear(x, w)) * ops.linear(x, v)

    one_kernel(gate, noise(rows, K), noise(N, K, seed=1), noise(N, K, seed=2))


def test_products_of_other_depths_and_dtypes_share_an_epilogue():
    inputs = [noise(M, K), noise(K, N, seed=1), *(noise(*s).half() for s in [(M, 5), (5, N)])]
    one_kernel(lambda ops, a, b, c, d: a @ b + c @ d, *inputs)


def test_an_operand_may_be_both_factors_and_an_input_of_the_epilogue():
    one_kernel(lambda ops, x: x @ x + ops.transpose(x, 0, 1), noise(150, 150))


def test_a_batch_of_rows_against_one_weight_is_one_product():
    batched = one_kernel(lambda ops, x, w: ops.linear(x, w), noise(50, 4, K), noise(N, K))
    flat = one_kernel(lambda ops, x, w: ops.linear(x, w), noise(200, K), noise(N, K))
    assert [loop.extent for loop in batched.loops] == [loop.extent for loop in flat.loops]


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize(("heads", "size"), [(12, 64), (5, 20), (2, 300)])
def test_a_split_into_heads_is_fused(heads, size, static):
    def project(ops, x, w, b):
        y = ops.reshape(ops.linear(x, w, b), [x.size(0), x.size(1), -1, size])
        return ops.stride_order(ops.transpose(y, 1, 2), [3, 2, 1, 0])

    inputs = noise(2, 77, 40), noise(heads * size, 40, seed=1), noise(heads * size, seed=2)
    assert_vectorised(one_kernel(project, *inputs, static=static), "in2", "out0")


def test_a_reshape_that_no_factoring_cancels_is_fused():
    def program(ops, a, b, r):
        return ops.transpose(ops.reshape(a @ b, [20, 30]), 0, 1) + r

    one_kernel(program, noise(30, 9), noise(9, 20), noise(30, 20))


def test_a_transposed_output_is_stored_in_vectors():
    def program(ops, a, b):
        return ops.stride_order(ops.transpose(a @ b, 0, 1), [1, 0])

    assert_vectorised(one_kernel(program, noise(M, K), noise(K, N)), "out0")


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
def test_a_transposed_epilogue_input_has_a_width_of_its_own(static):
    def program(ops, x, w, b, r, turned):
        return ops.linear(x, w, b) + r + ops.transpose(turned, 0, 1)

    kernel = one_kernel(program, *layer(), noise(N, M).half(), static=static)
    assert_vectorised(kernel, "in2", "in3", "out0")
    assert_vectorised(kernel, "in4", dtype=torch.float16)


def test_a_strided_epilogue_input_does_not_slow_the_others():
    x, w, b, _ = layer()
    kernel = one_kernel(EPILOGUES["residual"], x, w, b, noise(M, 11 * N)[:, ::11])
    assert_vectorised(kernel, "in2", "out0")
    assert {access.vector_width for access in accesses(kernel, "in3")} == {1}


@pytest.mark.parametrize("rows", [3, M])
def test_slices_transposes_and_casts_of_operands_cost_no_pass(rows):
    def program(ops, a, stack):
        first = ops.cast(ops.transpose(a, 0, 1)[1:, 2:], DataType.BFloat16)
        return first @ stack[1, ::-1, 5:]

    one_kernel(program, noise(K + 2, rows + 1), noise(2, K, N + 5).bfloat16())


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_few_rows_read_the_weight_in_vectors_and_do_not_pack_it(dtype, layout):
    x, weight = noise(4, 512, dtype=dtype), laid_out(noise(512, 640, dtype=dtype), layout)
    kernel = one_kernel(lambda ops, x, w: x @ w, x, weight)
    assert_vectorised(kernel, "in1")
    stored = {access.tensor for access in kernel.accesses if access.is_store}
    assert stored == {"out0", "scratch0"}


REFUSALS = {
    "softmax": (lambda ops, y: ops.softmax(y, 1), "a reduction, which is not pointwise"),
    "sum": (lambda ops, y: ops.sum(ops.reshape(y, [-1, 8]), [0]), "a reduction after a product"),
    "layer norm": (lambda ops, y: ops.layer_norm(y, [N]), "product"),
    "rms norm": (lambda ops, y: ops.rms_norm(y, [N]), "reduction"),
    "slice": (lambda ops, y: y[:, :64] * y[:, 64:128], "a slice after a product"),
    "cat": (lambda ops, y: ops.cat([y, y], 1), "a cat after a product"),
    "scan": (lambda ops, y: ops.cumsum(y, 1), "a scan after a product"),
    "broadcast": (lambda ops, y: ops.expand(y, [2, -1, -1]), "a broadcast after a product"),
    "its own transpose": (lambda ops, y: y + ops.transpose(y, 0, 1), "in another order"),
}


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
def test_what_is_not_pointwise_is_cut_off(refusal):
    consumer, reason = refusal
    x, w, b, _ = layer(N)
    report = checked(lambda ops, x, w, b: consumer(ops, ops.relu(ops.linear(x, w, b))), x, w, b)
    assert len(report.kernels) == 2, str(report)
    assert schedulers(report).count("matmul") == 1
    (cut,) = report.cuts
    assert reason in cut.reason
    assert cut.bytes == 4 * N * N


def test_the_cut_is_after_the_rounding_to_a_half():
    x, w, b, _ = layer(dtype=torch.bfloat16)
    report = checked(lambda ops, x, w, b: ops.softmax(ops.linear(x, w, b), 1), x, w, b)
    assert report.intermediate_bytes == 2 * M * N


def test_an_operand_that_is_computed_is_computed_once_and_still_multiplied():
    report = checked(lambda ops, a, b: ops.exp(a) @ ops.softmax(b, 0), noise(M, K), noise(K, N))
    assert schedulers(report)[-1] == "matmul"
    assert "matmul" not in schedulers(report)[:-1]
    assert {cut.reason for cut in report.cuts} == {
        "a product reads it, and would compute it again for every tile"
    }


@pytest.mark.parametrize("rows", [1, M])
@pytest.mark.parametrize("dtype", [DataType.Float, DataType.Half], ids=str)
def test_a_product_decodes_an_operand_that_is_smaller_in_memory(rows, dtype):
    def program(ops, x, packed, scales):
        levels = ops.cat([packed & 15, packed >> 4], 2)
        weight = ops.reshape((ops.cast(levels, DataType.Float) - 8.0) * scales, [N, -1])
        return ops.linear(ops.cast(x, dtype), ops.cast(weight, dtype))

    packed = torch.randint(256, (N, 10, 16), dtype=torch.uint8)
    one_kernel(program, whole(rows, 320), packed, whole(N, 10, 1, seed=1))


def test_a_constant_operand():
    report = checked(lambda ops, b: ops.full([3, K], 2.0, DataType.Float) @ b, noise(K, N))
    assert schedulers(report) == ["pointwise", "matmul"]


def test_a_wide_mlp_is_its_norm_and_two_products():
    def mlp(ops, x, up, down):
        return x + ops.linear(ops.gelu(ops.linear(ops.layer_norm(x, [300]), up)), down)

    report = checked(mlp, noise(M, 300), noise(N, 300) / 16, noise(300, N) / 8)
    assert schedulers(report) == ["normalization", "matmul", "matmul"]


def test_products_that_do_not_meet_have_a_kernel_each():
    def program(ops, x, w, b, r):
        return ops.linear(x, w), r @ w, b * 2.0

    assert sorted(schedulers(checked(program, *layer()))) == ["matmul", "matmul", "pointwise"]


@pytest.mark.parametrize("is_read_again", [False, True])
def test_a_product_is_added_to_its_target_in_place(is_read_again):
    a, b, target = whole(M, K), whole(K, N, seed=1), whole(M, N, seed=2)
    old = target.clone()
    with frit.FusionDefinition() as fd:
        first, second, total = map(fd.from_array, (a, b, target))
        fd.add_output(total + first @ second, alias_input=total)
        if is_read_again:
            fd.add_output(total * 2.0)
    outputs = fd.execute([a, b, target])
    assert_exact(target, old + a @ b)
    assert_exact(outputs, [2 * old] if is_read_again else [])
    if not is_read_again:
        assert_one_kernel(fd.explain([a, b, target]), "matmul")


@on_cpu
@pytest.mark.parametrize("rows", [1, M])
@pytest.mark.parametrize(
    ("target", "dtype", "instruction"),
    [
        ("cpu:znver5", torch.bfloat16, "llvm.x86.avx512bf16.dpbf16ps.512"),
        ("cpu:znver5", torch.float32, "llvm.fma.v16f32"),
        ("cpu:skylake-avx512", torch.bfloat16, "llvm.fma.v16f32"),
        ("cpu:x86-64-v3", torch.float64, "llvm.fma.v4f64"),
        ("cpu:aarch64", torch.float16, "llvm.fma.v4f32"),
    ],
    ids=str,
)
def test_each_cpu_multiplies_with_its_widest_instruction(target, dtype, instruction, rows):
    inputs = layer(rows, dtype)
    (kernel,) = define(EPILOGUES["bias"], *inputs).explain(inputs, target).kernels
    assert instruction in kernel.source


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("sizes", [(1, 1 << 18, 1), (40, 8192, 70), (3, 70_001, 5)], ids=str)
def test_threads_divide_a_long_k_if_the_result_is_small(sizes, static):
    m, k, n = sizes
    a, b = whole(m, k), whole(k, n, seed=1)
    fd = define(lambda ops, a, b: ops.relu(a @ b), a, b, static=static)
    assert_exact(fd.execute([a, b])[0], (a @ b).relu())
    partial_sums = max(cut.bytes for cut in fd.explain([a, b]).cuts)
    assert 4 <= partial_sums // (4 * m * n) <= 512
