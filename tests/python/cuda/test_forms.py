"""Each form that a GPU's kernel takes: that it is chosen, and that its answer is right."""

import emulator
import pytest
import torch
from backends import on_both_and_a_tiny_gpu, on_cuda
from programs import TorchOps, as_list, define, noise, reversed_in_memory

import frit

pytestmark = pytest.mark.emulator
on_tiny = pytest.mark.backends("tiny")


def run(program, *inputs, shapes=None):
    """Checks the answer against float64, and gives the report."""
    fd = define(program, inputs, shapes)
    exact = program(TorchOps, *(x.double() if x.is_floating_point() else x for x in inputs))
    for ours, theirs in zip(fd.execute(inputs), as_list(exact), strict=True):
        rounding = max(torch.finfo(ours.dtype).eps, 2e-5) if ours.is_floating_point() else 0
        atol = rounding * float(theirs.abs().max())
        torch.testing.assert_close(ours.double(), theirs.double(), rtol=0, atol=atol)
    return fd.explain(inputs)


def only_kernel(report):
    (kernel,) = report.kernels
    (launch,) = kernel.launches
    return kernel, launch


def softmax(ops, x):
    return ops.softmax(x, -1)


@on_tiny
@pytest.mark.parametrize("length", [8, 32, 100, 197, 512])
def test_a_short_row_needs_only_shuffles(length):
    kernel, launch = only_kernel(run(softmax, noise(600, length)))
    assert "shfl.sync" in kernel.ptx
    assert "bar.sync" not in kernel.ptx
    assert launch.shared_bytes == 0


@on_cuda
@pytest.mark.parametrize("length", [2048, 5000, 16384])
def test_a_row_stays_in_the_registers_of_a_block(length):
    kernel, launch = only_kernel(run(softmax, noise(70, length)))
    assert launch.blocks == 70
    # One word from each thread, for each of the two passes.
    assert launch.shared_bytes == 2 * 4 * launch.threads
    assert "for (int i" not in kernel.source
    assert emulator.bank_conflicts() == 0


@on_cuda
def test_a_longer_row_stays_in_shared_memory_past_48_kb():
    _, launch = only_kernel(run(softmax, noise(3, 25000)))
    assert launch.shared_bytes > 4 * 25000
    assert emulator.launches()[0].shared_bytes == launch.shared_bytes


@on_tiny
@pytest.mark.parametrize("program", [softmax, lambda ops, x: ops.layer_norm(x, [9000])])
def test_a_row_that_fits_nowhere_is_read_once_to_reduce_and_once_to_write(program):
    kernel, launch = only_kernel(run(program, noise(5, 9000)))
    assert launch.shared_bytes < 2048
    assert [(a.tensor, a.vector_width) for a in kernel.accesses].count(("in0", 4)) == 2


@on_tiny
@pytest.mark.parametrize("shape", [(100_003,), (20_000, 3), (700, 300)])
def test_the_whole_grid_shares_a_reduction_with_few_rows(shape):
    report = run(lambda ops, x: ops.sum(x, [0]), noise(*shape))
    first, second = report.kernels
    assert first.launches[0].blocks >= 4
    assert 8 * second.bytes_moved < first.bytes_moved


@on_tiny
def test_the_whole_grid_shares_what_follows_such_a_reduction():
    report = run(softmax, noise(1, 100_000))
    assert report.kernels[-1].launches[0].blocks >= 16


@on_cuda
def test_reductions_in_one_pass_share_their_barrier():
    def three(ops, x):
        return ops.sum(x, [1]), ops.max(x, [1]), ops.sum(x * x, [1])

    kernel, _ = only_kernel(run(three, noise(4, 4096)))
    assert kernel.source.count("__syncthreads") == 1


@on_both_and_a_tiny_gpu
@pytest.mark.parametrize("axis", [0, 1])
def test_welford_is_stable_far_from_zero(axis):
    x = noise(300, 700) + 1e4
    run(lambda ops, x: tuple(ops.welford(x, [axis]))[:2], x)


