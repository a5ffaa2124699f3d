"""`scaled_dot_product_attention` and its gradient, as PyTorch calls them on a CPU.

With dropout, or a mask that needs a gradient, tracing writes it out as matmuls and a softmax.
"""

from typing import Any

from frit.pytorch.builder import Builder, Value
from frit.pytorch.lowerings.matmul import why_pytorch_multiplies
from frit.pytorch.lowerings.registry import Kind, lowers
from frit.pytorch.schemas import aten


def _options(
    b: Builder,
    query: Value,
    key: Value,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Value | None = None,
    scale: float | None = None,
) -> dict[str, Any]:
    scores = [*query.shape[:-1], key.shape[-2]]
    return {
        "bias": attn_mask and b.expand(b.rounded(attn_mask), scores).tensor,
        "dropout_p": dropout_p,
        "is_causal": is_causal,
        "scale": scale,
        "enable_gqa": True,
    }


@lowers(
    Kind.EXACT, aten._scaled_dot_product_flash_attention_for_cpu, declines=why_pytorch_multiplies
)
def _attention(
    b: Builder, query: Value, key: Value, value: Value, *args: Any, **kwargs: Any
) -> list[Value]:
    q, k, v = (b.rounded(x).tensor for x in (query, key, value))
    results = b.ops.attention_forward(q, k, v, **_options(b, query, key, *args, **kwargs))
    return [Value(x, fake.shape, fake.dtype) for x, fake in zip(results, b.results, strict=True)]


@lowers(
    Kind.EXACT,
    aten._scaled_dot_product_flash_attention_for_cpu_backward,
    declines=why_pytorch_multiplies,
)
def _attention_backward(b: Builder, *args: Any, **kwargs: Any) -> list[Value]:
    grad, q, k, v, output, logsumexp = (b.rounded(x).tensor for x in args[:6])
    options = _options(b, args[1], args[2], *args[6:], **kwargs)
    results = b.ops.attention_backward(grad, q, k, v, output, logsumexp, **options)
    return [Value(x, fake.shape, fake.dtype) for x, fake in zip(results, b.results, strict=True)]
