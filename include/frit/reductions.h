#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frit/value.h"

/// The operators that combine the elements along some axes. Those axes are dropped, or with
/// `keep_axes` stay with extent 1. A tensor of rank 0 counts as having one axis, which need not be
/// named; any other needs at least one axis named. Halves compute in float32, and stay halves.
namespace frit::ops {

/// A `dtype` is what `x` is cast to first. Without one, integers and bools become int64.
Tensor sum(const Tensor& x, const Axes& axes, bool keep_axes = false,
           std::optional<DType> dtype = std::nullopt);
Tensor prod(const Tensor& x, const Axes& axes, bool keep_axes = false,
            std::optional<DType> dtype = std::nullopt);

/// Likewise, but integers and bools become float32.
Tensor mean(const Tensor& x, const Axes& axes, bool keep_axes = false,
            std::optional<DType> dtype = std::nullopt);

/// NaN wins. No elements give the dtype's lowest value, or its highest.
Tensor max(const Tensor& x, const Axes& axes, bool keep_axes = false);
Tensor min(const Tensor& x, const Axes& axes, bool keep_axes = false);

/// These take any dtype, and give bool.
Tensor any(const Tensor& x, const Axes& axes, bool keep_axes = false);
Tensor all(const Tensor& x, const Axes& axes, bool keep_axes = false);

/// The first place that holds NaN or else the extreme, as an int64 row-major index over `axes`.
/// No elements are an error.
Tensor argmax(const Tensor& x, const Axes& axes, bool keep_axes = false);
Tensor argmin(const Tensor& x, const Axes& axes, bool keep_axes = false);

// Statistics. They are computed in float64 and rounded once; integers and bools give float32.

/// The sum of squared deviations from the mean, over `max(count - correction, 0)`.
Tensor var(const Tensor& x, const Axes& axes, double correction = 1, bool keep_axes = false);

/// The square root of that, taken before it is rounded.
Tensor stddev(const Tensor& x, const Axes& axes, double correction = 1, bool keep_axes = false);

struct VarMean {
  Tensor var;
  Tensor mean;
};
VarMean var_mean(const Tensor& x, const Axes& axes, double correction = 1, bool keep_axes = false);

struct Welford {
  Tensor mean;
  Tensor squared_deviations;
  Tensor count;
};
Welford welford(const Tensor& x, const Axes& axes);

// Scans: element `i` combines the scalar `init`, if any, and the elements up to and including `i`.
// The dtype stays, except that sums and products of bools are int64.

Tensor cumsum(const Tensor& x, int64_t axis, const std::optional<Operand>& init = std::nullopt);
Tensor cumprod(const Tensor& x, int64_t axis, const std::optional<Operand>& init = std::nullopt);
Tensor cummin(const Tensor& x, int64_t axis, const std::optional<Operand>& init = std::nullopt);
Tensor cummax(const Tensor& x, int64_t axis, const std::optional<Operand>& init = std::nullopt);

// Sorts. Equal elements keep their order, and NaN is greater than any number.

struct Sorted {
  Tensor values;
  /// Where along the axis each value came from, in int64.
  Tensor indices;
};
Sorted sort(const Tensor& x, int64_t axis = -1, bool descending = false);
Tensor argsort(const Tensor& x, int64_t axis = -1, bool descending = false);
/// The first `k` elements of a sort, which is descending if `largest`.
Sorted topk(const Tensor& x, const Operand& k, int64_t axis = -1, bool largest = true);

// Normalisations, which keep the shape and the dtype. Integers and bools give float32.

Tensor softmax(const Tensor& x, int64_t axis);
Tensor log_softmax(const Tensor& x, int64_t axis);

/// The statistics keep the reduced axes. All three have the dtype computed in.
struct Centered {
  /// `x - mean`, without the error that rounding a large mean would give.
  Tensor deviation;
  Tensor mean;
  /// `1 / sqrt(variance + epsilon)`
  Tensor inverse_stddev;
};

/// The parts of a layer norm over any axes. It takes two passes, so it suits rows that fit a cache.
Centered center(const Tensor& x, const Axes& axes, const Operand& epsilon = 1e-5);

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, over the last axes of `x`. Those, the
/// weight and the bias have the extents `shape`.
Tensor layer_norm(const Tensor& x, const Sizes& shape,
                  const std::optional<Tensor>& weight = std::nullopt,
                  const std::optional<Tensor>& bias = std::nullopt, const Operand& epsilon = 1e-5);

/// The forward pass of training, which also gives the gradient the statistics, as `center` does.
struct LayerNorm {
  Tensor output;
  Tensor mean;
  Tensor inverse_stddev;
};
LayerNorm layer_norm_forward(const Tensor& x, const Sizes& shape,
                             const std::optional<Tensor>& weight, const std::optional<Tensor>& bias,
                             const Operand& epsilon);

/// `x / sqrt(mean(x * x) + epsilon) * weight`, likewise. By default `epsilon` is that of the dtype
/// computed in.
Tensor rms_norm(const Tensor& x, const Sizes& shape,
                const std::optional<Tensor>& weight = std::nullopt,
                const std::optional<Operand>& epsilon = std::nullopt);

struct RmsNorm {
  Tensor output;
  Tensor inverse_rms;
};
RmsNorm rms_norm_forward(const Tensor& x, const Sizes& shape, const std::optional<Tensor>& weight,
                         const std::optional<Operand>& epsilon);

/// Each tensor has an element for each channel.
struct BatchNormParameters {
  std::optional<Tensor> weight;
  std::optional<Tensor> bias;
  /// Both or neither. Training updates them in place, so they are then inputs, or casts of inputs.
  /// An empty batch leaves both as they are, and a batch of one value leaves the variance.
  std::optional<Tensor> running_mean;
  std::optional<Tensor> running_var;
  Operand momentum = 0.1;
  Operand epsilon = 1e-5;
  /// Whether to use the batch's own statistics, as also happens without running ones.
  bool is_training = false;
  /// Whether the channels are the last axis, or else axis 1.
  bool is_channels_last = false;
};

/// The statistics are those that were used, in the dtype computed in.
struct BatchNorm {
  Tensor output;
  Tensor mean;
  Tensor inverse_stddev;
};
BatchNorm batch_norm(const Tensor& x, const BatchNormParameters& parameters);

/// Updates nothing, so the running statistics may be any tensors. In training it gives their new
/// values, which are NaN where the batch is too small to have that statistic.
struct BatchNormForward {
  BatchNorm normalized;
  std::vector<Tensor> running_mean_and_var;
};
BatchNormForward batch_norm_forward(const Tensor& x, const BatchNormParameters& parameters);

}  // namespace frit::ops
