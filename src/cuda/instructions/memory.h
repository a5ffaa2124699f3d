#pragma once

#include <cstdint>
#include <string>

#include "cuda/instructions/prelude.h"

// Wide and masked accesses are written in PTX. Left to itself, the compiler may split a wide one,
// and it turns a mask into a branch that waits for each load before the next is issued.

namespace frit::cuda {

enum class Space : uint8_t {
  /// Global memory that nothing writes during the launch.
  ReadOnly,
  Global,
  Shared,
};

/// What one instruction moves.
struct Access {
  enum class Mask : uint8_t { None, Whole, PerLane };

  Space space = Space::Global;
  DType dtype = DType::Float32;
  int width = 1;
  Mask mask = Mask::None;
};

// A load or a store ends with a parameter for its mask, if it has one: a bool, or a bool for each
// lane.

/// Names `void (T* lanes, const T* address)`, or for one lane `T (const T* address)`. Lanes that
/// are masked off are zero.
std::string define_load(Prelude& prelude, const Access& access);

/// Names `void (T* address, const T* lanes)`, or for one lane `void (T* address, T value)`.
std::string define_store(Prelude& prelude, const Access& access);

/// Names `void (T* shared, const T* global, bool on)`, which copies `width` elements, or zeros.
std::string define_copy(Prelude& prelude, DType dtype, int width);
/// Names `void ()`.
std::string define_commit(Prelude& prelude);
std::string define_await(Prelude& prelude, int pending);

/// Names `void (int* fragments, const T* row)`.
std::string define_matrix_load(Prelude& prelude, DType dtype, bool transposes);

}  // namespace frit::cuda
