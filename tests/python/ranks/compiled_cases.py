"""What each rank runs for test_compiled.py."""

import copy
import itertools
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as funcol
from agreement import mm, noise, watching
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel

import frit
from frit.pytorch import backend
from frit.pytorch.lowerings import collectives


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, backend=backend, fullgraph=True, **options)


@torch.library.custom_op("frit_tests::hidden_sum", mutates_args=())
def hidden_sum(x: torch.Tensor) -> torch.Tensor:
    dist.all_reduce(total := x.clone())
    return total


hidden_sum.register_fake(torch.empty_like)


def exchange(x):
    """The first collective has the longest chain before it, so a compiler may want it last."""
    total = x.sin().logcumsumexp(0) * 2
    dist.all_reduce(total)
    gathered = x.new_empty(2 * len(x), x.shape[1])
    dist.all_gather_into_tensor(gathered, x + 1)
    peak = hidden_sum(x).abs()
    part = funcol.reduce_scatter_tensor(x, "avg", 0, dist.group.WORLD)
    dist.all_reduce(peak, dist.ReduceOp.MAX)
    swapped = funcol.all_to_all_single(x.bfloat16() * 2, None, None, dist.group.WORLD)
    return total / peak + gathered.unflatten(0, (2, -1)).prod(0), part, swapped


def check_order(rank):
    """Only one rank compiles, so any change of order would pair the wrong collectives."""
    x, expected = noise(4, 6, seed=rank), exchange(noise(4, 6, seed=rank))
    with watching() as work:
        torch.testing.assert_close((exchange if rank else compiled(exchange))(x), expected)
    assert work.left_to_pytorch == ([] if rank else ["logcumsumexp", "hidden_sum"])


def scatter_planes(stack, result):
    for i in range(12):
        result[i] = funcol.reduce_scatter_tensor(stack[i], "sum", 0, dist.group.WORLD)


