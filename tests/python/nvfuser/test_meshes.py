"""nvFuser's annotations for meshes, in a job of one rank. ranks/mesh_cases.py has larger jobs."""

import pytest
import torch
from fusions import define

import frit
from frit import DeviceMesh, FusionDefinition, ParallelType, _core, multidevice

X = torch.arange(30.0).reshape(6, 5)
MESH_X = ParallelType.mesh_x


class Doubling(FusionDefinition):
    def definition(self):
        self.x = self.from_pytorch(X)
        self.add_output(self.x * 2)

    def multidevice_schedule(self):
        self.sched._set_device_mesh(self.x, DeviceMesh([0]))


def test_output_shardings_are_found_once_for_each_program(monkeypatch):
    calls, find = [], _core.Fusion.output_shardings
    monkeypatch.setattr(_core.Fusion, "output_shardings", lambda x: calls.append(x) or find(x))
    fd = Doubling(use_multidevice_executor=True)
    for _ in range(3):
        (y,), (sharding,) = fd.execute([X])
        assert torch.equal(y, X * 2)
        assert sharding.axis_sharded_on(MESH_X) == -1
        sharding.axes[0].append(0)
    assert len(fd.fec.get_output_shardings()) == len(calls) == 1

    fd.add_output(-fd.x)
    assert len(fd.execute([X])[1]) == len(calls) == 2


def test_a_definition_with_no_mesh_has_no_shardings():
    assert define(lambda ops, x: -x, X).fec.get_output_shardings() == []


def test_a_process_alone_is_rank_0_of_1():
    job = multidevice.Communicator.instance()
    job.barrier()
    assert (job.size(), job.rank(), job.local_size(), job.local_rank()) == (1, 0, 1, 0)


def test_a_mesh_is_a_list_or_a_tensor_of_ranks():
    mesh = DeviceMesh(torch.arange(6).reshape(2, 3))
    assert (mesh.size, mesh.shape, DeviceMesh([1, 0]).shape) == (6, [2, 3], [2])
    assert torch.equal(DeviceMesh([1, 0]).shard_tensor(X, 0), X[3:])
    with pytest.raises(ValueError, match="2 ranks do not divide an axis of extent 5"):
        DeviceMesh([0, 1]).shard_tensor(X, 1)
    with pytest.raises(ValueError, match="is not a grid of ranks"):
        DeviceMesh([])


def test_an_executor_takes_nvfusers_parameters():
    params = multidevice.MultiDeviceExecutorParams()
    fields = "number_of_streams use_allocation_cache offset_stream_indexing_by_rank"
    assert all(hasattr(params, x) for x in (*fields.split(), "inter_stream_synchronization"))
    params.backend_type = multidevice.CommunicatorBackend.ucc
    executor = multidevice.MultiDeviceExecutor(Doubling().fusion, params)
    torch.testing.assert_close(executor.run([X]), [X * 2])


@pytest.mark.parametrize(
    ("body", "extents", "reduced"),
    [
        (lambda x: -x, [6, 5], []),
        (lambda x: x.sum(0), [6, 5], [0]),
        (lambda x: x.max(), [6, 5], [0, 1]),
        (lambda x: x.sum(0, keepdim=True), [1, 5], []),
        (lambda x: x @ x[:2].T, [6, 2, 5], [2]),
    ],
)
def test_the_loops_of_a_tensor_include_those_that_it_reduces(body, extents, reduced):
    def loop_extents(ops, x):
        loops = body(x).get_loop_domain()
        assert [k for k, loop in enumerate(loops) if loop.is_reduction()] == reduced
        return tuple(loop.extent() for loop in loops)

    assert define(loop_extents, X).execute([X]) == extents


def test_a_split_rounds_its_inner_extent_up():
    def body(ops, x):
        x.set_device_mesh(DeviceMesh([0]))
        x.outer_split(1, 2)
        return tuple(x.axis(k).extent() for k in range(3))

    assert define(body, X).execute([X]) == [6, 2, 3]


def bind(x, axis, parallel_type=MESH_X, factor=None):
    x.set_device_mesh(DeviceMesh([0]))
    if factor is not None:
        x.outer_split(0, factor)
    x.axis(axis).parallelize(parallel_type)


@pytest.mark.parametrize(
    ("kind", "message", "mistake"),
    [
        (TypeError, r"the mesh must be a frit\.DeviceMesh", lambda x: x.set_device_mesh([0])),
        (ValueError, "has no mesh", lambda x: x.axis(0).parallelize(MESH_X)),
        (ValueError, "has no axis mesh_y", lambda x: bind(x, 0, ParallelType.mesh_y)),
        (ValueError, "an axis of extent 2 is bound to mesh_x", lambda x: bind(x, 0, factor=2)),
        (ValueError, "the factor is 0, but must be positive", lambda x: x.outer_split(0, 0)),
        (frit.Unsupported, "only the outer parts", lambda x: bind(x, 1, factor=1)),
        (IndexError, "axis: index 2 is out of range", lambda x: x.axis(2)),
    ],
)
def test_a_mistaken_annotation_is_named(kind, message, mistake):
    with pytest.raises(kind, match=message):
        define(lambda ops, x: (mistake(x), -x)[1], X).execute([X])
