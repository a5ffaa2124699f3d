#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "bindings.h"
#include "frit/array.h"
#include "tensors/inputs.h"
#include "tensors/profiling.h"
#include "tensors/pytorch.h"

namespace frit::python {

/// Where a call on a GPU queues its work. `torch` is null unless its outputs are PyTorch's.
Stream current_stream(const PyTorch* torch, Device device);

/// Makes the outputs of one call, as the kind of array that its inputs were. PyTorch allocates its
/// own, since it cannot resize memory that it has imported, and on a GPU the temporaries too.
class Outputs final : public OutputAllocator {
 public:
  Outputs(const Inputs& inputs, Device device);

  /// For `RunOptions`.
  bool allows_views() const;
  Stream stream();

  void* allocate(const Layout& layout) override;
  void* allocate_temporary(size_t bytes) override;
  void free_temporary(void* memory) noexcept override;
  void view(const OutputView& view) override;
  void begin_long_work() override { unlocked_.emplace(); }
  void end_long_work() noexcept override { unlocked_.reset(); }
  void begin_kernel(int number, std::string_view label) override {
    if (watch_.is_on()) watch_.begin(number, label);
  }
  void end_kernel() override {
    if (watch_.is_on()) watch_.end();
  }

  /// The outputs, once their kernels are done or queued.
  nb::list finish();
  /// What `finish` uses: the arrays, and another library's `from_dlpack` to give each to, or None.
  nb::list arrays() const { return arrays_; }
  nb::object importer() const;

  Device device() const { return device_; }
  /// Null unless the outputs are its tensors.
  const PyTorch* pytorch() const { return torch_; }

 private:
  void* allocate_array(const Layout& layout);

  const Inputs& inputs_;
  Device device_;
  std::optional<Stream> stream_;
  const PyTorch* torch_;
  /// Whether, without PyTorch, they are NumPy's and not Frit's own.
  bool is_numpy_;
  nb::list arrays_;
  std::vector<std::pair<void*, nb::object>> temporaries_;
  KernelWatch watch_{torch_, device_};
  /// Last, so that an exception takes the interpreter's lock back before it drops the arrays.
  std::optional<nb::gil_scoped_release> unlocked_;
};

}  // namespace frit::python
