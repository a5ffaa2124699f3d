"""Definitions pickle and copy."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest

import frit
from frit import FusionDefinition

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def pickled(x):
    return pickle.loads(pickle.dumps(x))


every_way = pytest.mark.parametrize("duplicate", [pickled, copy.copy, copy.deepcopy])
deeply = pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])


def doubled():
    with FusionDefinition() as fd:
        x = fd.define_tensor([-1, -1])
        fd.add_output(x * 2)
    return fd, x


class Scale(FusionDefinition):
    def __init__(self, factor):
        super().__init__()
        self.factor, self.definitions = factor, 0

    def definition(self):
        self.definitions += 1
        self.x = self.define_tensor([-1, -1])
        self.shape = self.x.shape()
        self.add_output(self.x * self.factor)


@every_way
@pytest.mark.parametrize("has_run", [False, True])
def test_a_copy_computes_the_same_and_changes_apart(duplicate, has_run):
    fd, x = doubled()
    if has_run:
        fd.execute([X], profile=True)
    twin = duplicate(fd)
    assert repr(twin) == repr(fd)
    fd.add_output(-x)
    assert len(fd.execute([X])) == 2
    np.testing.assert_array_equal(twin.execute([X]), [X * 2])


@every_way
@pytest.mark.parametrize("has_run", [False, True])
def test_a_subclass_keeps_its_attributes_and_is_defined_once(duplicate, has_run):
    fd = Scale(3)
    if has_run:
        fd.execute([X])
    twin = duplicate(fd)
    assert (type(twin), twin.factor, twin.definitions) == (Scale, 3, has_run)
    np.testing.assert_array_equal(twin.execute([X]), [X * 3])
    assert (twin.definitions, fd.definitions) == (1, has_run)


@deeply
def test_values_in_attributes_belong_to_the_copy(duplicate):
    fd = Scale(3)
    fd.execute([X])
    twin = duplicate(duplicate(fd))
    twin.add_output(twin.x + twin.shape[1])
    np.testing.assert_array_equal(twin.execute([X]), [X * 3, X + 3])


@deeply
def test_loops_vectors_and_updates_are_copied_with_their_values(duplicate):
    with FusionDefinition() as fd:
        x = fd.define_tensor([2, 3])
        shape = fd.define_vector(2)
        # An input that is declared in a body gets another index in the copy.
        total = fd.ops.for_loop(3, lambda i, y: y * 2 + fd.define_scalar(), x)
        fd.add_output(total, alias_input=x)
    twin, total, shape = duplicate((fd, total, shape))
    twin.add_output(twin.ops.reshape(-total, shape))
    state = X.copy()
    (result,) = twin.execute([state, [3, 2], 1.0])
    np.testing.assert_array_equal(state, X * 8 + 7)
    np.testing.assert_array_equal(result, -state.reshape(3, 2))


def test_a_definition_runs_in_another_process():
    fd, _ = doubled()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(fd.execute, [[X]]), [X * 2])


@every_way
def test_a_manual_schedule_stays_with_the_original(duplicate):
    fd, _ = doubled()
    schedule = fd.make_schedule([X])
    twin = duplicate(fd)
    np.testing.assert_array_equal(twin.execute([X], schedule=twin.make_schedule([X])), [X * 2])
    fd.stages = schedule.stages()
    with pytest.raises(frit.BadTypeError, match=r"manual schedule in `stages`.*make_schedule"):
        duplicate(fd)


def test_a_value_needs_its_definition():
    x = doubled()[1]
    assert copy.copy(x) is x
    with pytest.raises(frit.BadTypeError, match="T0: its definition has been freed"):
        pickle.dumps(x)
