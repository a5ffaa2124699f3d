#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "frit/schedule.h"
#include "tensors/inputs.h"

namespace frit::python {
namespace {

Stage make_schedule(const Fusion& fusion, nb::handle sequence) {
  const Executable executable(fusion);
  return {fusion, Inputs(sequence, executable).arguments()};
}

}  // namespace

void bind_schedules(nb::module_& module) {
  nb::enum_<ParallelType>(module, "ParallelType")
      .value("grid_x", ParallelType::GridX)
      .value("grid_y", ParallelType::GridY)
      .value("grid_z", ParallelType::GridZ)
      .value("block_x", ParallelType::BlockX)
      .value("block_y", ParallelType::BlockY)
      .value("block_z", ParallelType::BlockZ)
      .value("serial", ParallelType::Serial)
      .value("unroll", ParallelType::Unroll)
      .value("vectorize", ParallelType::Vectorize)
      .value("unswitch", ParallelType::Unswitch)
      .value("mma", ParallelType::Mma)
      .value("tma", ParallelType::Tma)
      .value("stream", ParallelType::Stream)
      .value("mesh_x", ParallelType::MeshX)
      .value("mesh_y", ParallelType::MeshY)
      .value("mesh_z", ParallelType::MeshZ);
  nb::enum_<MemoryType>(module, "MemoryType")
      .value("local", MemoryType::Local)
      .value("shared", MemoryType::Shared)
      .value("global", MemoryType::Global)
      .value("tensor", MemoryType::Tensor)
      .value("symmetric", MemoryType::Symmetric);

  nb::class_<Stage>(module, "Stage")
      .def("split", &Stage::split)
      .def("merge", &Stage::merge)
      .def("reorder", &Stage::reorder)
      .def("cancel_reshapes", &Stage::cancel_reshapes)
      .def("parallelize", &Stage::parallelize)
      .def("vectorize", &Stage::vectorize, nb::arg(), nb::arg().none())
      .def("compute_at", &Stage::compute_at)
      .def("place_reductions", &Stage::place_reductions)
      .def("rfactor", &Stage::rfactor)
      .def("store_in", &Stage::store_in)
      .def("prefetch", &Stage::prefetch)
      .def("stream", &Stage::stream)
      .def_prop_ro("rank", &Stage::rank)
      .def("stages", &Stage::stages)
      .def("__str__", [](const Stage& stage) { return to_string(stage); });
  module.def("make_schedule", make_schedule, nb::arg(), nb::arg().none());
}

}  // namespace frit::python
