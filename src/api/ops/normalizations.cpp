// The operators that reduce a tensor and apply the result to it again. Whatever can be computed
// once for a row is computed before it is spread over the row.

#include <array>
#include <limits>
#include <numeric>
#include <utility>

#include "api/builder/formulas.h"
#include "api/ops/reduction.h"
#include "api/ops/vocabulary.h"
#include "frit/reductions.h"

namespace frit::ops {
namespace {

using api::Reduction;

Wire in_real_arithmetic(Wire x) { return api::cast(x, api::widened(api::real_dtype(x.dtype()))); }

Wire below_maximum(const Reduction& rows) {
  const Wire x = in_real_arithmetic(rows.input());
  return x - rows.spread(rows.reduce(Op::Max, x));
}

/// The last axes of a tensor, for `layer_norm` and `rms_norm`.
class Layers : public Reduction {
 public:
  Layers(Wire x, const Shape& shape) : Reduction(checked(x, shape), last_axes(shape.size())) {}

  /// A weight or a bias, made full.
  Wire parameter(const Tensor& given, std::string_view role, DType dtype) const {
    Shape shape = input().shape();
    shape.erase(shape.begin(), shape.begin() + axes().front());
    return spread(api::cast(requiring_shape(input().builder->take(given), shape, role), dtype));
  }

 private:
  static Wire checked(Wire x, const Shape& layer) {
    Shape shape = x.shape();
    if (layer.empty() || layer.size() > shape.size()) {
      fail("{}: the normalised shape {} must give one or more of the last extents of {}",
           x.builder->name(), bracketed(layer), bracketed(shape));
    }
    std::ranges::copy_backward(layer, shape.end());
    return requiring_shape(x, shape, "input");
  }

