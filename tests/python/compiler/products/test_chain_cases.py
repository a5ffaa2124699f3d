"""Chains of products that are written out: their results, and that they store no scores."""

import math

import pytest
import torch
from backends import on_both, on_cpu, on_cuda
from fusions import define, interpret
from products import whole

import frit
from frit import DataType

pytestmark = on_both

QUERIES, KEYS, SIZE = 150, 330, 16


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def operands(queries=QUERIES, keys=KEYS):
    return [noise(2, n, SIZE, seed=seed) for seed, n in enumerate([queries, keys, keys])]


def scores(ops, query, key):
    return query @ ops.transpose(key, -1, -2)


def distances(ops, x):
    return ops.unsqueeze(ops.iota(x.size(-2)), 1) - ops.iota(x.size(-1))


def masked_attention(is_visible):
    def attend(ops, query, key, value):
        x = scores(ops, query, key)
        return ops.softmax(ops.where(is_visible(ops, distances(ops, x)), x, -math.inf), -1) @ value

    return attend


causal = masked_attention(lambda ops, distance: distance >= 0)


def chains_in(report):
    return [kernel for kernel in report.kernels if kernel.scheduler == "chain"]


def check(body, inputs, chains=1, static=True):
    fd = define(body, *inputs, static=static)
    expected = interpret(fd, inputs)
    torch.testing.assert_close(fd.execute(inputs), expected, rtol=1e-4, atol=1e-4, equal_nan=True)
    report = fd.explain(inputs)
    assert len(chains_in(report)) == chains
    assert chains == 0 or report.intermediate_bytes < inputs[0].shape[-2] * KEYS * 4
    return report


CHAINS = {
    "attention": lambda ops, q, k, v: ops.softmax(scores(ops, q, k) * 0.25, -1) @ v,
    "capped": lambda ops, q, k, v: ops.softmax(ops.tanh(scores(ops, q, k)) * 5, -1) @ v,
    "no softmax": lambda ops, q, k, v: ops.relu(scores(ops, q, k)) @ v,
    "gated": lambda ops, q, k, v: (ops.silu(scores(ops, q, k)) * scores(ops, q, v)) @ v,
    "along the columns": lambda ops, q, k, v: (
        ops.transpose(ops.softmax(scores(ops, k, q), -2), -1, -2) @ v
    ),
    "normalised": lambda ops, q, k, v: ops.layer_norm(scores(ops, q, k), [k.size(1)]) @ v,
    "nearest": lambda ops, q, k, v: ops.argmax(scores(ops, q, k), -1),
    "an operand that a later pass reads": lambda ops, q, k, v: (
        (x := ops.tanh(scores(ops, q, k))) @ v,
        ops.sum(x * ops.max(x, [-1], True), [-1], True),
    ),
    "heads last": lambda ops, q, k, v: ops.flatten(
        ops.permute(ops.softmax(scores(ops, q, k), -1) @ v, [1, 0, 2]), 1, 2
    ),
}


@pytest.mark.parametrize("queries", [QUERIES, 3])
@pytest.mark.parametrize("body", CHAINS.values(), ids=CHAINS)
def test_a_chain_is_one_kernel(body, queries):
    assert len(check(body, operands(queries)).kernels) == 1


@on_cpu
def test_one_plan_serves_other_lengths():
    fd = define(causal, *operands())
    fd.execute(operands(300))
    compiled = frit.stats().kernels_compiled
    for queries in (100, 129, 1000):
        inputs = operands(queries)
        torch.testing.assert_close(fd.execute(inputs), interpret(fd, inputs), rtol=1e-4, atol=1e-4)
    assert frit.stats().kernels_compiled == compiled


def both_axes(ops, query, key, value):
    x = scores(ops, query, key)
    weights = ops.softmax(ops.where(distances(ops, x) >= 0, x, -math.inf), -1)
    gradient = ops.where(distances(ops, x) >= 0, weights, 0.0)
    return weights @ value, ops.transpose(gradient, -1, -2) @ query


def test_consumers_along_both_axes_make_two_chains_if_threads_would_be_idle(monkeypatch):
    monkeypatch.setenv("FRIT_CPU", "like-znver5")
    check(both_axes, operands(), chains=2)


