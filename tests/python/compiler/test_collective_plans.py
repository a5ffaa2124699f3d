"""Where collectives read and write. With one rank each gives back its operand."""

import numpy as np
import pytest
from backends import on_both
from fusions import define
from numpy.testing import assert_allclose, assert_array_equal

import frit
from frit import DataType

pytestmark = on_both

STACK = np.arange(4 * 8 * 16, dtype=np.int32).reshape(4, 8, 16)


def plane(ops, stack, i, clamp=False):
    return ops.reshape(ops.dynamic_slice(stack, [i, 0, 0], [1, 8, 16], clamp), [8, 16])


def planned(fd, inputs):
    """The kinds of the steps, and the reasons for the copies."""
    report = fd.explain(inputs)
    return [step.kind for step in report.steps], [copy.reason for copy in report.copies]


@pytest.mark.parametrize("name", ["all_reduce", "reduce_scatter", "all_gather", "all_to_all"])
def test_a_collective_goes_from_a_slice_straight_to_the_output(name):
    fd = define(lambda ops, x: getattr(ops, name)(x[1]), STACK)
    assert_array_equal(fd.validate([STACK])[0], STACK[1])
    assert planned(fd, [STACK]) == (["collective"], [])
    report = fd.explain([STACK])
    assert report.steps[0].detail.startswith(name)
    assert (report.intermediate_bytes, report.bytes_moved) == (0, 2 * STACK[1].nbytes)


@pytest.mark.parametrize("start", [2, -5, np.array(-1, np.int32), np.array(70, np.int64)])
def test_a_slice_of_a_slice_lands_in_place(start):
    def body(ops, out, x, i):
        rows = ops.dynamic_slice(
            plane(ops, x, i, clamp=True), [i + ops.rank(), 0], [4, 16], clamp=True
        )
        return ops.dynamic_update_slice(out, ops.reduce_scatter(rows), [i, 0], clamp=True)

    out, expected = np.zeros((2, 9, 16), np.int32)
    fd = define(body, out, STACK, start, updates=1)
    fd.execute([out, STACK, start])
    p, row, first = (int(np.clip(start, 0, last)) for last in (3, 4, 5))
    expected[first : first + 4] = STACK[p, row : row + 4]
    assert_array_equal(out, expected)
    kinds, copies = planned(fd, [out, STACK, start])
    # Only a kernel can add to a start that is in a tensor.
    assert (kinds, copies) == (["kernel"] * isinstance(start, np.ndarray) + ["collective"], [])


def two_buffers(ops, a, b, x):
    def iteration(i, a, b):
        first, second = (ops.reduce_scatter(plane(ops, x, k, clamp=True)) for k in (i * 2 - 3, i))
        b = ops.dynamic_update_slice(b, ops.unsqueeze(second, 0), [3 - i, 0, 0])
        return ops.dynamic_update_slice(a, first, [i * 6 - 4, 0], clamp=True), b

    return ops.for_loop(4, iteration, [a, b])


@pytest.mark.parametrize("disabled", ["", "slice_fusion"])
def test_a_loop_scatters_planes_into_two_buffers(disabled, monkeypatch):
    monkeypatch.setenv("FRIT_DISABLE", disabled)
    inputs = [np.zeros((20, 16), np.int32), np.zeros_like(STACK), STACK]
    fd = define(two_buffers, *inputs, updates=2)
    fd.validate(inputs)
    assert_array_equal(inputs[1], STACK[::-1])
    kinds, copies = planned(fd, inputs)
    if disabled:
        assert copies == ["FRIT_DISABLE has slice_fusion"] * 4
    else:
        assert (kinds, copies) == (["loop", "collective", "collective"], [])
        assert fd.explain(inputs).intermediate_bytes == 0


@pytest.mark.parametrize("collective", ["reduce_scatter", "all_gather"])
def test_a_collective_along_the_second_axis_of_a_plane_lands_in_place(collective):
    def body(ops, result, stack, i):
        plane = ops.dynamic_slice(stack, [i, 0, 0], [1, *STACK.shape[1:]])
        return ops.dynamic_update_slice(result, getattr(ops, collective)(plane, dim=1), [i, 0, 0])

    inputs = [np.zeros_like(STACK), STACK, 1]
    fd = define(body, *inputs, updates=1)
    fd.validate(inputs)
    assert planned(fd, inputs) == (["collective"], [])


