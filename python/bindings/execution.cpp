#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "bindings.h"
#include "dlpack.h"
#include "frit/fusion.h"
#include "frit/schedule.h"
#include "inputs.h"
#include "outputs.h"
#include "pytorch.h"
#include "reports.h"

namespace frit::python {
namespace {

nb::list run_seeded(const Executable& executable, nb::handle sequence,
                    std::optional<int64_t> seed) {
  const Inputs inputs(sequence, executable);
  Outputs outputs(inputs);
  executable.run(inputs.arguments(), outputs, {seed, inputs.origin().allows_views()});
  return outputs.finish();
}

nb::list run(const Executable& executable, nb::handle sequence) {
  return run_seeded(executable, sequence, std::nullopt);
}

auto unlocked(const auto& work) {
  const nb::gil_scoped_release release;
  return work();
}

/// Copies of `arrays`, of the inputs' kind.
nb::list as_outputs(const std::vector<Array>& arrays, const Inputs& inputs) {
  Outputs outputs(inputs);
  for (const Array& array : arrays) {
    std::copy_n(static_cast<const std::byte*>(array.data()), array.layout().byte_count(),
                static_cast<std::byte*>(outputs.allocate(array.layout())));
  }
  return outputs.finish();
}

nb::list interpret(const Executable& executable, nb::handle sequence, std::optional<int64_t> seed) {
  const Inputs inputs(sequence, executable);
  return as_outputs(unlocked([&] { return executable.interpret(inputs.arguments(), seed); }),
                    inputs);
}

nb::list interpret_perturbed(const Executable& executable, nb::handle sequence,
                             std::optional<int64_t> seed) {
  const Inputs inputs(sequence, executable);
  nb::list variants;
  for (const std::vector<Array>& arrays :
       unlocked([&] { return executable.interpret_perturbed(inputs.arguments(), seed); })) {
    variants.append(as_outputs(arrays, inputs));
  }
  return variants;
}

nb::object explain(const Executable& executable, nb::handle sequence, std::string_view target) {
  const Inputs inputs(sequence, executable);
  const RunOptions options{.returns_views = inputs.origin().allows_views()};
  return to_python(
      unlocked([&] { return executable.explain(inputs.arguments(), target, options); }));
}

/// Holds an array that any library has lent through DLPack.
struct Loan {
  nb::ndarray<nb::ro> array;

  std::vector<int64_t> sizes() const {
    return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
  }
  std::vector<int64_t> strides() const {
    return {array.stride_ptr(), array.stride_ptr() + array.ndim()};
  }
};

}  // namespace

void bind_execution(nb::module_& module) {
  const auto inputs = nb::arg().none();
  const auto seed = nb::arg("seed") = nb::none();
  nb::class_<Executable>(module, "Executable")
      .def(nb::init<const Fusion&>())
      .def(nb::init<const Stage&>())
      .def("run", run, inputs)
      .def("run_seeded", run_seeded, inputs, seed)
      .def("interpret", interpret, inputs, seed)
      .def("interpret_perturbed", interpret_perturbed, inputs, seed)
      .def_prop_ro("is_random", &Executable::is_random)
      .def_prop_ro("updated_inputs", &Executable::updated_inputs)
      .def("explain", explain, inputs, nb::arg());

  nb::class_<Loan>(module, "Loan")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def_prop_ro("address",
                   [](const Loan& loan) { return reinterpret_cast<uintptr_t>(loan.array.data()); })
      .def_prop_ro("dtype", [](const Loan& loan) { return from_dlpack(loan.array.dtype()); })
      .def_prop_ro("itemsize", [](const Loan& loan) { return loan.array.itemsize(); })
      .def_prop_ro("sizes", &Loan::sizes)
      .def_prop_ro("strides", &Loan::strides);

  module.def("connect_pytorch", PyTorch::connect, nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace frit::python
