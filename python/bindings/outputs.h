#pragma once

#include <optional>

#include "bindings.h"
#include "frit/array.h"
#include "inputs.h"
#include "pytorch.h"

namespace frit::python {

/// Makes the outputs of one call, as the kind of array that its inputs were. PyTorch allocates its
/// own, since it cannot resize memory that it has imported.
class Outputs final : public OutputAllocator {
 public:
  explicit Outputs(const Inputs& inputs);

  void* allocate(const Layout& layout) override;
  void view(const OutputView& view) override;
  void begin_long_work() override { unlocked_.emplace(); }
  void end_long_work() noexcept override { unlocked_.reset(); }

  /// The outputs, once they are written.
  nb::list finish();

 private:
  void* allocate_array(const Layout& layout);

  const Inputs& inputs_;
  const PyTorch* torch_ = nullptr;
  nb::handle other_library_;
  nb::list arrays_;
  /// Last, so that an exception takes the interpreter's lock back before it drops the arrays.
  std::optional<nb::gil_scoped_release> unlocked_;
};

}  // namespace frit::python
