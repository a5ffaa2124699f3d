#pragma once

#include <array>
#include <optional>

#include "bindings.h"
#include "dlpack.h"
#include "frit/array.h"

namespace frit::python {

/// Reads and makes PyTorch's tensors, without linking to it.
class PyTorch {
 public:
  /// The package calls this when it first meets PyTorch. `exchange_api` is None if it is too old.
  static void connect(nb::handle torch, nb::handle exchange_api, nb::handle empty_strided);

  /// Null until then.
  static const PyTorch* connected() { return instance_; }

  bool is_library(nb::handle library) const { return library.is(module_); }

  /// The view of a plain tensor on the CPU, valid until Python code next runs. Anything else is
  /// left to the package.
  std::optional<ArrayView> view(nb::handle object) const;

  nb::object allocate(const Layout& layout) const;
  void* address(nb::handle tensor) const;

 private:
  PyTorch(nb::handle torch, nb::handle exchange_api, nb::handle empty_strided);

  static inline const PyTorch* instance_ = nullptr;

  nb::object module_;
  nb::object tensor_type_;
  nb::object parameter_type_;
  nb::object is_neg_;
  nb::object empty_strided_;
  std::array<nb::object, kAllDTypes.size()> dtypes_;
  const ExchangeApi* exchange_ = nullptr;
};

}  // namespace frit::python
