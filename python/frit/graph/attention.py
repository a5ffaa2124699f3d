"""Attention and its gradient. Halves compute in float32, and stay halves."""

# mypy: disable-error-code="empty-body"

from frit.graph.dtypes import DataType
from frit.graph.primitives import Primitives, primitive
from frit.graph.values import Operand, Size, Tensor


class AttentionOperators(Primitives):
    """The query is ``[..., heads, L, E]``, and the key and the value have S rows.

    A masked position has no weight, whatever its score. A row that is wholly masked gives zeros.
    """

    def scaled_dot_product_attention(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: Operand = 0.0,
        is_causal: bool = False,
        scale: Operand | None = None,
        enable_gqa: bool = False,
    ) -> Tensor:
        """PyTorch's. A Bool `attn_mask` keeps where it is true, and any other is added."""
        is_bool = isinstance(attn_mask, Tensor) and attn_mask.dtype() == DataType.Bool
        bias, mask = (None, attn_mask) if is_bool else (attn_mask, None)
        options = (bias, mask, dropout_p, is_causal, scale, enable_gqa)
        return self.attention_forward(query, key, value, *options)[0]

    @primitive
    def attention_forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None = None,
        mask: Tensor | None = None,
        dropout_p: Operand | None = 0.0,
        is_causal: bool = False,
        scale: Operand | None = None,
        enable_gqa: bool = False,
        rng_seed: Size | Tensor | None = None,
        rng_offset: Size | Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The output, and for its gradient the logsumexp of each row of the scores."""

    @primitive
    def attention_backward(
        self,
        grad_output: Tensor,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        output: Tensor,
        logsumexp: Tensor,
        bias: Tensor | None = None,
        mask: Tensor | None = None,
        dropout_p: Operand | None = 0.0,
        is_causal: bool = False,
        scale: Operand | None = None,
        enable_gqa: bool = False,
        rng_seed: Size | Tensor | None = None,
        rng_offset: Size | Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The gradients of the query, the key and the value.

        Dropout needs the `rng_seed` and the `rng_offset` that `attention_forward` was given.
        """
