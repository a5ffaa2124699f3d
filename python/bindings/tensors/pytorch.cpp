#include "tensors/pytorch.h"

#include "tensors/arrays.h"

namespace frit::python {
namespace {

const ExchangeApi* open_exchange_api(nb::handle capsule) {
  constexpr const char* kName = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return api->major_version == 1 && api->describe != nullptr ? api : nullptr;
}

nb::object to_tuple(std::span<const int64_t> numbers) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(numbers)));
  if (!tuple.is_valid()) throw nb::python_error();
  for (Py_ssize_t index = 0; index < std::ssize(numbers); ++index) {
    PyTuple_SET_ITEM(tuple.ptr(), index, nb::int_(numbers[index]).release().ptr());
  }
  return tuple;
}

std::byte* first_element(const nb::dlpack::dltensor& tensor) {
  return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

/// A storage that is freed or lazily zero starts at null, and a view adds its offset to that.
bool lacks_storage(nb::handle object, const nb::dlpack::dltensor& tensor) {
  const auto offset = nb::cast<uintptr_t>(object.attr("storage_offset")());
  const auto address = reinterpret_cast<uintptr_t>(tensor.data);
  return address == 0 || address == offset * tensor.dtype.bits / 8;
}

/// Lets most tensors skip `lacks_storage`, which would slow a small call: no offset reaches 16 TiB.
bool may_lack_storage(const nb::dlpack::dltensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data) < uintptr_t{1} << 44;
}

}  // namespace

PyTorch::PyTorch(nb::handle torch, nb::handle hooks)
    : module_(nb::borrow(torch)),
      tensor_type_(torch.attr("Tensor")),
      parameter_type_(torch.attr("nn").attr("Parameter")),
      is_neg_(tensor_type_.attr("is_neg")),
      is_conj_(tensor_type_.attr("is_conj")),
      empty_on_cpu_(hooks.attr("empty_on_cpu")),
      empty_on_gpu_(hooks.attr("empty_on_gpu")),
      current_stream_(hooks.attr("current_stream")),
      profiler_event_(hooks.attr("profiler_event")),
      profiler_globals_(hooks.attr("profiler_globals")),
      profiler_flag_(hooks.attr("profiler_flag")),
      exchange_(open_exchange_api(hooks.attr("exchange_api"))) {
  for (const DType dtype : kAllDTypes) {
    dtypes_[static_cast<size_t>(dtype)] = torch.attr(to_string(dtype).c_str());
  }
}

void PyTorch::connect(nb::handle torch, nb::handle hooks) {
  // Never destroyed: a static's destructor would run after the interpreter has gone.
  if (instance_ == nullptr) instance_ = new PyTorch(torch, hooks);
}

std::optional<ArrayView> PyTorch::view(nb::handle object) const {
  // DLPack can express neither a lazy negation nor a lazy conjugate.
  const auto is = [&](const nb::object& test) { return test(object).is(nb::handle(Py_True)); };
  if (!is_plain(object) || is(is_neg_)) return std::nullopt;
  const std::optional<ArrayView> memory = memory_of(object);
  if (!memory || !is_complex(memory->dtype)) return memory;
  // Asking may run Python code, which outdates the description.
  return is(is_conj_) ? std::nullopt : memory_of(object);
}

bool PyTorch::is_plain(nb::handle object) const {
  return exchange_ != nullptr &&
         (object.type().is(tensor_type_) || object.type().is(parameter_type_));
}

std::optional<ArrayView> PyTorch::memory_of(nb::handle object) const {
  if (!is_plain(object)) return {};
  nb::dlpack::dltensor tensor;
  const auto describe = [&] {
    if (exchange_->describe(object.ptr(), &tensor) == 0) return true;
    PyErr_Clear();
    return false;
  };
  if (!describe()) return {};
  // Asking may run Python code, which outdates the description.
  if (may_lack_storage(tensor) && (lacks_storage(object, tensor) || !describe())) return {};

  const std::optional<DType> dtype = from_dlpack(tensor.dtype);
  const bool is_on_gpu = tensor.device.device_type == nb::device::cuda::value;
  const bool is_reachable = is_on_gpu || tensor.device.device_type == nb::device::cpu::value;
  if (!dtype || !is_reachable || (tensor.ndim != 0 && tensor.strides == nullptr)) return {};
  const auto rank = static_cast<size_t>(tensor.ndim);
  return ArrayView{first_element(tensor),
                   *dtype,
                   {tensor.shape, rank},
                   {tensor.strides, rank},
                   is_on_gpu ? Device::cuda(tensor.device.device_id) : Device{}};
}

nb::object PyTorch::allocate(const Layout& layout, Device device) const {
  const nb::object sizes = to_tuple(layout.sizes);
  const nb::object strides = to_tuple(layout.strides);
  const nb::handle dtype = dtypes_[static_cast<size_t>(layout.dtype)];
  return device.is_cpu() ? empty_on_cpu_(sizes, strides, dtype)
                         : empty_on_gpu_(sizes, strides, dtype, device.index);
}

Stream PyTorch::current_stream(Device device) const {
  return stream_from(current_stream_(device.index));
}

bool PyTorch::is_profiling() const {
  return PyDict_GetItemWithError(profiler_globals_.ptr(), profiler_flag_.ptr()) == Py_True;
}

PyTorch::Place PyTorch::place_of(nb::handle tensor) const {
  if (exchange_ == nullptr) return {PyLong_AsVoidPtr(tensor.attr("data_ptr")().ptr())};
  nb::dlpack::dltensor description;
  if (exchange_->describe(tensor.ptr(), &description) != 0) throw nb::python_error();
  const auto rank = static_cast<size_t>(description.strides != nullptr ? description.ndim : 0);
  return {first_element(description), {description.shape, rank}, {description.strides, rank}};
}

}  // namespace frit::python
