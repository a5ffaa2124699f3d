"""What each rank runs for test_data_parallel.py."""

import copy

import torch
import torch.distributed as dist
from agreement import noise, watching
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from frit.pytorch import backend


def exchange(x):
    """The first collective has the longest chain before it, so a compiler may want it last."""
    total = x.sin().sort(0).values * 2
    dist.all_reduce(total)
    gathered = x.new_empty(2 * len(x), x.shape[1])
    dist.all_gather_into_tensor(gathered, x + 1)
    peak = x.abs()
    dist.all_reduce(peak, dist.ReduceOp.MAX)
    return total / peak + gathered.unflatten(0, (2, -1)).prod(0)


def check_collectives(rank):
    """Only one rank compiles, so any change of order would pair the wrong collectives."""
    x, expected = noise(4, 6, seed=rank), exchange(noise(4, 6, seed=rank))
    if rank != 0:
        torch.testing.assert_close(exchange(x), expected)
        return
    with watching() as work:
        result = torch.compile(exchange, backend=backend, fullgraph=True)(x)
    torch.testing.assert_close(result, expected)
    collectives = [name for name in work.left_to_pytorch if name.startswith("all_")]
    assert collectives == ["all_reduce", "all_gather_into_tensor", "all_reduce"]
    assert work.regions > 0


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


if __name__ == "__main__":
    dist.init_process_group("gloo")
    check_collectives(dist.get_rank())
    check_training(dist.get_rank())
    print(f"rank {dist.get_rank()} agrees")
    dist.destroy_process_group()
