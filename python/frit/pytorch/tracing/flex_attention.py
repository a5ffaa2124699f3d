"""Writes `flex_attention` out as matmuls and a softmax, before AOTAutograd traces it.

Its `score_mod` and `mask_mod` become ordinary operators on the scores and their positions, and the
compiler finds the chain and the masked blocks as in any other attention. As in eager PyTorch, the
mask is what `mask_mod` gives; the lists of blocks in a `BlockMask` are not read.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch._dynamo._trace_wrapped_higher_order_op import TransformGetItemToIndex
from torch._higher_order_ops.flex_attention import _permute_strides, flex_attention
from torch.nn.attention.flex_attention import _vmap_for_bhqkv


def write_out(module: fx.GraphModule) -> None:
    for node in module.graph.find_nodes(op="call_function", target=flex_attention):
        if node.all_input_nodes[0].meta["example_value"].is_cpu:
            node.target = _attend
    module.recompile()


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: Callable[..., Tensor],
    block_mask: Sequence[Any],
    scale: float,
    _kernel_options: object,
    score_buffers: Sequence[Any] = (),
    mask_buffers: Sequence[Any] = (),
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, and each row's logsumexp and greatest score, both in base 2."""
    if torch.is_autocast_enabled("cpu") and query.dtype != torch.float64:
        query, key, value = (x.to(torch.get_autocast_dtype("cpu")) for x in (query, key, value))
    wide = torch.promote_types(query.dtype, torch.float32)
    with torch._C._DisableAutocast():
        scores = _by_heads(query.to(wide), key.to(wide).mT) * scale
        positions = [torch.arange(extent, device=scores.device) for extent in scores.shape]
        modify = _vmap_for_bhqkv(score_mod, prefix=(0,), suffix=(None,) * len(score_buffers))
        is_visible = _vmap_for_bhqkv(block_mask[-1], prefix=(), suffix=(None,) * len(mask_buffers))
        with TransformGetItemToIndex():
            scores = modify(scores, *positions, *score_buffers).to(wide)
            scores = torch.where(is_visible(*positions, *mask_buffers), scores, -math.inf)

        peak = scores.amax(-1, keepdim=True)
        shift = torch.where(peak == -math.inf, 0, peak)
        weights = (scores - shift).exp()
        total = weights.sum(-1, keepdim=True)
        output = _by_heads(weights * torch.where(total == 0, 1, total).reciprocal(), value.to(wide))
    return (
        _permute_strides(output.to(query.dtype), query.stride()),
        (shift + total.log()).squeeze(-1) / math.log(2),
        peak.squeeze(-1) / math.log(2),
    )


def _by_heads(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b``. The heads of `a` that share a head of `b` are the rows of one GEMM."""
    size = a.shape[1] // b.shape[1]
    grouped: Tensor = a.unflatten(1, (b.shape[1], size)).flatten(2, 3) @ b
    return torch.unflatten(grouped, 2, (size, a.shape[2])).flatten(1, 2)