@on_cpu
@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("cpu", ["like-znver3", "like-znver5", "like-neoverse-n1"])
@pytest.mark.parametrize(
    ("batch", "queries", "width"), [(32, 150, 16), (33, 70, 21), (2, 700, 5), (1, 2100, 8)]
)
def test_one_chain_sums_along_both_axes(batch, queries, width, cpu, static, monkeypatch):
    monkeypatch.setenv("FRIT_CPU", cpu)
    inputs = [noise(batch, n, width, seed=seed) for seed, n in enumerate([queries, KEYS, KEYS])]
    report = check(both_axes, inputs, static=static)
    assert any("which blocks a mask covers" in cut.reason for cut in report.cuts)


@on_cpu
@pytest.mark.parametrize("junk", [math.nan, math.inf])
def test_a_sum_over_the_rows_meets_what_is_not_finite_under_its_mask(junk, monkeypatch):
    monkeypatch.setenv("FRIT_CPU", "like-znver3")
    query, key, value = (noise(32, n, SIZE, seed=n) for n in (QUERIES, KEYS, KEYS))
    query[1, 0, 3] = value[2, -1, 0] = junk
    check(both_axes, [query, key, value])


def test_scores_that_are_needed_anyway_are_computed_once():
    def with_weights(ops, query, key, value):
        weights = ops.softmax(scores(ops, query, key), -1)
        return weights @ value, weights

    check(with_weights, operands(), chains=0)


def test_a_consumer_that_needs_an_earlier_one_in_memory_has_a_later_chain():
    def rescaled(ops, query, key, value):
        x = scores(ops, query, key)
        return x @ (value * ops.max(x))

    check(rescaled, [whole(2, n, SIZE, seed=n) for n in (QUERIES, KEYS, KEYS)], chains=2)


def loss(ops, query, key, labels):
    return ops.take_along_axis(ops.log_softmax(scores(ops, query, key), -1), labels, -1)


@on_cpu
def test_a_loss_picks_its_label_in_the_chain_and_checks_it():
    labels = torch.randint(KEYS, (2, QUERIES, 1), generator=torch.Generator().manual_seed(0))
    inputs = [*operands()[:2], labels]
    check(loss, inputs)
    labels[1, 77] = KEYS
    with pytest.raises(IndexError, match=str(KEYS)):
        define(loss, *inputs).execute(inputs)


@on_cpu
@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
def test_a_loss_takes_a_vocabulary_that_outgrows_the_cache_in_parts(static, monkeypatch):
    monkeypatch.setenv("FRIT_CPU", "like-znver3")
    labels = torch.randint(5003, (2, 600, 1), generator=torch.Generator().manual_seed(0))
    labels[0, :2, 0] = torch.tensor([0, 5002])
    inputs = [*operands(600, 5003)[:2], labels]
    fd = define(loss, *inputs, static=static)
    torch.testing.assert_close(fd.execute(inputs), interpret(fd, inputs), rtol=1e-4, atol=1e-4)
    assert len(chains_in(fd.explain(inputs))) == 2  # The equal parts, and the rest.
    labels[1, 77] = 5003
    with pytest.raises(IndexError, match="5003"):
        fd.execute(inputs)