  static Axes last_axes(size_t count) {
    Axes axes(count);
    std::iota(axes.begin(), axes.end(), -std::ssize(axes));
    return axes;
  }
};

Wire inverse_stddev(Wire variance, const Operand& epsilon) {
  const Wire floor = api::checked_cast(variance.builder->take_scalar(epsilon, "epsilon"),
                                       variance.dtype(), "epsilon");
  return api::formulas::rsqrt(variance + floor);
}

/// The mean is `estimate + residue`. Only the deviation is full.
struct TwoPasses {
  Wire deviation;
  Wire estimate;
  Wire residue;
  Wire inverse_stddev;
};

/// A large mean is rounded by much of the spread. The deviations from it are exact, so the second
/// pass finds that error as their mean, for the price of one more sum.
TwoPasses measure(const Reduction& rows, const Operand& epsilon) {
  const Wire values = in_real_arithmetic(rows.input());
  const Wire estimate = rows.mean(values);
  const Wire deviation = values - rows.spread(estimate);
  const Wire residue = rows.mean(deviation);
  const Wire mean_square = rows.mean(deviation * deviation);
  const Wire scale = inverse_stddev(binary(Op::Max, mean_square - residue * residue, 0), epsilon);
  return {deviation - rows.spread(residue), estimate, residue, scale};
}

/// A running statistic that has moved towards the batch's.
struct Running {
  /// NaN if the batch is too small to have that statistic.
  Wire moved;
  /// What an update in place overwrites, and with what. One NaN would stay in it for ever.
  Wire target;
  Wire moved_if_defined;
};

/// `batch` is a float64 vector.
Running move_towards(Wire running, Wire batch, Wire is_defined, Wire momentum) {
  const Wire old = api::cast(running, DType::Float64);
  const Wire moved = (1 - momentum) * old + momentum * batch;
  const auto* elementwise = running.node().as<graph::Elementwise>();
  const bool is_cast = elementwise != nullptr && elementwise->op == Op::Cast;
  const Wire target = is_cast ? Wire{running.builder, running.node().operands[0]} : running;
  return {api::cast(moved, running.dtype()), target,
          api::cast(api::where(is_defined, moved, old), target.dtype())};
}

std::pair<BatchNorm, std::vector<Running>> normalize_batch(Builder& builder, const Tensor& x,
                                                           const BatchNormParameters& parameters) {
  if (x.rank() < 2) {
    fail("batch_norm: the input has rank {}, but needs a batch and channels", x.rank());
  }
  const bool has_running = parameters.running_mean.has_value();
  if (has_running != parameters.running_var.has_value()) {
    fail("batch_norm: give both running_mean and running_var, or neither");
  }
  const int channel_axis = parameters.is_channels_last ? x.rank() - 1 : 1;
  Axes axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase(axes, channel_axis);
  const Reduction batch(builder.take(x), axes);
  const Wire values = in_real_arithmetic(batch.input());
  const DType dtype = values.dtype();
  const Shape channels = {values.shape()[channel_axis]};
  const auto per_channel = [&](const Tensor& given, std::string_view role) {
    const Wire vector = requiring_shape(builder.take(given), channels, role);
    return with_shape(api::cast(vector, dtype), batch.reduced_shape());
  };

  std::vector<Running> running;
  const auto [mean, variance] = [&]() -> std::pair<Wire, Wire> {
    if (has_running && !parameters.is_training) {
      return {per_channel(*parameters.running_mean, "running mean"),
              per_channel(*parameters.running_var, "running variance")};
    }
    const api::Moments moments = moments_of(batch);
    const Wire count = batch.count_as(DType::Float64);
    if (has_running) {
      const Wire momentum =
          api::cast(builder.take_scalar(parameters.momentum, "momentum"), DType::Float64);
      const auto move = [&](const Tensor& given, Wire measured, Wire is_defined) {
        running.push_back(move_towards(builder.take(given), with_shape(measured, channels),
                                       is_defined, momentum));
      };
      move(*parameters.running_mean, moments.mean, count > 0);
      move(*parameters.running_var, moments.squared_deviations / (count - 1), count > 1);
    }
    return {api::cast(moments.mean, dtype), moments.squared_deviations / count};
  }();

  const Wire inverse = api::cast(inverse_stddev(variance, parameters.epsilon), dtype);
  const Wire scale =
      parameters.weight ? inverse * per_channel(*parameters.weight, "weight") : inverse;
  const Wire centred = values - batch.spread(mean);
  Wire result = centred * batch.spread(scale);
  if (parameters.bias) result = result + batch.spread(per_channel(*parameters.bias, "bias"));

  return {{batch.give_full(result, api::real_dtype(x.dtype())),
           batch.give_reduced(mean, dtype, false), batch.give_reduced(inverse, dtype, false)},
          running};
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t axis) {
  Builder builder(x, "softmax");
  const Reduction rows(builder.take(x), {axis});
  const Wire weights = unary(Op::Exp, below_maximum(rows));
  return rows.give_full(weights * rows.spread(1 / rows.sum(weights)), api::real_dtype(x.dtype()));
}

Tensor log_softmax(const Tensor& x, int64_t axis) {
  Builder builder(x, "log_softmax");
  const Reduction rows(builder.take(x), {axis});
  const Wire shifted = below_maximum(rows);
  const Wire log_total = unary(Op::Log, rows.sum(unary(Op::Exp, shifted)));
  return rows.give_full(shifted - rows.spread(log_total), api::real_dtype(x.dtype()));
}

Centered center(const Tensor& x, const Axes& axes, const Operand& epsilon) {
  Builder builder(x, "center");
  const Reduction rows(builder.take(x), axes);
  const auto [deviation, estimate, residue, scale] = measure(rows, epsilon);
  const DType dtype = deviation.dtype();
  return {rows.give_full(deviation, dtype), rows.give_reduced(estimate + residue, dtype, true),
          rows.give_reduced(scale, dtype, true)};
}

LayerNorm layer_norm_forward(const Tensor& x, const Sizes& shape,
                             const std::optional<Tensor>& weight, const std::optional<Tensor>& bias,
                             const Operand& epsilon) {
  Builder builder(x, "layer_norm");
  const Layers layers(builder.take(x), builder.take_sizes(shape, "extent"));
  const auto [deviation, estimate, residue, scale] = measure(layers, epsilon);
  const DType dtype = deviation.dtype();
  const Tensor mean = layers.give_reduced(estimate + residue, dtype, true);
  const Tensor inverse = layers.give_reduced(scale, dtype, true);
  Wire result = deviation * layers.spread(scale);
  if (weight) result = result * layers.parameter(*weight, "weight", dtype);
  if (bias) result = result + layers.parameter(*bias, "bias", dtype);
  return {layers.give_full(result, api::real_dtype(x.dtype())), mean, inverse};
}

Tensor layer_norm(const Tensor& x, const Sizes& shape, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, const Operand& epsilon) {
  return layer_norm_forward(x, shape, weight, bias, epsilon).output;
}

RmsNorm rms_norm_forward(const Tensor& x, const Sizes& shape, const std::optional<Tensor>& weight,
                         const std::optional<Operand>& epsilon) {
  Builder builder(x, "rms_norm");
  const Layers layers(builder.take(x), builder.take_sizes(shape, "extent"));
  const Wire values = in_real_arithmetic(layers.input());
  const double least = values.dtype() == DType::Float32 ? std::numeric_limits<float>::epsilon()
                                                        : std::numeric_limits<double>::epsilon();
  const Wire scale = inverse_stddev(layers.mean(values * values), epsilon.value_or(least));
  const Tensor inverse = layers.give_reduced(scale, values.dtype(), true);
  Wire result = values * layers.spread(scale);
  if (weight) result = result * layers.parameter(*weight, "weight", values.dtype());
  return {layers.give_full(result, api::real_dtype(x.dtype())), inverse};
}

Tensor rms_norm(const Tensor& x, const Sizes& shape, const std::optional<Tensor>& weight,
                const std::optional<Operand>& epsilon) {
  return rms_norm_forward(x, shape, weight, epsilon).output;
}

BatchNormForward batch_norm_forward(const Tensor& x, const BatchNormParameters& parameters) {
  Builder builder(x, "batch_norm");
  const auto [normalized, running] = normalize_batch(builder, x, parameters);
  const auto moved = [&](const Running& each) { return builder.tensor(each.moved); };
  return {normalized, transformed(running, moved)};
}

BatchNorm batch_norm(const Tensor& x, const BatchNormParameters& parameters) {
  Builder builder(x, "batch_norm");
  const auto [normalized, running] = normalize_batch(builder, x, parameters);
  if (running.empty()) return normalized;
  const std::array updates = {update_of(running[0].target, running[0].moved_if_defined),
                              update_of(running[1].target, running[1].moved_if_defined)};
  if (updates[0].updates == updates[1].updates) {
    fail("batch_norm: running_mean and running_var are the same input");
  }
  for (const graph::Output& update : updates) builder.definition().graph.add_output(update);
  return normalized;
}

}  // namespace frit::ops
