"""Sharded definitions, against the same definition in one process."""

import copy
import itertools
import random

import numpy as np
from error_cases import on_last, refused
from fusions import define
from numpy.testing import assert_allclose, assert_array_equal

import frit
from frit import DeviceMesh, FusionDefinition, ParallelType, Sharding
from frit.multidevice import shard_tensor

MESH_X, MESH_Y = ParallelType.mesh_x, ParallelType.mesh_y


def meshes(place):
    """All but the first have the ranks out of order."""
    ranks = np.arange(place.size)
    shapes = {4: [(2, 2)], 8: [(2, 4), (2, 2, 2)]}.get(place.size, [(1, place.size)])
    return [DeviceMesh(ranks), *(DeviceMesh(np.roll(ranks, 1).reshape(x)) for x in shapes)]


def shardings(mesh, rank):
    """Every way to cut a tensor, with both orders of two cuts of one axis."""
    found = set()
    for order in itertools.permutations(range(len(mesh.shape))):
        for targets in itertools.product(range(-1, rank), repeat=len(order)):
            found.add(tuple(tuple(k for k in order if targets[k] == axis) for axis in range(rank)))
    return sorted(found)


def some(items, most=20):
    return random.Random(0).sample(items, min(most, len(items)))


def collectives(place, fd, *shards):
    steps = place.explain(fd, *shards).steps
    return [step.detail.split()[0] for step in steps if step.kind == "collective"]


def assert_shards(fd, outputs, wholes):
    for output, sharding, whole in zip(outputs, fd.fec.get_output_shardings(), wholes, strict=True):
        assert_allclose(output, sharding.shard_of(whole), rtol=1e-4, atol=1e-4, strict=True)


def case_mesh_every_change_of_sharding(place):
    """Summing the first axis leaves partial sums along the mesh's axes that cut it."""
    whole = place.everyones((place.size, 2 * place.size), np.float32)
    for mesh in meshes(place):
        targets = some(shardings(mesh, 2))
        for number, source in enumerate(some(shardings(mesh, 3))):
            with FusionDefinition() as fd:
                x = fd.from_array(whole, static_sizes=number % 2 == 0)
                fd.shard(x, mesh, source)
                for target in targets:
                    y = fd.ops.sum(x, [0])
                    fd.shard(y, mesh, target)
                    fd.add_output(y)
            outputs, _ = place.run(fd, shard_tensor(whole, x))
            for output, target in zip(outputs, targets, strict=True):
                assert_array_equal(
                    output, Sharding(mesh, target).shard_of(whole.sum(0)), strict=True
                )


def case_mesh_each_change_is_one_collective(place):
    if place.size == 1:
        return
    mesh, whole = meshes(place)[0], place.everyones((place.size, place.size))
    for source, target, expected in [
        ([[0], [], []], [[], []], ["all_reduce"]),
        ([[0], [], []], [[], [0]], ["reduce_scatter"]),
        ([[], [0], []], [[], []], ["all_gather"]),
        ([[], [0], []], [[], [0]], ["all_to_all"]),
        ([[], [0], []], [[0], []], []),
        ([[], [], []], [[0], []], []),
    ]:
        with FusionDefinition() as fd:
            x = fd.from_array(whole)
            fd.add_output(y := fd.ops.sum(x, [0]) + 1)
            fd.shard(x, mesh, source)
            fd.shard(y, mesh, target)
        found = collectives(place, fd, shard_tensor(whole, x))
        assert found == expected, (source, target, found)


def attend(ops, x, y):
    heads = ops.permute(ops.reshape(x, [1, x.size(0), -1, 2]), [0, 2, 1, 3])
    return ops.scaled_dot_product_attention(heads, heads, heads, is_causal=True)


def loop(ops, x, y):
    return ops.for_loop(2, lambda _, z: [z * 0.5 + y], [x])[0]


