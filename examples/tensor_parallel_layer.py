"""A transformer layer with tensor and sequence parallelism, checked against one process.

    torchrun --nproc-per-node 2 examples/tensor_parallel_layer.py

Each rank holds some of the heads and of the hidden units. Between those, it normalises only its own
tokens. Frit compiles the layer and its gradients with DTensor's collectives as steps of the plan.
"""

import copy

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Replicate, Shard, parallel

import frit

WIDTH, HEAD_SIZE = 256, 32


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.qkv(self.attention_norm(x)).unflatten(-1, (-1, 3, HEAD_SIZE)).transpose(1, 2)
        q, k, v = heads.unbind(-2)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)
        x = x + self.out(mixed.flatten(2))
        y: Tensor = x + self.down(F.gelu(self.up(self.mlp_norm(x))))
        return y


def parallelise(layer: Layer, mesh: DeviceMesh) -> nn.Module:
    """The result takes and returns this rank's tokens."""
    plan: dict[str, parallel.ParallelStyle] = {}
    for norm, first, second in ("attention_norm", "qkv", "out"), ("mlp_norm", "up", "down"):
        plan[norm] = parallel.SequenceParallel()
        plan[first] = parallel.ColwiseParallel(input_layouts=Shard(1))
        plan[second] = parallel.RowwiseParallel(output_layouts=Shard(1))
    return parallel.parallelize_module(layer, mesh, plan)


def main() -> None:
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    torch.manual_seed(0)  # So every rank makes the same layer.
    whole, tokens = Layer(), torch.randn(2, 64, WIDTH)
    split = parallelise(copy.deepcopy(whole), mesh)
    compiled = torch.compile(split, backend="frit", fullgraph=True)

    def own(x: Tensor) -> Tensor:
        return x.chunk(mesh.size(), dim=1)[dist.get_rank()].contiguous()

    result, expected = compiled(own(tokens)), whole(tokens)
    result.square().sum().backward()
    expected.square().sum().backward()
    torch.testing.assert_close(result, own(expected), rtol=1e-4, atol=1e-4)
    for ours, theirs in zip(split.parameters(), whole.parameters(), strict=True):
        assert isinstance(ours.grad, DTensor)
        gradient = ours.grad.redistribute(placements=[Replicate()]).to_local()
        torch.testing.assert_close(gradient, theirs.grad, rtol=1e-3, atol=1e-3)

    with torch.no_grad():
        report = frit.explain(split, own(tokens))
    if dist.get_rank() == 0:
        collectives = [x.detail.split()[0] for x in report.steps if x.kind == "collective"]
        print(
            f"{len(report.kernels)} kernels, {len(report.fallbacks)} fallbacks, and {collectives}"
        )
        print(f"{mesh.size()} ranks match one process, gradients included")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