def test_a_product_is_written_straight_into_the_collectives_buffer():
    def body(ops, x, weights):
        def iteration(i, out):
            product = ops.matmul(x, ops.cast(plane(ops, weights, i), DataType.Float))
            scattered = ops.unsqueeze(ops.reduce_scatter(product), 0)
            return ops.dynamic_update_slice(out, scattered, [i, 0, 0])

        return ops.for_loop(weights.size(0), iteration, ops.full([4, 2, 16], 0.0, DataType.Float))

    x, weights = np.eye(2, 8, dtype=np.float32), STACK.astype(np.float16)
    fd = define(body, x, weights)
    assert_allclose(fd.execute([x, weights])[0], x @ weights)
    assert planned(fd, [x, weights]) == (["kernel", "loop", "kernel", "collective"], [])


def test_a_cast_and_a_second_user_copy_nothing():
    def body(ops, x, i):
        part = plane(ops, x, i)
        return ops.all_gather(ops.cast(part, DataType.Half)), ops.all_reduce(part), part + 1

    fd = define(body, STACK, 1)
    fd.validate([STACK, 1])
    assert planned(fd, [STACK, 1]) == (["kernel", "collective", "collective"], [])


def test_a_block_of_columns_is_packed_and_unpacked_once():
    def body(ops, out, x):
        return ops.dynamic_update_slice(out, ops.all_gather(x[0, :, 2:6]), [0, 1])

    inputs = [np.zeros((8, 9), np.int32), STACK]
    fd = define(body, *inputs, updates=1)
    fd.validate(inputs)
    kinds, (packed, unpacked) = planned(fd, inputs)
    assert kinds == ["kernel", "collective", "kernel"]
    assert "it is packed" in packed
    assert "only to a dense slice" in unpacked


def test_a_result_that_may_overlap_its_source_waits_in_a_buffer():
    def body(ops, x, i):
        rows = ops.dynamic_slice(x, [i, 0], [4, 16])
        return ops.dynamic_update_slice(x, ops.reduce_scatter(rows), [i + 1, 0])

    x = STACK[0].copy()
    fd = define(body, x, 1, updates=1)
    fd.execute([x, 1])
    assert_array_equal(x, STACK[0][[0, 1, 1, 2, 3, 4, 6, 7]])
    assert planned(fd, [x, 1])[0] == ["collective", "kernel"]
    assert fd.explain([x, 1]).intermediate_bytes == x[:4].nbytes


def test_an_all_reduce_replaces_its_operand():
    fd = define(lambda ops, x: ops.all_reduce(x, "max"), STACK, updates=1)
    fd.validate([STACK.copy()])
    assert planned(fd, [STACK]) == (["collective"], [])


def test_collectives_are_never_merged_dropped_or_reordered():
    def body(ops, x):
        late = ops.all_reduce(ops.segment_set(ops.sum(x, [0])), "min")
        ops.all_gather(x)
        ops.for_loop(2, lambda i: [ops.all_to_all(x)][:0], [])
        return ops.all_reduce(x) + ops.all_reduce(x) + late

    fd = define(body, STACK)
    fd.validate([STACK])
    assert [step.detail for step in fd.explain([STACK]).steps if step.kind != "kernel"] == [
        "all_reduce (minimum) of int64[8, 16]",
        "all_gather of int32[4, 8, 16]",
        "2 iterations of the next 1 step",
        "all_to_all of int32[4, 8, 16]",
        *["all_reduce (add) of int32[4, 8, 16]"] * 2,
    ]


@pytest.mark.parametrize("x", [STACK, STACK[:, :0], STACK > 9])
def test_any_axis_may_be_split_or_joined(x):
    def body(ops, x):
        return ops.reduce_scatter(x, 1, "prod"), ops.all_gather(x, -1), ops.all_to_all(x, 2, 1)

    for result in define(body, x).validate([x]):
        assert_array_equal(result, x)


def test_a_mistake_is_named():
    with pytest.raises(frit.Error, match="all_reduce: op is 'mean'; use one of 'sum', 'prod', "):
        define(lambda ops, x: ops.all_reduce(x, "mean"), STACK)
    with pytest.raises(frit.Error, match="all_gather: axis 3 is out of range for rank 3"):
        define(lambda ops, x: ops.all_gather(x, 3), STACK)
    with pytest.raises(frit.Error, match="one kernel, with no loop or collective"):
        define(lambda ops, x: ops.all_gather(x), STACK).make_schedule([STACK])
