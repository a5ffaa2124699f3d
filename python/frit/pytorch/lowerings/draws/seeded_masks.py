"""A dropout mask that follows from a seed, so that a backward pass can draw it again."""

import torch
from torch import Tensor

from frit.graph import values
from frit.graph.builder import Graph, GraphBuilder
from frit.graph.dtypes import DataType
from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.draws.sampling import draw_dtype
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.runtime.program import Program


def _draw(
    ops: GraphBuilder, seed: values.Tensor, shape: list[values.Size], p: float
) -> values.Tensor:
    key = ops.cast(seed * 2.0**53, DataType.Int)
    return ops.uniform(0.0, 1.0, shape, rng_seed=key, rng_offset=0, dtype=draw_dtype(p)) < p


@torch.library.custom_op("frit::seeded_mask", mutates_args=())
def _seeded_mask(like: Tensor, seed: Tensor, p: float) -> Tensor:
    """True with probability `p`. `seed` is a float64 in [0, 1).

    Frit draws it even where PyTorch runs the operator, since both passes must get the same mask.
    """
    graph = Graph(GraphBuilder())
    graph.add_output(_draw(graph.ops, graph.define_tensor([], DataType.Double), [*like.shape], p))
    mask: Tensor = Program(graph.fusion).run([seed], None)[0]
    return torch.empty_like(like, dtype=torch.bool).copy_(mask)


_seeded_mask.register_fake(lambda like, _seed, _p: torch.empty_like(like, dtype=torch.bool))
seeded_mask = torch.ops.frit.seeded_mask.default


@lowers(Kind.EXACT, seeded_mask, unread=(0,))
def _lower(b: Builder, _like: None, seed: Value, p: float) -> Value:
    shape = b.result.shape
    return Value(_draw(b.ops, seed.tensor, [b.size(n) for n in shape], p), shape, torch.bool)
