#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frit/elementwise.h"
#include "frit/fusion.h"
#include "frit/random.h"
#include "frit/value.h"

/// The operators, with nvFuser's names and order of arguments. What depends on an extent that is
/// known only at run time is checked then, and raises the same error.
namespace frit::ops {

// Views, which move no data.

/// The same elements in row-major order. One extent may be -1, and is inferred. A floating scalar
/// is cast to an integer; one that is computed takes the place of the -1, and is checked by each
/// call.
Tensor reshape(const Tensor& x, const Sizes& shape);

/// Merges the axes from `first` to `last`, both included.
Tensor flatten(const Tensor& x, int64_t first = 0, int64_t last = -1);

/// Drops axes of extent 1. With `expanded` they may have any extent: the caller promises that they
/// repeat one element.
Tensor squeeze(const Tensor& x, const Axes& axes, bool expanded = false);

/// Inserts an axis of extent 1, at `axis` of the result.
Tensor unsqueeze(const Tensor& x, int64_t axis);

/// Takes one flag for each axis of the result, and inserts an axis of extent 1 where it is true.
Tensor broadcast(const Tensor& x, const std::vector<bool>& is_new_axis);

/// Adds leading axes and repeats axes of extent 1. An extent of -1 stays as it is.
Tensor expand(const Tensor& x, const Sizes& shape);

/// Puts the axes of `x`, in their order, at `axes` of the result, and then expands to `shape`.
Tensor broadcast_in_dim(const Tensor& x, const Sizes& shape, const Axes& axes);

/// Axis `i` of the result is axis `axes[i]` of `x`.
Tensor permute(const Tensor& x, const Axes& axes);
Tensor transpose(const Tensor& x, int64_t first, int64_t second);

/// `x[start:end:step]` on every axis, as in Python: negative indices count from the end, and the
/// rest are clamped. Steps are positive, and 1 by default.
Tensor slice(const Tensor& x, const Sizes& starts, const Sizes& ends,
             const std::vector<int64_t>& steps = {});

/// `sizes` elements on each axis, from `starts` on. A start is an integer scalar or tensor of rank
/// 0, and one plan serves all its values. One at which the slice does not fit is an error, as an
/// index is. With `clamp` it moves to the nearest that does, as in StableHLO: a negative one is 0.
Tensor dynamic_slice(const Tensor& x, const std::vector<Operand>& starts, const Sizes& sizes,
                     bool clamp = false);

/// The elements at `index` along `axis`, without that axis.
Tensor select(const Tensor& x, const Operand& index, int64_t axis);

/// Reverses the order of the elements along `axes`.
Tensor flip(const Tensor& x, const Axes& axes);

/// The windows of `size` elements, `dilation` apart, that start at every `step`th position along
/// `axis`. That axis then counts them, and a new last axis runs through each.
Tensor unfold(const Tensor& x, int64_t axis, const Operand& size, int64_t step,
              int64_t dilation = 1);

// Tensors made of pieces.

/// `widths` holds pairs (before, after), that of the last axis first. A negative width crops.
Tensor pad(const Tensor& x, const Sizes& widths, const Operand& value = 0);

/// Joins tensors of one dtype and rank along `axis`. With `already_padded`, each is the result of a
/// `pad` to the full extent, and the padding is dropped.
Tensor cat(const std::vector<Tensor>& tensors, int64_t axis = 0, bool already_padded = false);

/// `x`, with `update` written from `starts` on, which are as for `dynamic_slice`. If the result
/// overwrites the input `x`, only those elements are touched.
Tensor dynamic_update_slice(const Tensor& x, const Tensor& update,
                            const std::vector<Operand>& starts, bool clamp = false);

/// Zeroes what lies below, or above, a diagonal of the last two axes. Diagonal 1 is just above the
/// main one.
Tensor triu(const Tensor& x, const Operand& diagonal = 0);
Tensor tril(const Tensor& x, const Operand& diagonal = 0);

// Matrix products. The operands have one floating or complex dtype, or int8, and so has the result.
// Narrow floats are summed in float32, and rounded once; int8 is summed in int32.

/// PyTorch's: the last two axes are matrices, and those before them broadcast. A vector is a row in
/// `a` and a column in `b`, and the result lacks that axis. With a `dtype`, the sums are cast
/// to that instead, so float32 keeps those of halves unrounded.
Tensor matmul(const Tensor& a, const Tensor& b, std::optional<DType> dtype = std::nullopt);

/// `x[..., k]` times the transpose of `weight[n, k]`, plus `bias`, which broadcasts to that.
Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {});

