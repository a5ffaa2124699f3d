#pragma once

#include <cstdint>
#include <vector>

#include "bindings.h"
#include "frit/array.h"

namespace frit::python {

/// What a `frit.runtime.arrays.Borrowed` says of its memory.
class Borrowed {
 public:
  explicit Borrowed(nb::handle borrowed);

  /// Valid while this object lives.
  ArrayView view() const { return {data_, dtype_, sizes_, strides_, device_}; }

 private:
  void* data_;
  DType dtype_;
  std::vector<int64_t> sizes_;
  std::vector<int64_t> strides_;
  Device device_;
};

/// A NumPy array that shares the memory of one on the CPU.
nb::object to_numpy(Array array);

/// A `frit.Array` that shares its memory.
nb::object to_python(Array array);

/// Python passes a stream as an integer.
inline Stream stream_from(nb::handle integer) {
  return reinterpret_cast<Stream>(nb::cast<uintptr_t>(integer));
}

}  // namespace frit::python
