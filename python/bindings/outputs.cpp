#include "outputs.h"

#include <nanobind/stl/vector.h>

#include <memory>
#include <vector>

#include "dlpack.h"

namespace frit::python {
namespace {

/// `array` as an object of `Framework`, which shares its memory.
template <typename Framework>
nb::object exported(const Array& array, nb::dlpack::dtype dtype) {
  auto share = std::make_unique<Array>(array);
  const nb::capsule owner(share.get(),
                          [](void* kept) noexcept { delete static_cast<Array*>(kept); });
  const Layout& layout = share.release()->layout();
  const std::vector<size_t> sizes(layout.sizes.begin(), layout.sizes.end());
  return nb::cast(nb::ndarray<Framework>(array.data(), sizes.size(), sizes.data(), owner,
                                         layout.strides.data(), dtype, nb::device::cpu::value));
}

nb::object to_numpy(const Array& array) {
  const DType dtype = array.layout().dtype;
  if (dtype != DType::BFloat16) return exported<nb::numpy>(array, to_dlpack(dtype));
  const nb::object bits = exported<nb::numpy>(array, nb::dtype<uint16_t>());
  return import_module("frit._arrays").attr("as_bfloat16")(bits);
}

}  // namespace

Outputs::Outputs(const Inputs& inputs)
    : inputs_(inputs), other_library_(inputs.origin().other_library) {
  const Origin& origin = inputs.origin();
  const bool uses_pytorch =
      origin.has_arrays ? origin.has_pytorch
                        : nb::cast<bool>(import_module("frit._arrays").attr("find_pytorch")());
  if (uses_pytorch) torch_ = PyTorch::connected();
}

void* Outputs::allocate(const Layout& layout) {
  if (!unlocked_) return allocate_array(layout);
  const nb::gil_scoped_acquire locked;
  return allocate_array(layout);
}

void Outputs::view(const OutputView& view) {
  const nb::gil_scoped_acquire locked;
  const nb::object base =
      view.is_of_input ? nb::borrow(inputs_.owner(view.position)) : arrays_[view.position];
  arrays_.append(
      import_module("frit._arrays")
          .attr("strided_view")(base, view.offset, view.layout.sizes, view.layout.strides));
}

void* Outputs::allocate_array(const Layout& layout) {
  if (torch_ != nullptr) {
    const nb::object tensor = torch_->allocate(layout);
    arrays_.append(tensor);
    return torch_->address(tensor);
  }
  const Array array(layout);
  arrays_.append(other_library_.is_valid() ? exported<nb::array_api>(array, to_dlpack(layout.dtype))
                                           : to_numpy(array));
  return array.data();
}

nb::list Outputs::finish() {
  if (torch_ != nullptr || !other_library_.is_valid()) return arrays_;
  // Not before now: the library may copy what it imports.
  nb::list imported;
  for (const nb::handle array : arrays_) imported.append(other_library_.attr("from_dlpack")(array));
  return imported;
}

}  // namespace frit::python
