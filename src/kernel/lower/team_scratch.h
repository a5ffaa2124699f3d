#pragma once

#include <compare>
#include <cstdint>
#include <map>

#include "symbolic/assumptions.h"

namespace frit::kernel {

/// Memory that a team of a GPU's threads asks for.
struct ScratchName {
  /// One of the schedule's scratch buffers.
  int buffer = 0;
  /// 0 for that buffer itself; from 1 on, for the values that warps pass on while they fill it.
  int exchange = 0;

  friend auto operator<=>(const ScratchName&, const ScratchName&) = default;
};

/// Where the buffers of one team lie. One that has no place stays in registers.
struct ScratchLayout {
  struct Place {
    bool is_shared = false;
    /// In bytes, within the team's part of shared or of global memory.
    sym::Expr offset;
  };

  std::map<ScratchName, Place> places;
  sym::Expr shared_bytes;
  sym::Expr global_bytes;
};

/// Gives shared memory to the smallest buffers while it lasts, and global memory to the rest.
ScratchLayout lay_out_scratch(const std::map<ScratchName, sym::Expr>& sizes, int64_t shared_bytes,
                              sym::Assumptions& assumptions);

}  // namespace frit::kernel
