"""Whatever the order of the calls, an accepted schedule computes what the interpreter does."""

import contextlib
import os
import random

import numpy as np
import pytest
from backends import on_both

import frit

pytestmark = on_both

SEEDS = int(os.environ.get("FRIT_SCHEDULE_SEEDS", "8"))
CALLS = 30


# Each defines a fusion of x[a, b, c], and returns the tensors that a schedule may place.
def softmax(fd, x):
    peak = fd.ops.max(x, [2], keepdim=True)
    weights = fd.ops.exp(x - peak)
    total = fd.ops.sum(weights, [2], keepdim=True)
    fd.add_output(weights / total)
    return [peak, weights, total]


def outer_sums(fd, x):
    squares = x * x
    totals = [fd.ops.sum(x, [0, 1]), fd.ops.mean(squares, [0, 1])]
    for total in totals:
        fd.add_output(total)
    return [squares, *totals]


def whole_sum(fd, x):
    total = fd.ops.sum(x, [0, 1, 2])
    fd.add_output(total)
    return [total]


def layer_norm(fd, x):
    fd.add_output(fd.ops.layer_norm(x, [x.size(2)]))
    return []


def scan(fd, x):
    running = fd.ops.cumsum(x, 1)
    fd.add_output(running + x)
    return [running]


def rotation(fd, x):
    negated = -x[..., 2:]
    rotated = fd.ops.cat([negated, x[..., :2]], dim=-1)
    fd.add_output(rotated * x)
    return [negated, rotated]


def stencil(fd, x):
    padded = fd.ops.pad(x * 3, [0, 0, 1, 1])
    flipped = fd.ops.flip(padded, [1])
    fd.add_output(padded[:, 2:] - flipped[:, :-2])
    return [padded, flipped]


def reshaped(fd, x):
    turned = fd.ops.permute(x + 1, [2, 0, 1])
    flat = fd.ops.flatten(turned, 0, 1)
    total = fd.ops.sum(flat, [0])
    fd.add_output(flat * 2)
    fd.add_output(total)
    return [turned, flat, total]


def update(fd, x):
    doubled = x * 2
    fd.add_output(doubled + 1, alias_input=x)
    fd.add_output(doubled - x)
    return [doubled]


def call_at_random(choose, stage, tensors):
    axis = choose.randrange(max(stage.rank, 1))
    loops = range(stage.rank)
    inner = choose.choice([-1, -1, -2])
    calls = [
        lambda: stage.split(axis, choose.choice([1, 2, 3, 4, 8])),
        lambda: stage.split(axis, choose.choice([2, 4])),
        lambda: stage.merge(axis),
        lambda: stage.reorder(choose.sample(loops, stage.rank)),
        lambda: stage.cancel_reshapes(choose.choice(tensors)),
        lambda: stage.parallelize(choose.choice([0, axis]), "threads"),
        lambda: stage.parallelize(inner, "unroll"),
        lambda: stage.vectorize(inner, choose.choice([2, 4, 16])),
        lambda: stage.compute_at(choose.choice(tensors), choose.randint(0, stage.rank)),
        lambda: stage.compute_at(tensors[-1], choose.randint(0, stage.rank)),
        lambda: stage.rfactor(choose.sample(loops, min(stage.rank, choose.randint(1, 2)))),
        lambda: stage.rfactor([axis]),
        choose.choice([stage.place_reductions, stage.prefetch, stage.stream]),
    ]
    with contextlib.suppress(frit.Error):
        choose.choice(calls)()


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize(
    "body",
    [softmax, outer_sums, whole_sum, layer_norm, scan, rotation, stencil, reshaped, update],
)
@pytest.mark.sweep(every=5)
def test_an_accepted_schedule_agrees_with_the_interpreter(body, seed):
    choose = random.Random(f"{body.__name__} {seed}")
    shape = [choose.choice(extents) for extents in ([2, 5, 8], [3, 4, 12], [4, 7, 16, 35])]
    inputs = [np.random.default_rng(seed).standard_normal(shape, np.float32)]
    with frit.FusionDefinition() as fd:
        x = fd.from_array(inputs[0], static_sizes=seed % 2 == 0)
        tensors = [x, *body(fd, x)]

    first = fd.make_schedule(inputs)
    automatic = str(first)
    for _ in range(CALLS):
        call_at_random(choose, choose.choice(first.stages()), tensors)
    print(first)
    assert str(first) != automatic, "every call was refused"
    fd.validate(inputs, schedule=first)