/// `(a @ b) * a_scale * b_scale + bias`, for matrices that are usually 8-bit floats, of either
/// format. A scale has one element, or one for each row of `a` or each column of `b`.
Tensor scaled_mm(const Tensor& a, const Tensor& b, const Tensor& a_scale, const Tensor& b_scale,
                 const std::optional<Tensor>& bias = {}, DType dtype = DType::BFloat16);

/// Multiplies each group of `rows` [T, K] by its own one of `matrices` [G, K, N]. Group `g` ends at
/// row `ends[g]`, where the next begins. Rows after the last group give zeros.
Tensor grouped_mm(const Tensor& rows, const Tensor& matrices, const Tensor& ends);

// Convolution and pooling, as in PyTorch, along any number of last axes, the *spatial* ones. Halves
// are summed in float32, and rounded once.

/// One number for each spatial axis, or one for all.
using PerAxis = std::vector<int64_t>;

struct ConvOptions {
  PerAxis stride = {1};
  /// The zeros at each end. With none given, the result has the size of the input.
  std::optional<PerAxis> padding = PerAxis{0};
  PerAxis dilation = {1};
  int64_t groups = 1;
};

/// `x` is [N, C, ...] or [C, ...], `weight` is [F, C / groups, ...], and `bias` is [F]. All have
/// one floating dtype.
Tensor conv(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {},
            const ConvOptions& options = {});

/// The gradient of `conv` with respect to its input, so `weight` is [C, F / groups, ...].
/// `output_padding` lengthens the result, since a stride maps several sizes to one.
Tensor conv_transpose(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {},
                      const ConvOptions& options = {}, const Sizes& output_padding = {0});

struct PoolOptions {
  /// The window. It has an entry for each spatial axis.
  PerAxis size;
  /// By default, the window's size.
  PerAxis stride;
  PerAxis padding = {0};
  PerAxis dilation = {1};
  /// Whether a last window may hang over the end of the padding.
  bool ceil_mode = false;
};

struct Maxima {
  Tensor values;
  /// Row-major positions among the spatial axes: of the first maximum, or of the last NaN.
  Tensor indices;
};

Maxima max_pool(const Tensor& x, const PoolOptions& options);

/// Divides by `divisor`, or else by the number of elements in each window, with or without padding.
Tensor avg_pool(const Tensor& x, const PoolOptions& options, bool counts_padding = true,
                std::optional<int64_t> divisor = std::nullopt);

/// Along an axis of extent `L`, window `i` of `n` runs from `floor(i * L / n)` up to
/// `ceil((i + 1) * L / n)`.
Maxima adaptive_max_pool(const Tensor& x, const Sizes& output_size);
Tensor adaptive_avg_pool(const Tensor& x, const Sizes& output_size);

// Attention: `softmax(query @ key^T * scale + bias) @ value`, as PyTorch's
// `scaled_dot_product_attention`.
//
//   query [..., heads, L, E]      key [..., heads, S, E]      value [..., heads, S, V]
//
// The three have one floating dtype. Halves are computed in float32, and rounded once.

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

// Tensors made from scalars, which must fit the dtype: see "frit/elementwise.h".

Tensor full(const Fusion& fusion, const Sizes& shape, const Operand& value, DType dtype);

/// `start + i * step` for each `i < length`. Floats are computed in float64, and rounded once.
Tensor iota(const Fusion& fusion, const Operand& length, const Operand& start = 0,
            const Operand& step = 1, DType dtype = DType::Int64);

// Errors.

/// Makes each call raise an `Error` with `message`, of at most 1,000 bytes, unless every element of
/// the bool `condition` is true. It holds although no output is computed from it.
void check(const Value& condition, std::string_view message);

// Placement in memory.

/// `x`, written to memory by one kernel and read back by later ones.
Tensor segment_set(const Tensor& x);

/// `x`, with the layout that it is to have as an output. `order[i]` is the rank of axis `i` by
/// stride, and 0 is the fastest: row-major is {2, 1, 0}, and channels-last is {3, 0, 2, 1}.
Tensor stride_order(const Tensor& x, const std::vector<int64_t>& order);

}  // namespace frit::ops
