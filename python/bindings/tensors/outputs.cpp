#include "tensors/outputs.h"

#include <nanobind/stl/vector.h>

#include "tensors/arrays.h"

namespace frit::python {
namespace {

bool uses_pytorch(const Origin& origin, Device device) {
  if (origin.has_arrays && (device.is_cpu() || !origin.device.is_cpu())) return origin.has_pytorch;
  return nb::cast<bool>(
      import_module("frit.runtime.arrays").attr("find_pytorch")(!device.is_cpu()));
}

}  // namespace

Stream current_stream(const PyTorch* torch, Device device) {
  if (torch != nullptr) return torch->current_stream(device);
  return stream_from(import_module("frit.runtime.devices").attr("current_stream")(device.index));
}

Outputs::Outputs(const Inputs& inputs, Device device)
    : inputs_(inputs),
      device_(device),
      torch_(uses_pytorch(inputs.origin(), device) ? PyTorch::connected() : nullptr),
      is_numpy_(device.is_cpu() && inputs.origin().device.is_cpu() &&
                !inputs.origin().other_library.is_valid()) {}

bool Outputs::allows_views() const {
  return inputs_.origin().allows_views() && (torch_ != nullptr || is_numpy_);
}

Stream Outputs::stream() {
  if (device_.is_cpu()) return nullptr;
  if (!stream_) stream_ = current_stream(torch_, device_);
  return *stream_;
}

void* Outputs::allocate(const Layout& layout) {
  if (!unlocked_) return allocate_array(layout);
  const nb::gil_scoped_acquire locked;
  return allocate_array(layout);
}

void* Outputs::allocate_temporary(size_t bytes) {
  // On the CPU the interpreter's lock may have been released, and Frit's pool is faster.
  if (torch_ == nullptr || device_.is_cpu()) return nullptr;
  // On a GPU it is released only in a call with collectives.
  const nb::gil_scoped_acquire locked;
  nb::object tensor = torch_->allocate({DType::UInt8, {static_cast<int64_t>(bytes)}, {1}}, device_);
  void* memory = torch_->address(tensor);
  temporaries_.emplace_back(memory, std::move(tensor));
  return memory;
}

void Outputs::free_temporary(void* memory) noexcept {
  const nb::gil_scoped_acquire locked;
  std::erase_if(temporaries_, [&](const auto& temporary) { return temporary.first == memory; });
}

void Outputs::view(const OutputView& view) {
  const nb::gil_scoped_acquire locked;
  const nb::object base =
      view.is_of_input ? nb::borrow(inputs_.owner(view.position)) : arrays_[view.position];
  arrays_.append(
      import_module("frit.runtime.arrays")
          .attr("strided_view")(base, view.offset, view.layout.sizes, view.layout.strides));
}

void* Outputs::allocate_array(const Layout& layout) {
  if (torch_ != nullptr) {
    const nb::object tensor = torch_->allocate(layout, device_);
    arrays_.append(tensor);
    return torch_->address(tensor);
  }
  Array array(layout, device_, stream());
  void* data = array.data();
  arrays_.append(is_numpy_ ? to_numpy(std::move(array)) : to_python(std::move(array)));
  return data;
}

nb::object Outputs::importer() const {
  const Origin& origin = inputs_.origin();
  const bool is_for_library =
      origin.other_library.is_valid() && origin.device.is_cpu() == device_.is_cpu();
  if (torch_ != nullptr || !is_for_library) return nb::none();
  return origin.other_library.attr("from_dlpack");
}

nb::list Outputs::finish() {
  const nb::object from_dlpack = importer();
  if (from_dlpack.is_none()) return arrays_;
  // Not before now: the library may copy what it imports.
  nb::list imported;
  for (const nb::handle array : arrays_) imported.append(from_dlpack(array));
  return imported;
}

}  // namespace frit::python
