#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <span>
#include <vector>

#include "bindings.h"
#include "frit/fusion.h"

namespace frit::python {

/// The libraries that a call's arrays came from.
struct Origin {
  bool has_pytorch = false;
  bool has_arrays = false;
  /// The array API namespace of the first array that is neither PyTorch's nor NumPy's.
  nb::object other_library;
};

/// The inputs of one call, which stay valid while other Python threads run.
///
/// Numbers and the plain arrays of PyTorch and NumPy are read here, with no use of the heap. The
/// rest goes to `frit._arrays.adapt`, which converts it or says what is wrong.
class Inputs {
 public:
  Inputs(nb::handle sequence, const Executable& executable);

  std::span<const Argument> arguments() const { return arguments_; }
  const Origin& origin() const { return origin_; }

 private:
  void read(nb::handle object, const Executable& executable);
  bool read_number(nb::handle object);
  bool read_pytorch(nb::handle object);
  bool read_numpy(nb::handle object);
  void read_borrowed(nb::handle borrowed);

  /// Copies the sizes and strides, and keeps `owner` alive.
  void add(const ArrayView& view, nb::handle owner);
  std::span<int64_t> allocate_extents(size_t count);

  std::array<std::byte, 4096> storage_;
  std::pmr::monotonic_buffer_resource arena_{storage_.data(), storage_.size()};
  std::pmr::vector<Argument> arguments_{&arena_};
  std::pmr::vector<nb::object> owners_{&arena_};
  Origin origin_;
};

}  // namespace frit::python
