#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "frit/collectives.h"
#include "frit/loops.h"
#include "frit/ops.h"

namespace frit::python {
namespace {

std::variant<Tensor, Scalar> downcast(const Value& value) {
  if (value.is_scalar()) return Scalar(value);
  return Tensor(value);
}

void bind_values(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType");
  for (const DType dtype : kAllDTypes) dtypes.value(to_string(dtype).c_str(), dtype);

  module.def("size_of", size_of);

  nb::class_<Value>(module, "Value")
      .def_prop_ro("dtype", &Value::dtype)
      .def_prop_ro("rank", &Value::rank)
      .def_prop_ro("id", &Value::id);
  const nb::class_<Scalar, Value> scalar(module, "Scalar");
  nb::class_<Tensor, Value>(module, "Tensor").def("size", &Tensor::size);
  nb::class_<Operand>(module, "Operand").def(nb::init_implicit<Value>());

  nb::class_<Fusion>(module, "Fusion")
      .def(nb::init<>())
      .def("define_tensor", &Fusion::define_tensor)
      .def("define_scalar", &Fusion::define_scalar)
      .def("constant", &Fusion::constant, nb::arg(), nb::arg("dtype") = nb::none())
      .def(
          "complex_constant",
          [](Fusion& fusion, double real, double imag, std::optional<DType> dtype) {
            return fusion.complex_constant({real, imag}, dtype);
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("expect_varying_extents", &Fusion::expect_varying_extents)
      .def("shard",
           [](Fusion& fusion, const Tensor& tensor, std::vector<int> shape, std::vector<int> ranks,
              const Sharding& sharding) {
             fusion.shard(tensor, {std::move(shape), std::move(ranks)}, sharding);
           })
      .def("output_shardings", &Fusion::output_shardings)
      .def("add_output", &Fusion::add_output)
      .def("add_update", &Fusion::add_update);
}

void bind_elementwise(nb::module_& module) {
  module.def("elementwise_operators", [] {
    std::vector<std::pair<std::string_view, size_t>> operators;
    for (const auto& [name, arity] : ops::elementwise_operators()) {
      operators.emplace_back(name, arity);
    }
    return operators;
  });
  module.def("apply", [](std::string_view name, const std::vector<Operand>& operands) {
    return downcast(ops::apply(name, operands));
  });
  module.def("cast", [](const Value& x, DType dtype) { return downcast(ops::cast(x, dtype)); });
  module.def("bitcast",
             [](const Value& x, DType dtype) { return downcast(ops::bitcast(x, dtype)); });
}

void bind_loops_and_collectives(nb::module_& module) {
  nb::enum_<ops::Combine>(module, "Combine")
      .value("sum", ops::Combine::Sum)
      .value("prod", ops::Combine::Prod)
      .value("max", ops::Combine::Max)
      .value("min", ops::Combine::Min);
  module.def("rank", ops::rank)
      .def("all_reduce", ops::all_reduce)
      .def("reduce_scatter", ops::reduce_scatter)
      .def("all_gather", ops::all_gather)
      .def("all_to_all", ops::all_to_all);
  // Python's body may keep its arguments, so it is given copies.
  module.def("for_loop", [](const Fusion& fusion, const Operand& count, const nb::callable& body,
                            const std::vector<Value>& carried) {
    const auto call = [&](const Scalar& counter, const std::vector<Tensor>& current) {
      return nb::cast<std::vector<Value>>(body(Scalar(counter), std::vector(current)));
    };
    return ops::for_loop(fusion, count, call, carried);
  });
}

}  // namespace

void bind_definition(nb::module_& module) {
  bind_values(module);
  bind_elementwise(module);
  bind_loops_and_collectives(module);
  module.def("reshape", ops::reshape)
      .def("flatten", ops::flatten)
      .def("squeeze", ops::squeeze)
      .def("unsqueeze", ops::unsqueeze)
      .def("broadcast", ops::broadcast)
      .def("expand", ops::expand)
      .def("broadcast_in_dim", ops::broadcast_in_dim)
      .def("permute", ops::permute)
      .def("transpose", ops::transpose)
      .def("slice", ops::slice)
      .def("dynamic_slice", ops::dynamic_slice)
      .def("dynamic_update_slice", ops::dynamic_update_slice)
      .def("check", ops::check)
      .def("select", ops::select)
      .def("flip", ops::flip)
      .def("pad", ops::pad)
      .def("cat", ops::cat)
      .def("matmul", ops::matmul, nb::arg(), nb::arg(), nb::arg().none())
      .def("linear", ops::linear, nb::arg(), nb::arg(), nb::arg().none())
      .def("_scaled_mm", ops::scaled_mm, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def("view_as_real", ops::view_as_real)
      .def("view_as_complex", ops::view_as_complex)
      .def("grouped_mm", ops::grouped_mm)
      .def("triu", ops::triu)
      .def("tril", ops::tril)
      .def("full", ops::full)
      .def("iota", ops::iota)
      .def("segment_set", ops::segment_set)
      .def("stride_order", ops::stride_order);
}

}  // namespace frit::python