PROGRAMS = [
    lambda ops, x, y: (ops.matmul(x, y), ops.linear(x, y, y[0]), ops.matmul(x[0], y)),
    lambda ops, x, y: (ops.softmax(x, 0) * y, ops.var(y, [1]), ops.argmax(x, 1), ops.min(x * y)),
    lambda ops, x, y: (ops.cat([x, y], 1), ops.pad(x, [1, 2]), ops.cumsum(y, 0), x[1:, ::2]),
    lambda ops, x, y: (ops.reshape(x, [-1]), ops.reshape(y, [2, -1, y.size(1)]) + x[0]),
    lambda ops, x, y: (ops.index_select(x, ops.argmin(y, 0), 1), ops.any(x > 2, [0]), ops.triu(y)),
    lambda ops, x, y: ops.dynamic_update_slice(
        x, ops.dynamic_slice(y, [1, 0], [1, y.size(1)]), [0, 0]
    ),
    lambda ops, x, y: ops.matmul(ops.unsqueeze(x, 1), ops.unsqueeze(y, 2)),
    lambda ops, x, y: (*ops.topk(x + y, 2, 1), *ops.sort(y, 0)),
    lambda ops, x, y: ops.view_as_real(ops.matmul(ops.complex(x, y), ops.complex(y, x) * 2j)),
    attend,
    loop,
]


def case_mesh_shardings_propagate_through_any_operator(place):
    choice = random.Random(0).choice
    wholes = [place.everyones((2 * place.size,) * 2, np.float32, salt)[0] for salt in (0, 1)]
    for program in PROGRAMS:
        expected, _ = place.run(define(program, *wholes), *wholes)
        for mesh, static in itertools.product(meshes(place), (False, True)):
            fd = define(program, *wholes, static=static)
            for x in fd.fusion.inputs():
                fd.shard(x, mesh, choice(shardings(mesh, 2)))
            for y, whole in zip(fd.fusion.outputs(), expected, strict=True):
                if choice([True, False]) and all(n % place.size == 0 for n in whole.shape):
                    fd.shard(y, mesh, choice(shardings(mesh, y.ndim)))
            shards = list(map(shard_tensor, wholes, fd.fusion.inputs()))
            assert_shards(fd, place.run(fd, *shards)[0], expected)


def case_mesh_an_mlp_with_sequence_parallelism_in_nvfusers_words(place):
    d, mesh = place.size, meshes(place)[0]
    shapes = [(2, 3 * d, 8), (4 * d, 8), (8, 4 * d), (8,)]
    wholes = [place.everyones(shape, np.float32)[0] for shape in shapes]
    with FusionDefinition() as fd:
        x, up, down, bias = inputs = [fd.define_tensor([-1] * len(shape)) for shape in shapes]
        heads = fd.ops.reshape(fd.ops.linear(x, up), [x.size(0), x.size(1), 2 * d, 2])
        hidden = fd.ops.reshape(fd.ops.relu(heads), [x.size(0), x.size(1), 4 * d])
        fd.add_output(y := fd.ops.linear(hidden, down, bias))
        for tensor, axis in (x, 1), (up, 0), (down, 1), (y, 1):
            tensor.set_device_mesh(mesh)
            tensor.outer_split(axis, d)
            tensor.axis(axis).parallelize(MESH_X)
            tensor.set_allocation_domain(tensor.get_loop_domain(), True)
    shards = list(map(shard_tensor, wholes, inputs))
    assert_array_equal(shards[2], mesh.shard_tensor(wholes[2], -1))
    expected = np.maximum(wholes[0] @ wholes[1].T, 0) @ wholes[2].T + wholes[3]
    for each in fd, copy.deepcopy(fd), FusionDefinition(fd.id()):
        assert_shards(each, place.run(each, *shards)[0], [expected])
    if d > 1:
        found = collectives(place, fd, *shards)
        assert found == ["all_gather", "reduce_scatter"], found
        (sharding,) = fd.fec.get_output_shardings()
        assert (sharding.axis_sharded_on(MESH_X), sharding.axis_sharded_on(MESH_Y)) == (1, -1)