def check_slices(rank):
    for dynamic in False, True:
        function = compiled(scatter_planes, dynamic=dynamic)
        for rows in 8, 12:
            stack = noise(12, rows, 50, seed=rank)
            ours, eager = (torch.zeros(13, rows // 2, 50) for _ in range(2))
            function(stack, ours)
            scatter_planes(stack, eager)
            assert torch.equal(ours, eager)
    report = frit.explain(scatter_planes, stack, ours)
    assert [step.kind for step in report.steps] == ["collective"] * 12
    assert (report.copies, report.fallbacks, report.intermediate_bytes) == ([], [], 0)


def overwrite_sources(x, y):
    """Each collective reads or writes what a neighbour writes."""
    world = dist.group.WORLD
    x[1] = funcol.all_reduce(x[0], "sum", world)
    x[0] = funcol.all_reduce(x[1], "max", world)
    x[2] = funcol.all_gather_tensor(x[2, :2], 0, world)
    total = funcol.all_reduce(y, "sum", world)
    y.mul_(2)
    return total + funcol.all_reduce(y.sin(), "sum", world), funcol.all_gather_tensor(y.T, 1, world)


def check_dependencies(rank):
    for function in overwrite_sources, lambda x, y: (mm(y.T, y), overwrite_sources(x, y)):
        ours, eager = ([noise(3, 4, 9000, seed=rank), noise(9000, 4, seed=rank)] for _ in range(2))
        torch.testing.assert_close((compiled(function)(*ours), ours), (function(*eager), eager))


def check_overlap(rank):
    """The product runs between the collective's start and the wait for it."""

    def function(x, y):
        return funcol.all_reduce(x.sin(), "sum", dist.group.WORLD) + y @ y

    x, y, launches = noise(32, 32, seed=rank), noise(32, 32), []
    start = collectives.start_collective

    def spy(*args):
        work = start(*args)
        launches.append(frit.stats().launches)
        return SimpleNamespace(wait=lambda: (launches.append(frit.stats().launches), work.wait()))

    with mock.patch.object(collectives, "start_collective", spy):
        torch.testing.assert_close(compiled(function)(x, y), function(x, y), rtol=1e-4, atol=1e-4)
    assert launches[1] > launches[0]


def check_an_error_after_a_collective_has_started(rank):
    def function(x, index):
        return funcol.all_reduce(x * 2, "sum", dist.group.WORLD), x[index]

    x = noise(99_999, seed=rank)
    with pytest.raises(IndexError):
        compiled(function)(x, torch.tensor([len(x)]))
    torch.testing.assert_close(compiled(function)(x, torch.tensor([0])), function(x, [0]))


def check_what_stays_in_pytorch(rank):
    def function(x):
        uneven = funcol.all_to_all_single(x, [1 + 2 * rank] * 2, [1, 3], dist.group.WORLD)
        return uneven + 1, funcol.all_reduce(x[:0], "sum", dist.group.WORLD)

    with watching() as work:
        torch.testing.assert_close(compiled(function)(noise(4, 2)), function(noise(4, 2)))
    assert {"all_to_all_single", "all_reduce"} <= set(work.left_to_pytorch)


def check_complex_numbers(rank):
    def function(z):
        total = funcol.all_reduce(z * 2j, "sum", dist.group.WORLD)
        return total.abs(), funcol.all_gather_tensor(z + total, 0, dist.group.WORLD) * 2

    z = torch.complex(noise(4, 2, seed=rank), noise(4, 2, seed=rank + 2))
    torch.testing.assert_close(compiled(function)(z), function(z))


def check_redistributions(rank):
    """Along each axis of a mesh of 2 x 2, which are subgroups."""
    mesh = init_device_mesh("cpu", (2, 2))
    placements = list(itertools.product([Replicate(), Shard(0), Shard(1)], repeat=2))

    def function(x):
        return [(x * 2).redistribute(placements=target).to_local() for target in placements]

    for source in [Shard(0), Shard(1)], [Partial(), Shard(0)], [Replicate(), Partial()]:
        local = noise(4, 8, seed=rank if Replicate() not in source else rank % 2)
        ours, eager = (local.clone().requires_grad_() for _ in range(2))
        with watching() as work:
            results = [
                f(DTensor.from_local(x, mesh, source))
                for f, x in ((compiled(function), ours), (function, eager))
            ]
            for result in results:
                sum(x.square().sum() for x in result).backward()
        torch.testing.assert_close((results[0], ours.grad), (results[1], eager.grad))
        assert work.left_to_pytorch == [], work.left_to_pytorch


def check_a_definition_on_dtensors(_rank):
    mesh = init_device_mesh("cpu", (2, 2))
    a, b = noise(4, 6), noise(6, 8)
    with frit.FusionDefinition() as fd:
        x, w = fd.define_tensor([-1, -1]), fd.define_tensor([-1, -1])
        fd.add_output(fd.ops.matmul(x, w))
        fd.shard(x, mesh.mesh, [[0], [1]])
        fd.shard(w, mesh.mesh, [[1], []])
    inputs = [distribute_tensor(a, mesh, [Shard(0), Shard(1)]), distribute_tensor(b, mesh)]
    (product,) = frit.execute_with_dtensors(fd, inputs)
    assert product.placements == (Shard(0), Replicate())
    torch.testing.assert_close(product.full_tensor(), a @ b)
    with pytest.raises(frit.BadValueError, match="not the definition's"):
        frit.execute_with_dtensors(fd, [distribute_tensor(a, init_device_mesh("cpu", (4,))), b])


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.norm, self.down = nn.Linear(512, 600), nn.LayerNorm(600), nn.Linear(600, 512)

    def forward(self, x):
        return x + self.down(self.norm(self.up(x)).tanh())


def train(model, wrap, rank):
    # Two buckets make Dynamo split the graph, to overlap their all-reduces with the rest.
    forward = wrap(DistributedDataParallel(model, bucket_cap_mb=1))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(3):
        optimiser.zero_grad()
        forward(noise(5, 512, seed=2 * step + rank)).square().mean().backward()
        optimiser.step()
    return model.state_dict()


def check_training(rank):
    model = Mlp()
    eager = train(copy.deepcopy(model), lambda module: module, rank)
    with watching() as work:
        ours = train(model, torch.compile(backend=backend), rank)
    torch.testing.assert_close(ours, eager)
    assert work.regions >= work.graphs > 2
    assert work.left_to_pytorch == []


CHECKS = {
    2: [
        check_order,
        check_slices,
        check_dependencies,
        check_overlap,
        check_an_error_after_a_collective_has_started,
        check_what_stays_in_pytorch,
        check_complex_numbers,
        check_training,
    ],
    4: [check_redistributions, check_a_definition_on_dtensors],
}

if __name__ == "__main__":
    dist.init_process_group("gloo")
    for check in CHECKS[dist.get_world_size()]:
        check(dist.get_rank())
    print(f"rank {dist.get_rank()} agrees")
    dist.destroy_process_group()
