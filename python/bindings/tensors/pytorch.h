#pragma once

#include <array>
#include <optional>
#include <span>

#include "bindings.h"
#include "frit/array.h"
#include "tensors/dlpack.h"

namespace frit::python {

/// Reads and makes PyTorch's tensors, without linking to it.
class PyTorch {
 public:
  /// Where a tensor's elements are. The spans are valid until Python code next runs, and are empty
  /// if this PyTorch has no quick way to tell.
  struct Place {
    void* address;
    std::span<const int64_t> sizes;
    std::span<const int64_t> strides;
  };

  /// The package calls this with its `Hooks` when it first meets PyTorch.
  static void connect(nb::handle torch, nb::handle hooks);

  /// Null until then.
  static const PyTorch* connected() { return instance_; }

  bool is_library(nb::handle library) const { return library.is(module_); }
  bool is_tensor(nb::handle object) const { return nb::isinstance(object, tensor_type_); }

  /// The view of a plain tensor on the CPU or a GPU, valid until Python code next runs. Anything
  /// else is left to the package.
  std::optional<ArrayView> view(nb::handle object) const;
  /// The same, but quicker, and only for its addresses: the tensor may be lazily negated.
  std::optional<ArrayView> memory_of(nb::handle object) const;

  nb::object allocate(const Layout& layout, Device device) const;
  Place place_of(nb::handle tensor) const;
  void* address(nb::handle tensor) const { return place_of(tensor).address; }
  /// The stream that PyTorch's own operators would use on that GPU, and allocate for.
  Stream current_stream(Device device) const;

  bool is_profiling() const;
  /// A context manager, for the time that the profiler is to show under `name`.
  nb::object profiler_event(nb::handle name) const { return profiler_event_(name); }

 private:
  PyTorch(nb::handle torch, nb::handle hooks);

  bool is_plain(nb::handle object) const;

  static inline const PyTorch* instance_ = nullptr;

  nb::object module_;
  nb::object tensor_type_;
  nb::object parameter_type_;
  nb::object is_neg_;
  nb::object is_conj_;
  nb::object empty_on_cpu_;
  nb::object empty_on_gpu_;
  nb::object current_stream_;
  nb::object profiler_event_;
  /// The globals of the profiler's module, and the name of the one that says if it is on.
  nb::object profiler_globals_;
  nb::object profiler_flag_;
  std::array<nb::object, kAllDTypes.size()> dtypes_;
  const ExchangeApi* exchange_ = nullptr;
};

}  // namespace frit::python
