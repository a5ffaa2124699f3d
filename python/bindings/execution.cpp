#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "bindings.h"
#include "frit/fusion.h"
#include "frit/schedule.h"
#include "reports.h"
#include "tensors/call.h"
#include "tensors/inputs.h"
#include "tensors/loans.h"
#include "tensors/outputs.h"

namespace frit::python {
namespace {

nb::list run_seeded(const Executable& executable, nb::handle sequence, std::optional<int64_t> seed,
                    const Device* named) {
  Call call(executable, sequence, named);
  call.options.seed = seed;
  executable.run(call.inputs.arguments(), call.outputs, call.options);
  Loans(call.inputs, executable).hold(call.options.stream);
  return call.outputs.finish();
}

nb::list run(const Executable& executable, nb::handle sequence, const Device* named) {
  return run_seeded(executable, sequence, std::nullopt, named);
}

auto unlocked(const auto& work) {
  const nb::gil_scoped_release release;
  return work();
}

/// Copies of `arrays` on the CPU, of the inputs' kind if that can be there.
nb::list as_outputs(const std::vector<Array>& arrays, const Inputs& inputs) {
  Outputs outputs(inputs, Device{});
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
  const RunOptions options{.returns_views = Outputs(inputs, inputs.origin().device).allows_views()};
  return to_python(
      unlocked([&] { return executable.explain(inputs.arguments(), target, options); }));
}

}  // namespace

void bind_execution(nb::module_& module) {
  const auto inputs = nb::arg().none();
  const auto seed = nb::arg("seed") = nb::none();
  const auto device = nb::arg("device") = nb::none();
  nb::class_<Executable>(module, "Executable")
      .def(nb::init<const Fusion&>())
      .def(nb::init<const Stage&>())
      .def("run", run, inputs, nb::arg().none())
      .def("run_seeded", run_seeded, inputs, seed, device)
      .def("interpret", interpret, inputs, seed)
      .def("interpret_perturbed", interpret_perturbed, inputs, seed)
      .def_prop_ro("communicates", &Executable::communicates)
      .def_prop_ro("is_random", &Executable::is_random)
      .def_prop_ro("updated_inputs", &Executable::updated_inputs)
      .def("explain", explain, inputs, nb::arg());
  module.def("return_loans", return_loans);
  import_module("atexit").attr("register")(nb::cpp_function(forget_loans));
}

}  // namespace frit::python
