#include "tensors/inputs.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "frit/error.h"
#include "tensors/arrays.h"
#include "tensors/pytorch.h"

namespace frit::python {
namespace {

bool is_list_or_tuple(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

/// `visit` may run Python code that changes the list, so nothing about it is remembered.
void for_each_item(nb::handle sequence, const auto& visit) {
  for (Py_ssize_t index = 0; index < PySequence_Fast_GET_SIZE(sequence.ptr()); ++index) {
    visit(nb::borrow(PySequence_Fast_GET_ITEM(sequence.ptr(), index)));
  }
}

bool is_aligned(const ArrayView& view) {
  return reinterpret_cast<uintptr_t>(view.data) % size_of(part_dtype(view.dtype)) == 0;
}

/// NumPy's format has no prefix only where the elements are aligned and in the machine's order.
std::optional<DType> dtype_of(const Py_buffer& buffer) {
  const std::string_view format = buffer.format;
  if (format == "Zf") return DType::Complex64;
  if (format == "Zd") return DType::Complex128;
  if (format.size() != 1) return std::nullopt;
  switch (format[0]) {
    case '?': return DType::Bool;
    case 'B': return DType::UInt8;
    case 'b': return DType::Int8;
    case 'h': return DType::Int16;
    case 'H': return DType::UInt16;
    case 'I':
    case 'L':
    case 'Q': return buffer.itemsize == sizeof(uint32_t) ? DType::UInt32 : DType::UInt64;
    case 'i':
    case 'l':
    case 'q': return buffer.itemsize == sizeof(int32_t) ? DType::Int32 : DType::Int64;
    case 'e': return DType::Float16;
    case 'f': return DType::Float32;
    case 'd': return DType::Float64;
    default: return std::nullopt;
  }
}

nb::handle ndarray_type() {
  // Not the initialiser of a static, whose guard could deadlock with the interpreter's lock.
  static nb::handle type;
  if (!type.is_valid()) type = nb::object(import_module("numpy").attr("ndarray")).release();
  return type;
}

}  // namespace

Inputs::Inputs(nb::handle sequence, const Executable& executable) {
  if (!is_list_or_tuple(sequence)) {
    throw Error(std::string("execute: the inputs must be a list or a tuple, not ") +
                    Py_TYPE(sequence.ptr())->tp_name,
                Error::Kind::Type);
  }
  arguments_.reserve(PySequence_Fast_GET_SIZE(sequence.ptr()));
  owners_.reserve(arguments_.capacity());
  const auto read_one = [&](nb::handle object) { read(object, executable); };
  for_each_item(sequence, [&](nb::handle object) {
    // A vector is as many scalars.
    is_list_or_tuple(object) ? for_each_item(object, read_one) : read_one(object);
  });
}

void Inputs::read(nb::handle object, const Executable& executable) {
  if (read_pytorch(object) || read_number(object) || read_numpy(object)) return;
  const size_t position = arguments_.size();
  const nb::object adapted =
      import_module("frit.runtime.arrays")
          .attr("adapt")(object, position, executable.takes_scalar(position));
  if (!read_number(adapted)) read_borrowed(adapted, object);
}

bool Inputs::read_number(nb::handle object) {
  PyObject* number = object.ptr();
  if (PyBool_Check(number)) {
    arguments_.emplace_back(Number(number == Py_True));
  } else if (PyFloat_CheckExact(number)) {
    arguments_.emplace_back(Number(PyFloat_AS_DOUBLE(number)));
  } else if (PyComplex_CheckExact(number)) {
    arguments_.emplace_back(
        ComplexNumber{PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number)});
  } else if (PyLong_CheckExact(number)) {
    int overflow = 0;
    const int64_t integer = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (overflow != 0) return false;
    arguments_.emplace_back(Number(integer));
  } else {
    return false;
  }
  return true;
}

bool Inputs::read_pytorch(nb::handle object) {
  const PyTorch* torch = PyTorch::connected();
  const std::optional<ArrayView> view = torch != nullptr ? torch->view(object) : std::nullopt;
  if (!view || !is_aligned(*view)) return false;
  if (add(*view, object)) origin_.has_pytorch = true;
  return true;
}

bool Inputs::read_numpy(nb::handle object) {
  if (!object.type().is(ndarray_type())) return false;
  Py_buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(&buffer, PyBuffer_Release);
  const std::optional<DType> dtype = dtype_of(buffer);
  if (!dtype) return false;

  const std::span<int64_t> sizes = allocate_extents(buffer.ndim);
  const std::span<int64_t> strides = allocate_extents(buffer.ndim);
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    // A complex array is aligned as its parts are, so it may step by half an element.
    if (buffer.strides[axis] % buffer.itemsize != 0) return false;
    sizes[axis] = buffer.shape[axis];
    strides[axis] = buffer.strides[axis] / buffer.itemsize;
  }
  if (add({buffer.buf, *dtype, sizes, strides}, object)) origin_.has_numpy = true;
  return true;
}

void Inputs::read_borrowed(nb::handle borrowed, nb::handle original) {
  const nb::object owner = borrowed.attr("owner");
  if (!add(Borrowed(borrowed).view(), owner)) return;
  // What is passed to `explain` in place of a tensor with no memory is borrowed already.
  if (!owner.is(original) && !borrowed.is(original)) origin_.has_stand_ins = true;

  const nb::object library = borrowed.attr("library");
  const PyTorch* torch = PyTorch::connected();
  if (torch != nullptr && torch->is_library(library)) {
    origin_.has_pytorch = true;
    return;
  }
  if (nb::cast<bool>(borrowed.attr("is_foreign_loan"))) gpu_loans_.push_back(arguments_.size() - 1);
  if (library.is_none()) {
    origin_.has_numpy = true;
  } else if (!origin_.other_library.is_valid()) {
    origin_.other_library = library;
  }
}

bool Inputs::add(const ArrayView& view, nb::handle owner) {
  const auto copied = [&](std::span<const int64_t> extents) {
    const std::span<int64_t> copy = allocate_extents(extents.size());
    std::ranges::copy(extents, copy.begin());
    return copy;
  };
  arguments_.emplace_back(
      ArrayView{view.data, view.dtype, copied(view.sizes), copied(view.strides), view.device});
  owners_.resize(arguments_.size());
  owners_.back() = nb::borrow(owner);
  if (origin_.device.is_cpu() && !view.device.is_cpu()) origin_ = {.device = view.device};
  origin_.has_arrays = true;
  return view.device.is_cpu() == origin_.device.is_cpu();
}

std::span<int64_t> Inputs::allocate_extents(size_t count) {
  return {std::pmr::polymorphic_allocator<int64_t>(&arena_).allocate(count), count};
}

}  // namespace frit::python
