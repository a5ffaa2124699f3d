"""`fd.capture` and `replay` on one rank. tests/python/ranks has those with collectives."""

import gc
import weakref

import emulator
import numpy as np
import pytest
import torch
from device_array import DeviceArray
from fusions import define
from numpy.testing import assert_allclose, assert_array_equal
from place import Place

import frit

X = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def place(request):
    return Place(request.param == "cuda")


def three_kernels(ops, x):
    y = ops.segment_set(x + 1)
    return ops.segment_set(y * y) - y


def twice(ops, step, x):
    return ops.for_loop(2, lambda i, y: [step(y)], [x])[0]


def test_a_replay_reads_the_current_contents_and_reuses_its_outputs(place):
    x = place.put(X)
    buffer = define(three_kernels, X).capture([x])
    first = buffer.replay()
    for value in (X, -X):
        place.overwrite(x, value)
        launches = frit.stats().launches
        (y,) = buffer.replay()
        assert frit.stats().launches - launches == len(buffer.explain().kernels) == 3
        assert y is first[0]
        assert_array_equal(y, (value + 1) * value)


def test_capturing_runs_nothing_and_each_replay_updates_in_place(place):
    x, launches = place.put(X), frit.stats().launches
    buffer = define(lambda ops, x, step: x + step, X, 0.0, updates=1).capture([x, 0.5])
    assert_array_equal(x, X)
    assert frit.stats().launches == launches
    assert [buffer.replay(), buffer.replay()] == [[], []]
    assert_array_equal(x, X + 1)


def test_intermediates_keep_their_contents_beside_a_kernels_scratch_memory(place):
    def body(ops, x):
        y = ops.segment_set(x + 1)
        return ops.segment_set(ops.cumsum(y, 1)) * y

    x = np.random.default_rng(0).integers(-2, 2, (2, 5000)).astype(np.float32)
    buffer = define(body, x).capture([place.put(x)])
    for _ in range(2):
        assert_array_equal(buffer.replay()[0], (x + 1).cumsum(1) * (x + 1))


@pytest.mark.parametrize("in_loop", [False, True])
def test_each_replay_draws_what_a_call_would(place, in_loop):
    def body(ops, x):
        if in_loop:
            return twice(ops, lambda y: twice(ops, lambda z: z + ops.rand_like(z), y), x)
        return x + ops.rand_like(x)

    fd, inputs = define(body, X), [place.put(X)]
    buffer = fd.capture(inputs)
    frit.manual_seed(3)
    replayed = [np.array(buffer.replay()[0]) for _ in range(2)]
    frit.manual_seed(3)
    assert_allclose(replayed, [np.array(fd.execute(inputs)[0]) for _ in range(2)])
    assert (replayed[0] != replayed[1]).all()
    assert buffer.graph_count == place.is_gpu


def test_it_keeps_its_tensors_and_kernels_alive_and_then_lets_them_go(place):
    x = place.put(X)
    buffer, alive = define(three_kernels, X).capture([x]), weakref.ref(x)
    del x
    gc.collect(0)
    frit.synchronize()
    (y,) = buffer.replay()
    assert alive() is not None
    del buffer
    assert alive() is None
    assert_array_equal(y, (X + 1) * X)


@pytest.mark.fails_a_kernel
def test_a_kernels_error_is_raised_and_the_buffer_still_replays(place):
    indices = place.put(np.array([7]))
    fd = define(lambda ops, x, indices: ops.index_select(x, indices, 0), X, np.array([1, 2]))
    buffer = fd.capture([place.put(X), indices])

    def replay():
        outputs = buffer.replay()
        frit.synchronize()
        return outputs

    with pytest.raises(IndexError, match="index 7 is out of range for an axis of extent 4"):
        replay()
    if place.is_gpu:
        emulator.reset()
    place.overwrite(indices, [2])
    assert_array_equal(replay()[0], X[2:3])


def test_it_takes_a_device_and_a_schedule(place):
    fd = define(lambda ops, step: ops.iota(6, 0, step), 2)
    buffer = fd.capture([2], device="cuda" if place.is_gpu else "cpu")
    assert_array_equal(buffer.replay()[0], range(0, 12, 2))
    assert buffer.explain().target.startswith("cuda") == place.is_gpu

    fd, inputs = define(lambda ops, x: x + ops.floor(ops.rand_like(x)), X), [place.put(X)]
    assert_array_equal(fd.capture(inputs, schedule=fd.make_schedule(inputs)).replay()[0], X)


@pytest.mark.cuda
def test_another_librarys_inputs_get_its_outputs():
    (y,) = define(lambda ops, x: x + x, X).capture([DeviceArray.copy_of(X)]).replay()
    assert isinstance(y, DeviceArray)
    assert_array_equal(y.cpu(), 2 * X)


def test_a_view_among_the_outputs_follows_its_input():
    x = torch.tensor(X)
    buffer = define(lambda ops, x: (ops.permute(x, [1, 0]), x + x), x).capture([x])
    x.neg_()
    version = x._version
    turned, doubled = buffer.replay()
    assert torch.equal(turned, x.T)
    assert torch.equal(doubled, 2 * x)
    assert x._version == version


def test_autograd_notices_what_a_replay_overwrites():
    target = torch.ones(3)
    with frit.FusionDefinition() as fd:
        x = fd.from_array(target)
        fd.add_output(x + 1, alias_input=x)
        fd.add_output(x * 3)
    buffer = fd.capture([target])
    for written in (target, *buffer.replay()):
        loss = (torch.ones(3, requires_grad=True) * written).sum()
        buffer.replay()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@pytest.mark.parametrize(
    "move",
    [
        lambda x: x.resize_(1000, 6),
        lambda x: x.resize_(1, 1),
        lambda x: x.t_(),
        lambda x: x.set_(x.clone()),
        lambda x: x.untyped_storage().resize_(0),
    ],
)
def test_a_tensor_that_has_been_given_other_memory_is_refused(move):
    x = torch.tensor(X)
    buffer = define(lambda ops, x: x + x, x).capture([x])
    move(x)
    with pytest.raises(frit.Error, match="replay: input 0 has been resized or given other memory"):
        buffer.replay()


def test_an_input_that_is_read_through_a_copy_is_refused():
    with pytest.raises(frit.Error, match="capture: input 0 can only be read through a copy"):
        define(lambda ops, x: x + x, X).capture([X.astype(X.dtype.newbyteorder())])


@pytest.mark.cuda
def test_a_gpu_takes_a_host_scalar_in_a_call_but_not_in_a_graph():
    fd = define(lambda ops, x, y: twice(ops, lambda z: z + y, x), X, np.array(1, np.float32))
    assert_array_equal(fd.execute([Place(True).put(X), np.array(1, np.float32)])[0], X + 2)
    with pytest.raises(
        frit.Error, match="capture: input 1 is on cpu, so a graph would fix its value"
    ):
        fd.capture([Place(True).put(X), np.array(1, np.float32)])


@pytest.mark.cuda
@pytest.mark.emulator
def test_a_replay_on_a_gpu_is_one_launch_of_a_graph_and_nothing_else():
    x = Place(True).put(X)
    before = emulator.live_bytes()
    buffer = define(lambda ops, x: three_kernels(ops, x) + ops.rand_like(x), X).capture([x])
    emulator.reset()
    buffer.replay()
    calls = emulator.calls()
    assert (calls.graph_launches, calls.kernel_launches, calls.allocations, calls.waits) == (
        1,
        0,
        0,
        0,
    )
    assert len(emulator.launches()) == 3
    del buffer
    assert emulator.live_bytes() <= before
