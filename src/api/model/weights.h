#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "api/model/container.h"
#include "frit/array.h"

namespace frit::api {

/// A weight is stored with its axes in the order of its memory, so that it keeps its layout.
struct StoredWeight {
  StoredTensor tensor;
  /// Which axis of the weight each stored axis is.
  std::vector<int> axis_order;
  bool is_state = false;

  /// The weight's own.
  Layout layout() const;
};

/// A model's weights, on the device of its last call.
class Weights {
 public:
  struct Placed {
    Device device;
    /// A weight that is not state stays in the file, as long as the device is the CPU.
    std::vector<std::optional<Array>> copies;
    std::vector<Argument> arguments;
  };

  explicit Weights(std::vector<StoredWeight> stored);

  bool has_state() const;
  /// Moves them there, if they are elsewhere.
  std::shared_ptr<const Placed> on(Device device, Stream stream);
  /// Where they lie in the file.
  std::vector<Argument> stored_arguments() const;
  void reset_state();

 private:
  ArrayView view_of(size_t position, const void* data, Device device) const;

  std::vector<StoredWeight> stored_;
  std::vector<Layout> layouts_;
  std::mutex mutex_;
  std::shared_ptr<const Placed> placed_;
  bool is_reset_ = true;
};

}  // namespace frit::api
