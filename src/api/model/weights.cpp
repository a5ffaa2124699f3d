#include "api/model/weights.h"

#include <algorithm>
#include <utility>

#include "compiler/backends.h"
#include "support/transformed.h"

namespace frit::api {

Layout StoredWeight::layout() const {
  Layout own = tensor.layout;
  for (size_t k = 0; k < axis_order.size(); ++k) {
    own.sizes[axis_order[k]] = tensor.layout.sizes[k];
    own.strides[axis_order[k]] = tensor.layout.strides[k];
  }
  return own;
}

Weights::Weights(std::vector<StoredWeight> stored)
    : stored_(std::move(stored)), layouts_(transformed(stored_, &StoredWeight::layout)) {}

bool Weights::has_state() const { return std::ranges::any_of(stored_, &StoredWeight::is_state); }

std::shared_ptr<const Weights::Placed> Weights::on(Device device, Stream stream) {
  const std::lock_guard lock(mutex_);
  const bool stays = placed_ && placed_->device == device;
  if (stays && !is_reset_) return placed_;
  // Its last call may have been on another stream.
  if (placed_) compiler::find_device(placed_->device).wait();

  Placed next{device};
  for (size_t k = 0; k < stored_.size(); ++k) {
    const auto& [layout, data] = stored_[k].tensor;
    const ArrayView in_file{const_cast<std::byte*>(data), layout.dtype, layout.sizes,
                            layout.strides};
    std::optional<Array>& copy = next.copies.emplace_back();
    if (stored_[k].is_state) {
      copy =
          Array::copy_of(is_reset_ ? in_file : placed_->copies[k].value().view(), device, stream);
    } else if (!device.is_cpu()) {
      copy = stays ? placed_->copies[k] : Array::copy_of(in_file, device, stream);
    }
    next.arguments.emplace_back(view_of(k, copy ? copy->data() : data, device));
  }
  // And its next call may be.
  compiler::find_device(device).wait();
  placed_ = std::make_shared<const Placed>(std::move(next));
  is_reset_ = false;
  return placed_;
}

std::vector<Argument> Weights::stored_arguments() const {
  std::vector<Argument> arguments;
  for (size_t k = 0; k < stored_.size(); ++k)
    arguments.emplace_back(view_of(k, stored_[k].tensor.data, {}));
  return arguments;
}

void Weights::reset_state() {
  const std::lock_guard lock(mutex_);
  is_reset_ = true;
}

ArrayView Weights::view_of(size_t position, const void* data, Device device) const {
  const Layout& layout = layouts_[position];
  return {const_cast<void*>(data), layout.dtype, layout.sizes, layout.strides, device};
}

}  // namespace frit::api
