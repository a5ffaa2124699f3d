"""`segment`: definitions that, run in order, do what the whole does."""

import copy

import pytest
import torch
from fusions import define

from frit import Error, FusionDefinition

X = torch.arange(32.0).reshape(4, 8).sin()
W = torch.arange(64.0).reshape(8, 8).cos()


def run_segments(fd, inputs):
    """Returns the outputs of the whole, and how many kernels each segment has."""
    originals = copy.deepcopy(inputs)
    segments = fd.segment(inputs)
    torch.testing.assert_close(inputs, originals)

    held, kernels = dict(zip((x.index for x in fd.fusion.inputs()), inputs, strict=True)), []
    for segment in segments:
        origins = fd.segment_index_space_maps[segment]
        arguments = [held[origins[x.index]] for x in segment.fusion.inputs()]
        kernels.append(len(segment.explain(arguments).kernels))
        places = [origins[x.index] for x in segment.fusion.outputs()]
        held.update(zip(places, segment.execute(arguments), strict=True))
    return [held[x.index] for x in fd.fusion.outputs()], kernels


def assert_composes(fd, inputs):
    """Returns how many kernels each segment has."""
    originals = copy.deepcopy(inputs)
    outputs, kernels = run_segments(fd, inputs)
    torch.testing.assert_close(outputs, fd.execute(originals))
    torch.testing.assert_close(inputs, originals)
    return kernels


def layers(ops, x, w, scale):
    hidden = ops.linear(ops.segment_set(ops.softmax(x, -1) * scale), w)
    centred = hidden - ops.broadcast_in_dim(ops.sum(hidden, [0]), hidden.shape(), [1]) / x.size(0)
    return ops.segment_set(centred) * scale, hidden, x, ops.permute(centred, [1, 0])


def shaped_like_a_product(ops, x, w):
    shape = (x @ w).shape()
    return ops.sum(ops.segment_set(ops.reshape(-x, shape)), [1])


def manual_cat(ops, x):
    first = ops.pad(x, [0, 8])
    return ops.cat([first, ops.pad(ops.segment_set(-x), [8, 0])], 1, manual_padding=True)


@pytest.mark.parametrize(
    "effect",
    [lambda ops, x, i: ops.check(i < 4, "too far"), lambda ops, x, i: ops.gather(x[0], i * 2, 0)],
)
def test_a_segment_raises_what_the_whole_would(effect):
    def body(ops, x, i):
        effect(ops, x, i)
        return ops.sum(ops.segment_set(-x), [1])

    good, bad = [X, torch.tensor([0, 3])], [X, torch.tensor([0, 4])]
    assert_composes(define(body, *good), good)
    with pytest.raises(Error, match=r"too far|index 8"):
        run_segments(define(body, *bad), bad)


def test_one_kernel_has_no_segments():
    assert define(lambda ops, x: ops.softmax(x, -1), X).segment([X]) == []


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        (lambda ops, x: ops.sum(ops.segment_set(-x), [1]), [X]),
        (shaped_like_a_product, [X, W]),
        (lambda ops, x, y: ops.segment_set(x) + ops.sum(ops.segment_set(y)), [X, W.double()]),
        (layers, [X, W, 2.0]),
    ],
    ids=["a boundary", "a shape alone", "a full reduction's dtype", "layers"],
)
def test_each_segment_is_one_kernel(body, inputs):
    kernels = assert_composes(define(body, *inputs), inputs)
    assert len(kernels) > 1
    assert set(kernels) == {1}


def test_a_cat_stays_with_its_pads():
    assert sum(assert_composes(define(manual_cat, X), [X])) == 2


def test_every_segment_reads_the_old_elements_of_an_updated_input():
    with FusionDefinition() as fd:
        x = fd.from_pytorch(X)
        fd.add_output(x + 1, alias_input=x)
        fd.add_output(fd.ops.sum(fd.ops.segment_set(x * x), [1]))
    assert len(assert_composes(fd, [X.clone()])) > 1


def test_every_segment_reads_the_old_running_statistics():
    def body(ops, x, mean, var):
        y, _, _ = ops.batch_norm(x, None, None, mean, var, 0.5, 1e-5, True)
        return ops.segment_set(y) + mean

    inputs = [X, torch.zeros(8), torch.ones(8)]
    assert sum(assert_composes(define(body, *inputs), inputs)) > 1


def test_segmenting_draws_no_seed():
    fd = define(lambda ops, x: ops.sum(ops.segment_set(ops.rand_like(x)), [1]), X)
    state = torch.get_rng_state()
    assert len(fd.segment([X])) == 2
    assert torch.equal(torch.get_rng_state(), state)


def test_a_collective_is_in_one_segment_however_many_read_it():
    def body(ops, x):
        total = ops.all_reduce(-x)
        return ops.segment_set(total * total) + total

    fd = define(body, X)
    assert len(assert_composes(fd, [X])) > 1
    assert sum(repr(segment).count("all_reduce") for segment in fd.segment([X])) == 1
