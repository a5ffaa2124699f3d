// The operators that combine, look up and draw elements.

#include "frit/reductions.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <string>
#include <utility>
#include <variant>

#include "bindings.h"
#include "frit/elementwise.h"
#include "frit/error.h"
#include "frit/indexing.h"
#include "frit/ops.h"
#include "frit/random.h"

namespace frit::python {
namespace {

using Tensors = std::vector<Tensor>;
using MaybeTensor = std::optional<Tensor>;
using MaybeOperand = std::optional<Operand>;

/// nanobind lets None through only to the arguments that are marked.
template <size_t kArity>
void def_with_optionals(nb::module_& module, const char* name, auto function) {
  [&]<size_t... kPlaces>(std::index_sequence<kPlaces...>) {
    module.def(name, function, (static_cast<void>(kPlaces), nb::arg().none())...);
  }(std::make_index_sequence<kArity>());
}

Tensors listed(const ops::VarMean& x) { return {x.var, x.mean}; }
Tensors listed(const ops::Welford& x) { return {x.mean, x.squared_deviations, x.count}; }
Tensors listed(const ops::Centered& x) { return {x.deviation, x.mean, x.inverse_stddev}; }
Tensors listed(const ops::LayerNorm& x) { return {x.output, x.mean, x.inverse_stddev}; }
Tensors listed(const ops::RmsNorm& x) { return {x.output, x.inverse_rms}; }
Tensors listed(const ops::BatchNorm& x) { return {x.output, x.mean, x.inverse_stddev}; }

Tensors listed(const ops::Sorted& x) { return {x.values, x.indices}; }
Tensors listed(const ops::Maxima& x) { return {x.values, x.indices}; }

Tensors listed(const ops::BatchNormForward& forward) {
  Tensors all = listed(forward.normalized);
  all.insert(all.end(), forward.running_mean_and_var.begin(), forward.running_mean_and_var.end());
  return all;
}

/// `op`, with its results as a list.
template <typename Results, typename... Parameters>
auto listing(Results (*op)(Parameters...)) {
  return [op](Parameters... arguments) { return listed(op(arguments...)); };
}

template <auto kNormalize>
Tensors batch_norm(const Tensor& x, const MaybeTensor& weight, const MaybeTensor& bias,
                   const MaybeTensor& running_mean, const MaybeTensor& running_var,
                   const Operand& momentum, const Operand& epsilon, bool is_training,
                   bool is_channels_last) {
  return listed(kNormalize(x, {weight, bias, running_mean, running_var, momentum, epsilon,
                               is_training, is_channels_last}));
}

template <auto kNormalize>
Tensor softmax(const Tensor& x, int64_t axis, std::optional<DType> dtype) {
  return kNormalize(dtype ? ops::cast(x, *dtype) : x, axis);
}

std::optional<ops::RandomKey> key_of(const std::string& name, const MaybeOperand& seed,
                                     const MaybeOperand& offset) {
  if (seed && offset) return ops::RandomKey{*seed, *offset};
  if (seed || offset) throw Error(name + ": give both rng_seed and rng_offset, or neither");
  return std::nullopt;
}

Tensors attention_forward(const Tensor& query, const Tensor& key, const Tensor& value,
                          const MaybeTensor& bias, const MaybeTensor& mask, const Operand& dropout,
                          bool is_causal, const MaybeOperand& scale, bool groups_heads,
                          const MaybeOperand& seed, const MaybeOperand& offset) {
  const auto [output, logsumexp] =
      ops::attention(query, key, value,
                     {bias, mask, is_causal, scale, groups_heads, dropout,
                      key_of("attention_forward", seed, offset)});
  return {output, logsumexp};
}

Tensors attention_backward(const Tensor& gradient, const Tensor& query, const Tensor& key,
                           const Tensor& value, const Tensor& output, const Tensor& logsumexp,
                           const MaybeTensor& bias, const MaybeTensor& mask, const Operand& dropout,
                           bool is_causal, const MaybeOperand& scale, bool groups_heads,
                           const MaybeOperand& seed, const MaybeOperand& offset) {
  const ops::AttentionGradients all =
      ops::attention_backward(gradient, query, key, value, {output, logsumexp},
                              {bias, mask, is_causal, scale, groups_heads, dropout,
                               key_of("attention_backward", seed, offset)});
  return {all.query, all.key, all.value};
}

using ops::PerAxis;

Tensor conv(const Tensor& x, const Tensor& weight, const MaybeTensor& bias, const PerAxis& stride,
            const std::optional<PerAxis>& padding, const PerAxis& dilation, int64_t groups) {
  return ops::conv(x, weight, bias, {stride, padding, dilation, groups});
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const MaybeTensor& bias,
                      const PerAxis& stride, const PerAxis& padding, const Sizes& output_padding,
                      int64_t groups, const PerAxis& dilation) {
  return ops::conv_transpose(x, weight, bias, {stride, padding, dilation, groups}, output_padding);
}

/// One number for the window stands for every axis but the batch and the channels.
PerAxis window_for(const Tensor& x, const std::variant<int64_t, PerAxis>& given) {
  const auto* size = std::get_if<int64_t>(&given);
  return size != nullptr ? PerAxis(std::max(x.rank() - 2, 1), *size) : std::get<PerAxis>(given);
}

Tensors max_pool(const Tensor& x, const std::variant<int64_t, PerAxis>& size,
                 const std::optional<PerAxis>& stride, const PerAxis& padding,
                 const PerAxis& dilation, bool ceil_mode) {
  return listed(ops::max_pool(
      x, {window_for(x, size), stride.value_or(PerAxis()), padding, dilation, ceil_mode}));
}

Tensor avg_pool(const Tensor& x, const std::variant<int64_t, PerAxis>& size,
                const std::optional<PerAxis>& stride, const PerAxis& padding, bool ceil_mode,
                bool counts_padding, std::optional<int64_t> divisor) {
  return ops::avg_pool(x,
                       {window_for(x, size), stride.value_or(PerAxis()), padding, {1}, ceil_mode},
                       counts_padding, divisor);
}

void def_distribution(nb::module_& module, const char* name, decltype(&ops::uniform) draw) {
  def_with_optionals<7>(
      module, name,
      [=](const Fusion& fusion, const Operand& first, const Operand& second, const Sizes& shape,
          const MaybeOperand& seed, const MaybeOperand& offset, DType dtype) {
        return draw(fusion, first, second, shape, dtype, key_of(name, seed, offset));
      });
}

void def_draw_like(nb::module_& module, const char* name, decltype(&ops::rand_like) draw) {
  def_with_optionals<3>(module, name,
                        [=](const Tensor& x, const MaybeOperand& seed, const MaybeOperand& offset) {
                          return draw(x, key_of(name, seed, offset));
                        });
}

}  // namespace

void bind_operators(nb::module_& module) {
  def_with_optionals<4>(module, "sum", ops::sum);
  def_with_optionals<4>(module, "prod", ops::prod);
  def_with_optionals<4>(module, "mean", ops::mean);
  def_with_optionals<3>(module, "cumsum", ops::cumsum);
  def_with_optionals<3>(module, "cumprod", ops::cumprod);
  def_with_optionals<3>(module, "cummin", ops::cummin);
  def_with_optionals<3>(module, "cummax", ops::cummax);
  def_with_optionals<5>(module, "layer_norm", ops::layer_norm);
  def_with_optionals<4>(module, "rms_norm", ops::rms_norm);
  def_with_optionals<5>(module, "layer_norm_forward", listing(ops::layer_norm_forward));
  def_with_optionals<4>(module, "rms_norm_forward", listing(ops::rms_norm_forward));
  def_with_optionals<9>(module, "batch_norm", batch_norm<ops::batch_norm>);
  def_with_optionals<9>(module, "batch_norm_forward", batch_norm<ops::batch_norm_forward>);
  def_with_optionals<3>(module, "softmax", softmax<ops::softmax>);
  def_with_optionals<3>(module, "log_softmax", softmax<ops::log_softmax>);
  def_with_optionals<11>(module, "attention_forward", attention_forward);
  def_with_optionals<14>(module, "attention_backward", attention_backward);
  module.def("max", ops::max)
      .def("min", ops::min)
      .def("any", ops::any)
      .def("all", ops::all)
      .def("_sort", listing(ops::sort))
      .def("_argsort", ops::argsort)
      .def("_topk", listing(ops::topk))
      .def("argmax", ops::argmax)
      .def("argmin", ops::argmin)
      .def("var", ops::var)
      .def("std", ops::stddev)
      .def("var_mean", listing(ops::var_mean))
      .def("welford", listing(ops::welford))
      .def("center", listing(ops::center));

  module.def("index_select", ops::index_select)
      .def("embedding", ops::embedding)
      .def("gather", ops::gather)
      .def("take_along_axis", ops::take_along_axis)
      .def("scatter", ops::scatter)
      .def("scatter_add", ops::scatter_add)
      .def("scatter_mul", ops::scatter_mul)
      .def("scatter_min", ops::scatter_min)
      .def("scatter_max", ops::scatter_max)
      .def("index_add", ops::index_add)
      .def("index_put_accumulate", ops::index_put_accumulate);

  def_with_optionals<7>(module, "_conv", conv);
  def_with_optionals<8>(module, "conv_transpose", conv_transpose);
  def_with_optionals<6>(module, "_max_pool", max_pool);
  def_with_optionals<7>(module, "avg_pool", avg_pool);
  module.def("_adaptive_max_pool", listing(ops::adaptive_max_pool))
      .def("adaptive_avg_pool", ops::adaptive_avg_pool)
      .def("unfold", ops::unfold);

  def_distribution(module, "uniform", ops::uniform);
  def_distribution(module, "normal", ops::normal);
  def_draw_like(module, "rand_like", ops::rand_like);
  def_draw_like(module, "randn_like", ops::randn_like);
  module.def("draw_seed", draw_seed).def("manual_seed", manual_seed);
}

}  // namespace frit::python
