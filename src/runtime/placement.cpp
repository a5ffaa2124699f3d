#include "runtime/placement.h"

#include "support/fail.h"

namespace frit::runtime {

frit::Device device_of(std::span<const Argument> arguments, std::optional<frit::Device> requested) {
  std::optional<frit::Device> found = requested;
  size_t first = 0;
  for (size_t position = 0; position < arguments.size(); ++position) {
    const auto* array = std::get_if<ArrayView>(&arguments[position]);
    if (array == nullptr || is_host_scalar(*array) || array->device == found) continue;
    if (requested) {
      fail("execute: the device is {}, but input {} is on {}; move it, or name no device",
           *requested, position, array->device);
    }
    if (found) {
      fail("execute: input {} is on {}, but input {} is on {}; move them to one device", first,
           *found, position, array->device);
    }
    found = array->device;
    first = position;
  }
  return found.value_or(frit::Device{});
}

Reach reach_of(const ArrayView& array) {
  Reach reach{0, size_of(array.dtype)};
  for (size_t axis = 0; axis < array.sizes.size(); ++axis) {
    if (array.sizes[axis] == 0) return {};
    const int64_t span = (array.sizes[axis] - 1) * array.strides[axis] * size_of(array.dtype);
    (span < 0 ? reach.begin : reach.end) += span;
  }
  return reach;
}

}  // namespace frit::runtime
