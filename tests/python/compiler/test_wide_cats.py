"""A cat of many inputs, whose extents are known only at run time."""

import re

import pytest
from backends import on_both
from programs import accesses, assert_answer, define, noise

pytestmark = on_both

COUNT = 24


def joined(ops, *pieces):
    return ops.cat(pieces, 1)


def joined_after_flattening(ops, *pieces):
    return ops.cat([ops.flatten(piece) for piece in pieces], 0)


def joined_in_two_orders(ops, *pieces):
    return ops.cat(pieces, 1) - ops.cat(pieces[::-1], 1)


def pieces_of(widths):
    return [noise(3, width, seed=seed) for seed, width in enumerate(widths)]


@pytest.mark.parametrize("program", [joined, joined_after_flattening])
def test_a_plan_serves_other_extents(program):
    first = pieces_of(range(20, 20 + COUNT))
    fd = define(program, first, [[3, -1]] * COUNT)
    assert_answer(fd, program, first)
    assert_answer(fd, program, pieces_of(range(COUNT, 0, -1)))
    assert_answer(fd, program, pieces_of(position % 3 for position in range(COUNT)))


def test_two_cats_may_share_their_extents():
    first = pieces_of(range(20, 30))
    fd = define(joined_in_two_orders, first, [[3, -1]] * len(first))
    assert_answer(fd, joined_in_two_orders, first)
    assert_answer(fd, joined_in_two_orders, pieces_of(range(70, 0, -7)))


def test_boundaries_whose_order_cannot_be_proved_do_not_multiply_the_pieces():
    inputs = [noise(10, 1, seed=seed) for seed in range(40)]
    fd = define(joined, inputs)
    stage = fd.make_schedule(inputs)
    stage.split(1, 4)
    stage.split(1, 2)
    stage.merge(0)
    stage.vectorize(-1, 2)
    fd.validate(inputs, schedule=stage)
    (kernel,) = fd.explain(inputs, schedule=stage).kernels
    assert kernel.source.count("\n") < 1000 * len(inputs)


def test_no_index_sums_the_extents_before_its_piece():
    inputs = pieces_of(range(20, 20 + COUNT))
    (kernel,) = define(joined, inputs, [[3, -1]] * COUNT).explain(inputs).kernels
    assert max(len(set(re.findall(r"s\d+", access.index))) for access in accesses(kernel)) <= 3


@pytest.mark.parametrize("shapes", [None, [[3, -1]] * 70], ids=["static", "dynamic"])
def test_a_very_wide_cat_is_one_kernel_of_several_nests(shapes):
    def program(ops, *pieces):
        return ops.sin(ops.cat(pieces, 1))

    inputs = pieces_of(1 + position % 7 for position in range(70))
    fd = define(program, inputs, shapes)
    assert_answer(fd, program, inputs)
    assert_answer(fd, program, inputs if shapes is None else inputs[::-1])
    (kernel,) = fd.explain(inputs).kernels
    assert len({loop.stage for loop in kernel.loops}) == 3
