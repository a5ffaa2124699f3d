#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <span>

#include "bindings.h"
#include "frit/fusion.h"

namespace frit::python {

/// The libraries that a call's arrays came from. Once one is on a GPU, those on the CPU, which can
/// only be passed by value, do not count.
struct Origin {
  bool has_pytorch = false;
  bool has_numpy = false;
  bool has_arrays = false;
  /// Whether some array is another library's, or had to be copied.
  bool has_stand_ins = false;
  /// The array API namespace of the first array that is neither PyTorch's nor NumPy's.
  nb::object other_library;
  /// That of the first array on a GPU, if there is one.
  Device device;

  /// Whether a view of any input is an array of the outputs' kind, in the caller's own memory.
  bool allows_views() const { return !has_stand_ins && !(has_pytorch && has_numpy); }
};

/// The inputs of one call, which stay valid while other Python threads run.
///
/// Numbers and the plain arrays of PyTorch and NumPy are read here, with no use of the heap. The
/// rest goes to `frit.runtime.arrays.adapt`, which converts it or says what is wrong.
class Inputs {
 public:
  Inputs(nb::handle sequence, const Executable& executable);

  std::span<const Argument> arguments() const { return arguments_; }
  const Origin& origin() const { return origin_; }
  /// The object whose memory an argument that is an array borrows.
  nb::handle owner(size_t position) const { return owners_[position]; }
  /// The positions of the arrays on a GPU that are neither PyTorch's nor Frit's own.
  std::span<const size_t> gpu_loans() const { return gpu_loans_; }

 private:
  void read(nb::handle object, const Executable& executable);
  bool read_number(nb::handle object);
  bool read_pytorch(nb::handle object);
  bool read_numpy(nb::handle object);
  void read_borrowed(nb::handle borrowed, nb::handle original);

  /// Copies the sizes and strides, and keeps `owner` alive. Returns whether the array counts for
  /// the origin.
  bool add(const ArrayView& view, nb::handle owner);
  std::span<int64_t> allocate_extents(size_t count);

  std::array<std::byte, 4096> storage_;
  std::pmr::monotonic_buffer_resource arena_{storage_.data(), storage_.size()};
  std::pmr::vector<Argument> arguments_{&arena_};
  std::pmr::vector<nb::object> owners_{&arena_};
  std::pmr::vector<size_t> gpu_loans_{&arena_};
  Origin origin_;
};

}  // namespace frit::python
