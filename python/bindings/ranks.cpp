#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "frit/communicator.h"

namespace frit::python {

void bind_ranks(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> may_wait;
  nb::class_<Communicator>(module, "Communicator")
      .def_static("instance", &Communicator::instance, nb::rv_policy::reference, may_wait)
      .def_static("withdraw", &Communicator::withdraw, may_wait)
      .def_static("note_failure", &Communicator::note_failure)
      .def("size", &Communicator::size)
      .def("rank", &Communicator::rank)
      .def("local_size", &Communicator::local_size)
      .def("local_rank", &Communicator::local_rank)
      .def("gpu", &Communicator::gpu)
      .def("barrier", &Communicator::barrier, may_wait);
}

}  // namespace frit::python
