#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/step.h"

namespace frit::runtime {

/// One block of memory for a plan's small intermediates. A token of a language model has hundreds,
/// and allocating each would take as long as some of its kernels.
struct Arena {
  int64_t bytes = 0;
  /// For each intermediate, unless it is allocated on its own.
  std::vector<std::optional<int64_t>> offsets;
};

/// `sizes` has the bytes of the intermediates, which are the tensors from `first` on. One takes the
/// place of another of its size that an earlier step freed.
Arena lay_out_arena(std::span<const Step> steps, std::span<const int64_t> sizes, int first);

}  // namespace frit::runtime
