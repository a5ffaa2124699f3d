// The operators that combine, look up and draw elements.

#include "frit/reductions.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "bindings.h"
#include "frit/indexing.h"
#include "frit/random.h"

namespace frit::python {
namespace {

using Tensors = std::vector<Tensor>;

/// nanobind lets None through only to the arguments that are marked.
template <size_t kArity>
void def_with_optionals(nb::module_& module, const char* name, auto function) {
  [&]<size_t... kPlaces>(std::index_sequence<kPlaces...>) {
    module.def(name, function, (static_cast<void>(kPlaces), nb::arg().none())...);
  }(std::make_index_sequence<kArity>());
}

Tensors var_mean(const Tensor& x, const Axes& axes, double correction, bool keep_axes) {
  const auto [var, mean] = ops::var_mean(x, axes, correction, keep_axes);
  return {var, mean};
}

Tensors welford(const Tensor& x, const Axes& axes) {
  const auto [mean, squared_deviations, count] = ops::welford(x, axes);
  return {mean, squared_deviations, count};
}

Tensors center(const Tensor& x, const Axes& axes, const Operand& epsilon) {
  const auto [deviation, mean, inverse_stddev] = ops::center(x, axes, epsilon);
  return {deviation, mean, inverse_stddev};
}

Tensors batch_norm(const Tensor& x, const std::optional<Tensor>& weight,
                   const std::optional<Tensor>& bias, const std::optional<Tensor>& running_mean,
                   const std::optional<Tensor>& running_var, const Operand& momentum,
                   const Operand& epsilon, bool is_training, bool is_channels_last) {
  const auto [output, mean, inverse_stddev] = ops::batch_norm(
      x,
      {weight, bias, running_mean, running_var, momentum, epsilon, is_training, is_channels_last});
  return {output, mean, inverse_stddev};
}

}  // namespace

void bind_reductions(nb::module_& module) {
  def_with_optionals<4>(module, "sum", ops::sum);
  def_with_optionals<4>(module, "prod", ops::prod);
  def_with_optionals<4>(module, "mean", ops::mean);
  def_with_optionals<3>(module, "cumsum", ops::cumsum);
  def_with_optionals<3>(module, "cumprod", ops::cumprod);
  def_with_optionals<3>(module, "cummin", ops::cummin);
  def_with_optionals<3>(module, "cummax", ops::cummax);
  def_with_optionals<5>(module, "layer_norm", ops::layer_norm);
  def_with_optionals<4>(module, "rms_norm", ops::rms_norm);
  def_with_optionals<9>(module, "batch_norm", batch_norm);
  module.def("max", ops::max)
      .def("min", ops::min)
      .def("any", ops::any)
      .def("all", ops::all)
      .def("argmax", ops::argmax)
      .def("argmin", ops::argmin)
      .def("var", ops::var)
      .def("stddev", ops::stddev)
      .def("var_mean", var_mean)
      .def("welford", welford)
      .def("center", center)
      .def("softmax", ops::softmax)
      .def("log_softmax", ops::log_softmax);
}

void bind_indexing(nb::module_& module) {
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
}

void bind_random(nb::module_& module) {
  nb::class_<ops::RandomKey>(module, "RandomKey").def(nb::init<const Value&, const Value&>());
  def_with_optionals<6>(module, "uniform", ops::uniform);
  def_with_optionals<6>(module, "normal", ops::normal);
  def_with_optionals<2>(module, "rand_like", ops::rand_like);
  def_with_optionals<2>(module, "randn_like", ops::randn_like);
  module.def("draw_seed", draw_seed).def("manual_seed", manual_seed);
}

}  // namespace frit::python
