#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>

#include "frit/array.h"
#include "target/target.h"

// Where the tensors of a call lie.

namespace frit::runtime {

/// The greatest power of two that divides `address`, up to `kWidestAccessBytes`.
inline int alignment_of(const void* address) {
  return 1 << std::countr_zero(reinterpret_cast<uintptr_t>(address) | kWidestAccessBytes);
}

/// Whether a call on a GPU takes the value of this tensor, in place of its address.
inline bool is_host_scalar(const ArrayView& array) {
  return array.device.is_cpu() && array.sizes.empty();
}

/// The device that a call runs on. Raises an error unless that is where its tensors are, apart
/// from host scalars.
frit::Device device_of(std::span<const Argument> arguments, std::optional<frit::Device> requested);

/// Offsets in bytes from a tensor's element at index zero.
struct Reach {
  int64_t begin = 0;
  int64_t end = 0;
};

/// The least range that holds all its elements; from 0 to 0 if it has none.
Reach reach_of(const ArrayView& array);

}  // namespace frit::runtime