MASKS = {
    "causal": lambda ops, distance: distance >= 0,
    "window": lambda ops, distance: ops.abs(distance) < 40,
    "two windows": lambda ops, distance: ((distance >= 0) & (distance < 9)) | (distance < -290),
    "stripes": lambda ops, distance: ops.eq(distance // 120 % 2, 0),
    "rows with nothing": lambda ops, distance: distance > 100,
}


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("is_visible", MASKS.values(), ids=MASKS)
def test_masked_blocks_are_skipped(is_visible, static):
    report = check(masked_attention(is_visible), operands(), static=static)
    assert any("which blocks a mask covers" in cut.reason for cut in report.cuts)


@pytest.mark.parametrize("junk", [math.nan, math.inf, -math.inf])
def test_zero_times_what_is_not_finite_is_nan_under_a_mask_too(junk):
    query, key, value = operands()
    value[1, -1, 3] = key[0, -1] = junk
    check(causal, [query, key, value])
    (output,) = define(causal, query, key, value).execute([query, key, value])
    assert output[1, :, 3].isnan().all()
    assert output.isnan().sum() == QUERIES


def test_positions_that_wrap_are_not_skipped():
    def shifted(ops, query, key, value, offset):
        x = scores(ops, query, key)
        return ops.where(distances(ops, x) + offset < 0, x, 0.0) @ value

    check(shifted, [*operands(), 2**63 - 5])


@on_cpu
@pytest.mark.parametrize("cpu", ["x86-64-v3", "like-znver5", "like-neoverse-n1"])
@pytest.mark.parametrize("dtype", [DataType.BFloat16, DataType.Double])
def test_other_cpus_and_dtypes(cpu, dtype, monkeypatch):
    def in_dtype(ops, *tensors):
        query, key, value = (ops.cast(x, dtype) for x in tensors)
        x = ops.matmul(query, ops.transpose(key, -1, -2), dtype=DataType.Float)
        return ops.matmul(ops.cast(ops.clamp(x, -2, 2), dtype), value, dtype=DataType.Float)

    monkeypatch.setenv("FRIT_CPU", cpu)
    check(in_dtype, [whole(2, n, SIZE, seed=n) for n in (QUERIES, KEYS, KEYS)])


def test_a_chain_may_read_what_another_gives_only_to_a_view():
    def program(ops, query, key, value):
        mixed = ops.relu(scores(ops, query, key)) @ value
        peaks = ops.max(scores(ops, mixed, key), [-1])
        totals = ops.sum(scores(ops, query, value), [-1])
        return totals, ops.sum(scores(ops, query, query) - ops.unsqueeze(peaks, 1), [-1])

    check(program, [whole(2, n, SIZE, seed=n) for n in (QUERIES, KEYS, KEYS)], chains=4)


@on_cpu
def test_a_long_row_is_summed_accurately():
    query, key = torch.full((512, 1), 0.1), torch.ones(1 << 20, 1)
    fd = define(lambda ops, query, key: ops.sum(scores(ops, query, key), [-1]), query, key)
    assert chains_in(fd.explain([query, key]))
    torch.testing.assert_close(
        fd.execute([query, key])[0], query[:, 0] * len(key), rtol=1e-6, atol=0
    )


def assert_divides_the_keys(body, inputs, static=True):
    fd = define(body, *inputs, static=static)
    expected = interpret(fd, inputs)
    torch.testing.assert_close(fd.execute(inputs), expected, rtol=1e-4, atol=1e-4, equal_nan=True)
    assert 16 in [
        math.prod(loop.extent for loop in chain.loops if loop.binding == "threads")
        for chain in chains_in(fd.explain(inputs))
    ]


@pytest.mark.parametrize(("keys", "static"), [(4096, True), (4097, True), (5000, False)])
@pytest.mark.parametrize("name", ["attention", "no softmax", "along the columns"])
def test_with_few_queries_threads_divide_the_keys(name, keys, static):
    query, key, value = operands(2, keys)
    assert_divides_the_keys(CHAINS[name], [query, key, value / 8], static)


@pytest.mark.parametrize("junk", [0, math.nan, math.inf])
@pytest.mark.parametrize("filled", [-1, 0, 700])
def test_parts_that_a_mask_covers(filled, junk):
    query, key, value = operands(1, 4100)
    value[1, 3000, 3] = junk
    attend = masked_attention(lambda ops, distance: distance >= -filled)
    assert_divides_the_keys(attend, [query, key, value])


def test_huge_values_under_a_finite_mask_do_not_overflow_their_part():
    def attend(ops, query, key, value, bias):
        return ops.softmax(scores(ops, query, key) + bias, -1) @ value

    query, key, value = operands(1, 4096)
    bias = torch.zeros(4096)
    bias[100:], value[:, 100:] = torch.finfo(torch.float32).min, 1e38
    assert_divides_the_keys(attend, [query, key, value, bias])


@pytest.mark.parametrize("name", ["normalised", "nearest"])
def test_keys_stay_together_if_the_results_could_not_be_merged(name):
    inputs = operands(2, 4096)
    fd = define(CHAINS[name], *inputs, static=True)
    torch.testing.assert_close(fd.execute(inputs), interpret(fd, inputs), rtol=1e-4, atol=1e-4)
    assert len(fd.explain(inputs).kernels) == 1


@pytest.mark.backends("cuda", "sm_75")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_gpus_of_each_kind(dtype):
    def program(ops, query, key, value):
        return ops.clamp(scores(ops, query, key), -2, 2) @ value

    inputs = [whole(2, n, SIZE, seed=n, dtype=dtype) for n in (40, KEYS, KEYS)]
    check(program, inputs)


@on_cuda
def test_both_products_of_attention_run_on_tensor_cores():
    inputs = [x.bfloat16() for x in operands()]
    fd = define(lambda ops, *tensors: ops.scaled_dot_product_attention(*tensors), *inputs)
    (kernel,) = fd.explain(inputs).kernels
    assert "mma.sync" in kernel.source
    assert "fmaf(" not in kernel.source