@on_tiny
@pytest.mark.parametrize("shape", [(64, 256), (75, 200), (4, 40, 96)])
def test_columns_are_summed_while_each_row_is_in_registers(shape):
    def both_ways(ops, x):
        centred = x - ops.unsqueeze(ops.mean(x, [-1]), -1)
        return centred, ops.sum(x * centred, list(range(x.ndim - 1)))

    report = run(both_ways, noise(*shape))
    assert [access.tensor for access in report.kernels[0].accesses].count("in0") == 1


@on_cuda
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int64])
@pytest.mark.parametrize("shape", [(128, 256), (200, 136), (131, 67)])
def test_a_transpose_has_no_bank_conflict(shape, dtype):
    x, y = ((8 * noise(*shape, seed=seed)).to(dtype) for seed in range(2))
    kernel, launch = only_kernel(run(lambda ops, x, y: x + y, x, reversed_in_memory(y)))
    assert kernel.scheduler == "transpose"
    assert launch.shared_bytes > 0
    assert emulator.bank_conflicts() == 0


@on_cuda
def test_rows_of_an_odd_length_are_stored_whole_vectors_at_a_time():
    def add_row(ops, x, row):
        return x + ops.expand(ops.unsqueeze(row, 0), [300, 197])

    kernel, _ = only_kernel(run(add_row, noise(300, 197), noise(197)))
    widths = {access.tensor: access.vector_width for access in kernel.accesses}
    assert widths == {"in0": 4, "in1": 1, "out0": 4}


@on_cuda
def test_an_aligned_call_does_not_inherit_the_plan_of_an_odd_one():
    odd, even = noise(40, 1001), noise(40, 1000)
    fd = define(softmax, [odd], [[-1, -1]])
    for x in (odd, even, odd):
        torch.testing.assert_close(fd.execute([x])[0], x.softmax(-1))
        (kernel,) = fd.explain([x]).kernels
        assert {a.vector_width for a in kernel.accesses if a.tensor == "out0"} == {4}
        assert ("store_float32(out0" in kernel.source) == (x is odd)


@on_cuda
def test_rows_of_many_lengths_share_few_kernels():
    fd = define(softmax, [noise(1, 1)], [[-1, -1]])
    before = frit.stats().kernels_compiled
    for length in range(1032, 2049, 56):
        x = noise(20, length)
        torch.testing.assert_close(fd.execute([x])[0], x.softmax(-1))
    assert frit.stats().kernels_compiled - before == 1


@on_both_and_a_tiny_gpu
@pytest.mark.parametrize(("shape", "axis"), [((3, 5000), 1), ((700, 20), 1), ((90, 300), 0)])
def test_threads_scan_a_row_together(shape, axis):
    run(lambda ops, x: ops.cumsum(x, axis), noise(*shape))


@on_cuda
def test_indices_are_64_bits_wide_where_they_must_be():
    # Expanded, so that two billion elements take no memory; only their far corner is computed.
    def corner(ops, x):
        far = ops.flatten(ops.expand(x, [1 << 21, 1024]))
        return ops.sin(ops.slice(far, [(1 << 31) - 3000], [1 << 31], [1]))

    x = noise(1, 1024)
    fd = define(corner, [x])
    torch.testing.assert_close(fd.execute([x])[0], x[0].repeat(3)[-3000:].sin())
    assert "const long long thread" in fd.explain([x]).kernels[0].source


@on_cuda
@pytest.mark.parametrize("columns", [1, 64])
def test_of_many_updates_to_one_element_the_last_stays(columns):
    base, updates = noise(50, columns), noise(3000, columns, seed=1)
    rows = torch.randint(45, (3000, 1), generator=torch.Generator().manual_seed(0))

    def overwrite(ops, base, rows, updates):
        return ops.scatter(base, ops.expand(rows, [3000, columns]), updates, 0)

    expected = base.clone()
    for row, update in zip(rows[:, 0].tolist(), updates, strict=True):
        expected[row] = update
    fd = define(overwrite, [base, rows, updates])
    assert torch.equal(fd.execute([base, rows, updates])[0], expected)
    last = fd.explain([base, rows, updates]).kernels[-1]
    assert last.scheduler == "scatter"
    assert not any(loop.binding == "serial" for loop in last.loops)


@on_tiny
def test_a_row_of_three_has_one_thread():
    kernel, _ = only_kernel(run(lambda ops, x: ops.sum(x, [1]), noise(9000, 3)))
    assert "shfl.sync" not in kernel.ptx
