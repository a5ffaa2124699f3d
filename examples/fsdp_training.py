"""Trains with the weights sharded over the ranks by FSDP2, checked against one process.

    torchrun --nproc-per-node 2 examples/fsdp_training.py

FSDP2 gathers a block's weights in hooks around it. So each block is compiled by itself, before it
is sharded, and all of them share their kernels.
"""

import copy

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor

import frit

WIDTH, BATCH_PER_RANK, STEPS = 128, 32, 5


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x + self.down(F.gelu(self.up(self.norm(x))))
        return y


def step(model: nn.Module, optimiser: torch.optim.Optimizer, batch: Tensor) -> float:
    optimiser.zero_grad()
    loss = F.mse_loss(model(batch), batch.flip(-1))
    torch.autograd.backward(loss)
    optimiser.step()
    return loss.item()


def main() -> None:
    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    mesh = init_device_mesh("cpu", (size,))
    torch.manual_seed(0)  # So every rank makes the same model and batches.
    whole = nn.Sequential(*(Block() for _ in range(4)))
    sharded = copy.deepcopy(whole)
    for block in sharded:
        block.compile(backend="frit", fullgraph=True)
        fully_shard(block, mesh=mesh)
    fully_shard(sharded, mesh=mesh)

    ours, theirs = (torch.optim.SGD(x.parameters(), lr=0.5) for x in (sharded, whole))
    for number in range(STEPS):
        batch = torch.randn(size * BATCH_PER_RANK, WIDTH)
        loss = step(sharded, ours, batch.chunk(size)[rank])
        step(whole, theirs, batch)
        for part, expected in zip(sharded.parameters(), whole.parameters(), strict=True):
            assert isinstance(part.grad, DTensor)
            torch.testing.assert_close(part.grad.full_tensor(), expected.grad, rtol=1e-3, atol=1e-5)
        if rank == 0:
            print(f"step {number}: loss {loss:.3f}")
    if rank == 0:
        print(f"{frit.stats().launches} launches of {frit.stats().kernels_compiled} kernels")
        print(f"{size} ranks match one process, gradients included")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
