"""Outputs that are views, and inputs that are updated in place."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import torch
from backends import on_both, on_cpu
from fusions import define, run
from numpy.testing import assert_array_equal
from torch.autograd import forward_ad

import frit

pytestmark = on_both

LIBRARIES = pytest.mark.parametrize("array", [np.array, torch.tensor])
ELEMENTS = np.arange(24, dtype=np.float32).reshape(4, 6)


def misaligned() -> Any:
    array = np.zeros(ELEMENTS.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(4, 6)
    array[...] = ELEMENTS
    return array


@on_cpu
@LIBRARIES
def test_a_rearranged_input_is_returned_as_a_view(array: Callable[..., Any]) -> None:
    x = array(ELEMENTS)[1:]
    fd = define(lambda ops, x: ops.transpose(x[1:, ::2], 0, 1), x)
    (view,) = fd.execute([x])
    assert_array_equal(view, ELEMENTS[2:, ::2].T)
    assert np.shares_memory(view, x)
    assert not fd.explain([x]).kernels


@on_cpu
@LIBRARIES
def test_a_rearranged_output_is_returned_as_a_view(array: Callable[..., Any]) -> None:
    x = array(ELEMENTS)
    whole, row = define(lambda ops, x: (y := -x, y[2]), x).execute([x])
    assert_array_equal(row, -ELEMENTS[2])
    assert np.shares_memory(whole, row)


@pytest.mark.parametrize(
    "copy",
    [
        lambda ops, x: ops.set(x),
        lambda ops, x: ops.segment_set(x),
        lambda ops, x: ops.stride_order(x, [1, 0]),
    ],
)
def test_a_copy_that_was_asked_for_is_made(copy: Callable[..., Any]) -> None:
    output = run(copy, ELEMENTS)
    assert_array_equal(output, ELEMENTS)
    assert not np.shares_memory(output, ELEMENTS)


@on_cpu
@pytest.mark.parametrize(
    "make",
    [
        lambda ops, x, zero: x + 1,
        lambda ops, x, zero: ops.full([4, 6], zero, frit.DataType.Int),
        lambda ops, x, zero: ops.max(x[None], [0]),
        lambda ops, x, zero: ops.pad(x, [zero, zero]),
        lambda ops, x, zero: ops.dynamic_update_slice(-x, x, [zero, 0]),
        lambda ops, x, zero: ops.set(x)[1:],
    ],
)
def test_tensors_that_only_happen_to_be_equal_share_no_memory(make: Callable[..., Any]) -> None:
    def body(ops: Any, x: Any, zero: Any) -> Any:
        return make(ops, x, zero), (y := make(ops, x, zero)), y[1]

    first, second, row = define(body, ELEMENTS, 0).execute([ELEMENTS, 0])
    assert_array_equal(first, second)
    assert_array_equal(row, second[1])
    assert not any(np.shares_memory(output, ELEMENTS) for output in (first, second, row))
    assert not any(np.shares_memory(output, first) for output in (second, row))


@on_cpu
def test_no_view_runs_backwards_through_a_base_that_is_not_row_major() -> None:
    def body(ops: Any, x: Any) -> Any:
        y, n = -x, x.size(1)
        antidiagonal = ops.reshape(ops.flatten(y)[n - 1 : n * n - 1], [n, n - 1])[:, 0]
        return y, antidiagonal

    x = torch.arange(25.0).reshape(5, 5).T
    assert_array_equal(define(body, x).execute([x])[1], -x.fliplr().diagonal())


@on_cpu
def test_a_view_takes_no_liberty_that_its_base_denies() -> None:
    frozen = np.broadcast_to(ELEMENTS, (4, 6))
    assert not run(lambda ops, x: x[1:], frozen).flags.writeable
    assert not run(lambda ops, x: x[1:], torch.ones(4, 6, requires_grad=True)).requires_grad


@on_cpu
def test_an_input_that_is_read_through_a_copy_gives_a_copy() -> None:
    x = misaligned()
    output = run(lambda ops, x: x[1:], x)
    assert_array_equal(output, ELEMENTS[1:])
    assert not np.shares_memory(output, x)


@LIBRARIES
def test_an_update_reads_the_old_elements_and_returns_nothing(array: Callable[..., Any]) -> None:
    x = array(ELEMENTS)
    fd = define(lambda ops, x: ops.flip(x, [1]) + x[0], x, updates=1)
    assert fd.validate([x]) == []
    assert_array_equal(x, ELEMENTS[:, ::-1] + ELEMENTS[0])


def test_an_update_may_overlap_another_input() -> None:
    memory = np.arange(101, dtype=np.float32)
    inputs = memory[1:], memory[:-1]
    define(lambda ops, x, y: x + y, *inputs, updates=1).validate(inputs)
    assert_array_equal(memory[1:], 2 * np.arange(100) + 1)


def test_an_updated_input_and_its_new_value_are_returned_in_its_memory() -> None:
    with frit.FusionDefinition() as fd:
        (scale,) = fd.define_vector(1)
        target = fd.define_tensor([4, 6])
        scaled = target * scale
        fd.add_output(scaled)
        fd.add_output(-target)
        fd.add_output(scaled, alias_input=target)
        fd.add_output(target)
    x = ELEMENTS.copy()
    new, negated, same = fd.validate([[3], x])
    assert new is x
    assert same is x
    assert_array_equal(x, 3 * ELEMENTS)
    assert_array_equal(negated, -ELEMENTS)


def test_autograd_notices_an_update() -> None:
    weight, x = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * x).sum()
    define(lambda ops, x: x + 1, x, updates=1).execute([x])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        torch.autograd.grad(loss, weight)


def test_an_update_that_autograd_would_miss_is_refused() -> None:
    hidden = torch.ones(3, requires_grad=True) * 2
    fd = define(lambda ops, x: x * x, hidden, updates=1)
    for target in (hidden, hidden[1:]):
        with pytest.raises(frit.BadValueError, match=r"would miss the update; use torch\.no_grad"):
            fd.execute([target])
    with forward_ad.dual_level(), pytest.raises(frit.BadValueError, match="has a tangent"):
        fd.execute([forward_ad.make_dual(torch.ones(3), torch.ones(3))])
    assert hidden.tolist() == [2, 2, 2]


def test_two_updates_of_one_element_are_refused_in_any_call() -> None:
    x = ELEMENTS.copy()
    fd = define(lambda ops, a, b: (a + 100, b - 100), x, x, updates=2)
    fd.execute([x[:, :2], x[:, 2:4]])
    for first in (0, 1):
        with pytest.raises(frit.BadValueError, match=r"inputs 0 and 1 .* share an element"):
            fd.execute([x[:, :2], x[:, first : first + 2]])
    assert_array_equal(x, ELEMENTS + np.array([100, 100, -100, -100, 0, 0]))


@on_cpu
def test_updated_inputs_are_refused_just_if_numpy_finds_that_they_share_memory() -> None:
    random, memory = np.random.default_rng(0), np.zeros(960, np.uint8)

    def view(dtype: Any) -> Any:
        whole = memory.view(dtype).reshape(random.choice([4, 6, 10]), -1)
        starts, steps = random.integers(0, whole.shape), random.integers(1, 7, 2)
        part = whole[starts[0] :: steps[0], starts[1] :: steps[1]][:3, :5]
        return part[::-1].T if random.random() < 0.5 else part

    with frit.FusionDefinition() as fd:
        for dtype in (frit.DataType.Int32, frit.DataType.Int16):
            x = fd.define_tensor([-1, -1], dtype=dtype)
            fd.add_output(~x, alias_input=x)
    for _ in range(150):
        inputs = [view(np.int32), view(np.int16)]
        refusal = pytest.raises(frit.BadValueError, match="share an element")
        with refusal if np.shares_memory(*inputs) else contextlib.nullcontext():
            fd.capture(inputs)


def test_a_parameter_is_updated_only_without_grad() -> None:
    weight = torch.nn.Parameter(torch.ones(3))
    fd = define(lambda ops, x: x + 1, weight, updates=1)
    for target in (weight, weight[:]):
        with pytest.raises(frit.BadValueError, match="is a leaf that requires grad, or a view"):
            fd.execute([target])
    with torch.no_grad():
        fd.execute([weight])
    assert weight.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("target", "reason"),
    [(np.broadcast_to(ELEMENTS, (4, 6)), "is read-only"), (misaligned(), "can only be read")],
)
def test_a_target_that_cannot_be_written_is_refused(target: Any, reason: str) -> None:
    with pytest.raises(frit.BadValueError, match=f"input 0 is updated in place, but {reason}"):
        define(lambda ops, x: -x, target, updates=1).execute([target])
    assert_array_equal(target, ELEMENTS)


def test_an_update_that_does_not_fit_is_refused() -> None:
    fd = frit.FusionDefinition()
    x = fd.define_tensor([4, 6])
    with pytest.raises(frit.Error, match="only an input can be overwritten, not the result of neg"):
        fd.add_output(x, alias_input=-x)
    with pytest.raises(frit.Error, match=r"float32\[6\] cannot overwrite input 0"):
        fd.add_output(x[0], alias_input=x)
    fd.add_output(-x, alias_input=x)
    with pytest.raises(frit.Error, match="another output already overwrites input 0"):
        fd.add_output(x + 1, alias_input=x)


@pytest.mark.parametrize("order", [[1, 0], [0, 1]])
def test_later_kernels_read_an_output_that_has_a_layout(order: list[int]) -> None:
    weight = np.ones((6, 5), np.float32)
    with frit.FusionDefinition() as fd:
        doubled = fd.from_array(ELEMENTS) * 2
        fd.add_output(doubled @ fd.from_array(weight))
        fd.add_output(doubled, order)
    report = fd.explain([ELEMENTS, weight])
    assert (len(report.kernels), report.copies, report.intermediate_bytes) == (2, [], 0)
    product, kept = fd.execute([ELEMENTS, weight])
    assert_array_equal(kept, 2 * ELEMENTS)
    assert_array_equal(product, 2 * ELEMENTS @ weight)
    assert kept.flags.c_contiguous == (order == [1, 0])


@on_cpu
def test_an_output_with_a_layout_shares_no_memory_with_a_later_one() -> None:
    def body(ops: Any, x: Any) -> Any:
        y = x + 1
        return ops.stride_order(y, [0, 1]), ops.stride_order(y, [1, 0]), y, y[1:]

    first, second, *others = define(body, ELEMENTS).execute([ELEMENTS])
    assert not np.shares_memory(first, second)
    assert not any(np.shares_memory(copy, x) for copy in (first, second) for x in others)


@on_cpu
def test_an_update_leaves_views_of_other_inputs_free() -> None:
    counter = np.zeros(1, np.int64)
    with frit.FusionDefinition() as fd:
        count, rows = fd.from_array(counter), fd.from_array(ELEMENTS)
        fd.add_output(count + 1, alias_input=count)
        doubled = rows * 2
        for output in (fd.ops.permute(rows, [1, 0]), doubled, doubled[1:]):
            fd.add_output(output)
    turned, whole, tail = fd.execute([counter, ELEMENTS])
    assert counter[0] == 1
    assert np.shares_memory(turned, ELEMENTS)
    assert np.shares_memory(tail, whole)
    assert_array_equal(tail, ELEMENTS[1:] * 2)


@on_cpu
def test_arithmetic_that_changes_nothing_still_gives_a_new_array() -> None:
    x = np.arange(6)
    *same, ones = define(lambda ops, x: (x**1, ops.round(x), ops.ceil(x), x**0), x).execute([x])
    for k, output in enumerate(same):
        assert_array_equal(output, x)
        assert not any(np.shares_memory(output, other) for other in [x, *same[:k]])
    ones[0] = 7
    assert ones.tolist() == [7, 1, 1, 1, 1, 1]
