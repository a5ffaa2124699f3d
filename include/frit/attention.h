#pragma once

#include <optional>

#include "frit/random.h"
#include "frit/value.h"

/// `softmax(query @ key^T * scale + bias) @ value`, as PyTorch's `scaled_dot_product_attention`.
///
///   query [..., heads, L, E]      key [..., heads, S, E]      value [..., heads, S, V]
///
/// The three have one floating dtype. Halves are computed in float32, and rounded once.
namespace frit::ops {

struct AttentionOptions {
  /// Both broadcast to the scores, [..., heads, L, S]. A position is *masked* where the bool `mask`
  /// is false, or the bias is -inf. It then has no weight, whatever its score, and a row that is
  /// wholly masked gives zeros.
  std::optional<Tensor> bias;
  std::optional<Tensor> mask;
  /// Whether query `i` also has the keys after `i` masked.
  bool is_causal = false;
  /// By default, one over the square root of E.
  std::optional<Operand> scale;
  /// Whether the key and the value may have fewer heads, each of which serves a run of the query's.
  bool groups_heads = false;
  /// The probability that a weight is zeroed. The others are scaled up to make up for it.
  Operand dropout = 0;
  /// A gradient needs the same one as its forward pass.
  std::optional<RandomKey> dropout_key;
};

struct Attention {
  /// [..., heads, L, V]
  Tensor output;
  /// [..., heads, L], in the dtype computed in. It is 0 for a row that is wholly masked.
  Tensor logsumexp;
};

Attention attention(const Tensor& query, const Tensor& key, const Tensor& value,
                    const AttentionOptions& options = {});

struct AttentionGradients {
  Tensor query;
  Tensor key;
  Tensor value;
};

/// Computes the scores again, so it needs no memory for them. No batch axis may be broadcast.
AttentionGradients attention_backward(const Tensor& output_gradient, const Tensor& query,
                                      const Tensor& key, const Tensor& value,
                                      const Attention& forward,
                                      const AttentionOptions& options = {});

}  // namespace frit::ops