def case_mesh_the_legacy_schedule_numbers_reduced_axes(place):
    d, mesh = place.size, meshes(place)[0]
    whole = place.everyones((2 * d, 3), np.float32)

    class Model(FusionDefinition):
        def definition(self):
            self.x = self.define_tensor([d, -1, 3])
            self.y = self.ops.sum(self.x, [0])
            self.add_output(self.y)

        def multidevice_schedule(self):
            for tensor in self.x, self.y:
                self.sched._set_device_mesh(tensor, mesh)
            self.sched.parallelize(self.x, 0, MESH_X)
            self.sched.split(self.y, 1, d, False)
            self.sched.parallelize(self.y, -3, MESH_X)
            self.sched.set_allocation_as_loop(self.y)

    model, inputs = Model(), [place.put(mesh.shard_tensor(whole, 0))]
    model.execute(inputs)
    (y,), (sharding,) = copy.deepcopy(model).execute(inputs)
    assert len(frit.multidevice.MultiDeviceExecutor(model.fusion).run(inputs)) == 1
    assert_array_equal(np.asarray(y), place.own_block(whole.sum(0)))
    assert (sharding.mesh, sharding.axis_sharded_on(MESH_X)) == (mesh, 0 if d > 1 else -1)


def case_mesh_a_batch_stays_cut_through_an_embedding_and_a_broadcast_product(place):
    def body(ops, tokens, table, weight):
        return ops.matmul(ops.embedding(tokens, table), weight)

    tokens = abs(place.everyones((3,), np.int64))
    wholes = [tokens, *(place.everyones(x, np.float32)[0] for x in ((4, 5), (1, 5, 2)))]
    with FusionDefinition() as fd:
        inputs = [fd.define_tensor([place.size, 3], dtype=frit.DataType.Int)]
        inputs += [fd.define_tensor([-1] * rank) for rank in (2, 3)]
        fd.add_output(body(fd.ops, *inputs))
        fd.shard(inputs[0], meshes(place)[0], [[0], []])
    shards = list(map(shard_tensor, wholes, inputs))
    assert_shards(fd, place.run(fd, *shards)[0], [wholes[1][tokens] @ wholes[2]])
    assert collectives(place, fd, *shards) == []


def case_mesh_an_updated_input_keeps_its_sharding(place):
    mesh, whole = meshes(place)[0], place.everyones((place.size,), np.float32)
    fd = define(lambda ops, x: ops.permute(x, [1, 0]), whole, updates=1)
    fd.shard(fd.fusion.inputs()[0], mesh, [[0], []])
    assert_array_equal(place.run(fd, place.own_block(whole))[1][0], place.own_block(whole.T))


def case_mesh_random_numbers_are_those_of_one_process(place):
    x = np.zeros((2 * place.size, 5), np.float32)
    whole, fd = (define(lambda ops, x: x + ops.uniform(0, 1, x.shape()), x) for _ in range(2))
    fd.shard(fd.fusion.inputs()[0], meshes(place)[0], [[0], []])
    frit.manual_seed(0)
    expected, _ = place.run(whole, x)
    frit.manual_seed(place.rank)
    assert_shards(fd, place.run(fd, place.own_block(x))[0], expected)


def doubling(place, shape, source, target):
    with FusionDefinition() as fd:
        x = fd.define_tensor(shape)
        fd.add_output(y := x * 2)
        fd.shard(x, meshes(place)[0], source)
        fd.shard(y, meshes(place)[0], target)
    return fd


def case_mesh_mistakes_raise_on_every_rank(place):
    d = place.size
    with refused(place, f"each of the job's {d} once"):
        fd = FusionDefinition()
        fd.define_tensor([4]).set_device_mesh(DeviceMesh(range(d + 1)))
    for shape in [d + 1], [-1]:
        with refused(place, f"{d} ranks do not divide"):
            place.run(doubling(place, shape, [[]], [[0]]), np.ones(d + 1, np.float32))
    with refused(place, "change it with fd.shard"):
        fd = doubling(place, [d], [[0]], [[0]])
        fd.fusion.inputs()[0].set_device_mesh(meshes(place)[0])
    # No collective would have shown these.
    with refused(place, "the ranks disagree", "with the ranks"):
        fd = define(lambda ops, x: x * 2, np.ones(2, np.float32))
        fd.shard(fd.fusion.inputs()[0], np.roll(range(d), place.rank), [[0]])
        place.run(fd, np.ones(2, np.float32))
    wrong = np.ones(on_last(place, 3, 2), np.float32)
    with refused(place, "has size 3, not 2"):
        place.run(doubling(place, [2 * d], [[0]], [[0]]), wrong)
    with refused(place, "the ranks disagree", "shapes [3]", "shapes [2]"):
        place.run(doubling(place, [-1], [[0]], [[0]]), wrong)
