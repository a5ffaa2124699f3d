"""Loops are factored until reshapes leave no div or mod, and ordered as the inputs lie in memory.

An input with its axes reversed in memory is the hard case: no two of its axes can be walked as one,
so a reshape that has not been cancelled shows in the indices.
"""

import pytest
from backends import on_both
from programs import (
    assert_vectorised,
    cut,
    define,
    divisors,
    extents,
    fuse,
    kernels_compiled_by,
    noise,
    only_kernel,
    planned,
    reversed_in_memory,
    schedulers,
)

pytestmark = on_both


def row_major(x):
    return x


each_layout = pytest.mark.parametrize("layout", [row_major, reversed_in_memory])


def fuse_in_both_layouts(scheduler, program, x, *others):
    """The kernels for ``x`` as it is, and for ``x`` reversed in memory."""
    return [fuse(scheduler, program, first, *others) for first in (x, reversed_in_memory(x))]


def permuted_then_merged(ops, x):
    return ops.sin(ops.flatten(ops.permute(x, [1, 0, 2]), 1, 2))


def flattened_twice(ops, x):
    return ops.sin(ops.flatten(x) + ops.flatten(x))


def added(ops, x, y):
    return ops.sin(x + y)


def test_loops_walk_a_permuted_and_merged_input_in_its_own_order():
    plain, _ = fuse_in_both_layouts("pointwise", permuted_then_merged, noise(16, 32, 2))
    assert extents(plain) == [16, 32, 2]
    assert not divisors(plain)


def test_a_chain_of_reshapes_cancels():
    def program(ops, x):
        for shape in ([11, 120], [11, 12, 10], [110, 12]):
            x = ops.reshape(x, shape)
        return ops.sin(x)

    plain, flipped = fuse_in_both_layouts("pointwise", program, noise(10, 11, 12))
    assert extents(plain) == [1320]
    assert extents(flipped) == [12, 11, 10]
    assert not divisors(plain) | divisors(flipped)


def test_two_reshapes_of_one_tensor_cancel():
    plain, flipped = fuse_in_both_layouts("pointwise", flattened_twice, noise(10, 11))
    assert extents(plain) == [110]
    assert extents(flipped) == [11, 10]
    assert not divisors(plain) | divisors(flipped)


def reshaped_and_sliced(ops, x, shape):
    return ops.sin(cut(ops, ops.reshape(x, shape), 1, 1))


def test_a_reshape_cancels_where_a_later_slice_keeps_to_one_factor():
    def program(ops, x):
        return reshaped_and_sliced(ops, x, [110, 12])

    _, flipped = fuse_in_both_layouts("resize", program, noise(10, 11, 12))
    assert extents(flipped) == [11, 11, 10]
    assert not divisors(flipped)


def test_a_slice_across_factors_keeps_only_its_own_reshape():
    def program(ops, x):
        return reshaped_and_sliced(ops, x, [10, 132]), reshaped_and_sliced(ops, x, [110, 12])

    _, flipped = fuse_in_both_layouts("resize", program, noise(10, 11, 12))
    assert divisors(flipped) <= {"12"}


@each_layout
def test_reshapes_cancel_above_sums_across_and_along_their_factors(layout):
    def program(ops, x):
        return tuple(ops.sin(ops.sum(ops.reshape(x, s), [1])) for s in ([10, 132], [110, 12]))

    report = planned(program, layout(noise(10, 11, 12)))
    assert schedulers(report) in (["reduction"], ["reduction"] * 2), str(report)
    assert report.intermediate_bytes == 0
    assert not any(map(divisors, report.kernels))


def test_a_reshape_cancels_above_a_slice_and_cat_that_restore_its_extent():
    def program(ops, x, y):
        rows = ops.reshape(x, [60, 32])
        return ops.sin(ops.cat([cut(ops, rows, 1, 16), cut(ops, rows, 1, 0, 16)], 1) + y)

    plain, flipped = fuse_in_both_layouts(
        "resize", program, noise(12, 5, 32), noise(60, 32, seed=1)
    )
    assert_vectorised(plain)
    assert not divisors(plain) | divisors(flipped)


def test_conflicting_factors_keep_their_div_and_mod():
    def program(ops, x, row):
        return ops.sin(ops.reshape(ops.transpose(x, 0, 1), [6, 4]) + row)

    plain, _ = fuse_in_both_layouts("pointwise", program, noise(6, 4), noise(4))
    assert divisors(plain)


def test_loops_follow_the_larger_of_two_inputs():
    large, small = noise(24, 48, 40), noise(48, 40)
    rows = fuse("pointwise", added, large, reversed_in_memory(small))
    columns = fuse("pointwise", added, reversed_in_memory(large), small)
    assert extents(rows) == [24, 48, 40]
    assert extents(columns) == [40, 48, 24]
    for kernel in (rows, columns):
        assert_vectorised(kernel, "in0", "out0")


def test_a_pad_on_one_merged_axis_lets_the_other_cancel():
    def program(ops, x):
        return ops.sin(ops.pad(ops.reshape(x, [24, 80]), [1, 1]))

    _, flipped = fuse_in_both_layouts("resize", program, noise(4, 6, 8, 10))
    assert {4, 6} <= set(extents(flipped))
    assert divisors(flipped) <= {"10"}


def serve_all_sizes(backend, program, inputs_of_size, scheduler="pointwise"):
    """The kernel that ends up serving a fusion whose extents are all unknown.

    The first few sizes may get kernels that are specialised to them; the rest compile nothing.
    A GPU has more of them, for the ways in which rows may be aligned.
    """
    first, most = backend.pick(cpu=(8, 3), cuda=(20, 8))
    calls = [inputs_of_size(n) for n in range(18, 42)]
    fd = define(program, calls[0], [[-1] * getattr(x, "ndim", 0) for x in calls[0]])
    assert kernels_compiled_by(fd, program, calls[:first]) <= most
    assert kernels_compiled_by(fd, program, calls[first:]) == 0
    return only_kernel(fd, calls[-1], scheduler)


@each_layout
def test_a_permute_and_a_merge_cancel_at_every_size(layout, backend):
    # Reversed, the input is dense along the outer factor of the output's merged axis.
    scheduler = "transpose" if layout is reversed_in_memory else "pointwise"
    kernel = serve_all_sizes(
        backend, permuted_then_merged, lambda n: [layout(noise(n + 1, n + 3, n))], scheduler
    )
    assert not divisors(kernel)


@each_layout
def test_two_reshapes_cancel_at_every_size(layout, backend):
    assert not divisors(
        serve_all_sizes(backend, flattened_twice, lambda n: [layout(noise(n + 1, n))])
    )


@pytest.mark.parametrize(
    ("large", "small"), [(row_major, reversed_in_memory), (reversed_in_memory, row_major)]
)
def test_loops_follow_the_larger_input_at_every_size(large, small, backend):
    def inputs(n):
        return [large(noise(n + 1, n + 3, n)), small(noise(n + 3, n))]

    assert_vectorised(serve_all_sizes(backend, added, inputs), "in0", "out0", on_gpu=1)


@each_layout
def test_a_split_by_a_run_time_scalar_cancels(layout, backend):
    def program(ops, x, width):
        return ops.sin(ops.reshape(x, [ops.size(x, 0), ops.size(x, 1), -1, width]))

    def inputs(n):
        return [layout(noise(n + 1, n - 13, (2 + n % 3) * n)), n]

    assert not divisors(serve_all_sizes(backend, program, inputs))
