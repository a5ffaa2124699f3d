// Devices, Frit's own arrays, and those that other libraries lend.

#include "tensors/arrays.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>

#include "tensors/dlpack.h"
#include "tensors/pytorch.h"

namespace frit::python {
namespace {

/// `array` as an object of `Framework`, which shares its memory.
template <typename Framework>
nb::object exported(Array given, nb::dlpack::dtype dtype) {
  auto share = std::make_unique<Array>(std::move(given));
  const nb::capsule owner(share.get(),
                          [](void* kept) noexcept { delete static_cast<Array*>(kept); });
  const Array& array = *share.release();
  const Layout& layout = array.layout();
  const std::vector<size_t> sizes(layout.sizes.begin(), layout.sizes.end());
  const Device device = array.device();
  return nb::cast(nb::ndarray<Framework>(
      array.data(), sizes.size(), sizes.data(), owner, layout.strides.data(), dtype,
      device.is_cpu() ? nb::device::cpu::value : nb::device::cuda::value, device.index));
}

Array copy_of(nb::handle borrowed, Device device, nb::handle stream) {
  const Borrowed source(borrowed);
  Stream queue = stream_from(stream);
  const nb::gil_scoped_release unlocked;
  return Array::copy_of(source.view(), device, queue);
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

bool is_read_only(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), VersionedTensor::kCapsuleName) == 0) return false;
  const auto* tensor = static_cast<const VersionedTensor*>(
      PyCapsule_GetPointer(capsule.ptr(), VersionedTensor::kCapsuleName));
  return (tensor->flags & VersionedTensor::kReadOnly) != 0;
}

}  // namespace

Borrowed::Borrowed(nb::handle borrowed)
    : data_(PyLong_AsVoidPtr(borrowed.attr("address").ptr())),
      dtype_(nb::cast<DType>(borrowed.attr("dtype"))),
      sizes_(nb::cast<std::vector<int64_t>>(borrowed.attr("sizes"))),
      strides_(nb::cast<std::vector<int64_t>>(borrowed.attr("strides"))),
      device_(nb::cast<Device>(borrowed.attr("device"))) {}

nb::object to_numpy(Array array) {
  // Every version of NumPy allows so many.
  constexpr size_t kSafeRank = 32;
  if (const size_t rank = array.layout().sizes.size(); rank > kSafeRank) {
    import_module("frit.runtime.arrays").attr("require_numpy_rank")(rank);
  }
  const DType dtype = array.layout().dtype;
  if (!is_narrow_float(dtype) || dtype == DType::Float16)
    return exported<nb::numpy>(std::move(array), to_dlpack(dtype));
  const DType bits = is_half(dtype) ? DType::UInt16 : DType::UInt8;
  return import_module("frit.runtime.arrays")
      .attr("as_narrow_float")(exported<nb::numpy>(std::move(array), to_dlpack(bits)), dtype);
}

nb::object to_python(Array array) {
  return import_module("frit.runtime.own_array").attr("Array")(std::move(array));
}

void bind_arrays(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def(nb::init<>())
      .def_static("cuda", Device::cuda)
      .def_ro("index", &Device::index)
      .def_prop_ro("is_cpu", &Device::is_cpu)
      .def("__str__", [](Device device) { return to_string(device); });

  nb::class_<Array>(module, "Array")
      .def_static("copy_of", copy_of)
      .def_prop_ro("device", &Array::device)
      .def_prop_ro("dtype", [](const Array& array) { return array.layout().dtype; })
      .def_prop_ro("sizes", [](const Array& array) { return array.layout().sizes; })
      .def("share_with",
           [](const Array& array, nb::handle stream) { array.share_with(stream_from(stream)); })
      .def("to_numpy", [](const Array& array) { return to_numpy(array); })
      .def("to_producer", [](const Array& array) {
        return exported<nb::array_api>(array, to_dlpack(array.layout().dtype));
      });

  nb::class_<Loan>(module, "Loan")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def_prop_ro("address",
                   [](const Loan& loan) { return reinterpret_cast<uintptr_t>(loan.array.data()); })
      .def_prop_ro("dtype", [](const Loan& loan) { return from_dlpack(loan.array.dtype()); })
      .def_prop_ro("itemsize", [](const Loan& loan) { return loan.array.itemsize(); })
      .def_prop_ro("sizes", &Loan::sizes)
      .def_prop_ro("strides", &Loan::strides);

  module.def("is_read_only", is_read_only);
  module.def("connect_pytorch", PyTorch::connect);
  module.def("synchronize", synchronize, nb::call_guard<nb::gil_scoped_release>());
  module.def("add_nvrtc_directory", add_nvrtc_directory);
}

}  // namespace frit::python
