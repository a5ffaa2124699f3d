"""What a call does to memory: outputs that are views, inputs that it updates, and bad indices."""

import functools

import pytest
import torch
from backends import on_both, on_cpu
from programs import TorchOps, assert_answer, cut, define, noise

import frit

pytestmark = on_both

LONG = 2**18


each_view = pytest.mark.parametrize(
    "view",
    [
        lambda ops, x: ops.transpose(x, 0, 1),
        lambda ops, x: ops.reshape(x, [6, 5, 4]),
        lambda ops, x: cut(ops, x, 1, 3, 17, 2),
    ],
    ids=["transpose", "reshape", "slice"],
)


def views_of_an_input_and_a_result(view, ops, x):
    y = ops.sin(x)
    return view(ops, x), y, view(ops, y)


@on_cpu
@each_view
def test_an_output_that_is_a_view_costs_no_kernel(view):
    program, x = functools.partial(views_of_an_input_and_a_result, view), noise(6, 20)
    fd = define(program, [x])
    assert_answer(fd, program, [x])
    of_input, result, of_result = fd.execute([x])
    assert of_input.untyped_storage().data_ptr() == x.data_ptr()
    assert of_result.untyped_storage().data_ptr() == result.data_ptr()
    assert fd.explain([x]).bytes_moved == 2 * x.nbytes
    assert define(view, [x]).explain([x]).kernels == []


@pytest.mark.cuda
@on_cpu
@each_view
def test_a_view_of_pytorchs_tensors_costs_a_gpu_no_kernel(view):
    program, x = functools.partial(views_of_an_input_and_a_result, view), noise(6, 20)
    assert define(program, [x]).explain([x], "cuda:sm_90").bytes_moved == 2 * x.nbytes
    assert define(view, [x]).explain([x], "cuda:sm_90").kernels == []


def update_first(program, *inputs):
    """``program`` gives the new value of the first input, and then any outputs.

    Checks both, and returns the report.
    """
    with frit.FusionDefinition() as fd:
        arguments = [fd.from_pytorch(x) for x in inputs]
        new, *outputs = program(fd.ops, *arguments)
        fd.add_output(new, alias_input=arguments[0])
        for output in outputs:
            fd.add_output(output)
    expected = [x.clone() for x in program(TorchOps, *inputs)]
    torch.testing.assert_close([inputs[0], *fd.execute(inputs)], expected)
    return fd.explain(inputs)


def test_an_update_that_reads_each_element_where_it_writes_needs_no_temporary():
    report = update_first(lambda ops, x, y: (x + y, x * y), noise(LONG), noise(LONG, seed=1))
    assert (len(report.kernels), report.intermediate_bytes) == (1, 0), str(report)


def shifted(ops, x):
    return (ops.pad(x, [0, 0, 1, -1]) + x,)


def shifted_for_an_output(ops, x):
    return x + 1, ops.pad(x, [0, 0, 1, -1]) * 2


def broadcast(ops, x):
    return (x - cut(ops, x, 0, 0, 1),)


def transposed(ops, x):
    return (ops.transpose(x, 0, 1),)


def centred(ops, x):
    return (x - ops.max(x, [0], keepdim=True),)


@pytest.mark.parametrize(
    "program", [shifted, shifted_for_an_output, broadcast, transposed, centred]
)
def test_every_read_sees_the_old_value(program):
    x = noise(512, 512)
    assert update_first(program, x).intermediate_bytes <= x.nbytes


def test_a_scalar_that_is_updated_is_broadcast_with_its_old_value():
    report = update_first(lambda ops, step, x: (step + 1, x * step), noise(), noise(LONG))
    assert report.intermediate_bytes <= 4


@pytest.mark.parametrize(("target", "other"), [(1, 0), (0, 1), (0, 0)])
def test_an_input_that_overlaps_the_target_is_read_with_its_old_value(target, other):
    buffer = noise(LONG + 1)
    x, y = (buffer[start : start + LONG] for start in (target, other))
    assert update_first(lambda ops, x, y: (x + 2 * y,), x, y).kernels


def gathered(ops, x, index):
    return ops.index_select(x, index, 0)


def scattered(ops, x, index):
    return ops.scatter_add(x, index, ops.cast(index, frit.DataType.Float), 0)


@pytest.mark.fails_a_kernel
@pytest.mark.parametrize("bad", [123, -77, 2**40])
@pytest.mark.parametrize("program", [gathered, scattered])
def test_an_index_out_of_range_is_an_error_that_gives_it_and_the_extent(program, bad):
    x, index = noise(123), torch.arange(100)
    fd = define(program, [x, index])
    with pytest.raises(frit.Error, match=rf"{bad}\b.*\b123\b"):
        fd.execute([x, index.where(index != 37, bad)])
    assert_answer(fd, program, [x, index])


@pytest.mark.fails_a_kernel
def test_a_scatter_out_of_range_writes_nothing():
    buffer, index = torch.zeros(30), torch.tensor([2, 10, -1])
    with frit.FusionDefinition() as fd:
        x, positions = fd.from_pytorch(buffer[10:20]), fd.from_pytorch(index)
        fd.add_output(scattered(fd.ops, x, positions), alias_input=x)
    with pytest.raises(frit.Error, match="out of range"):
        fd.execute([buffer[10:20], index])
    assert not buffer.any()
