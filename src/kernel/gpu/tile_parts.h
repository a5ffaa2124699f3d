#pragma once

#include <array>
#include <memory>
#include <vector>

#include "kernel/gpu/operand_ring.h"

namespace frit::kernel {

/// Those of A and of B.
using Rings = std::array<OperandRing, 2>;

/// A GPU's micro-kernel: the part of a GEMM's tile that one warp or one thread has in registers.
class TilePart {
 public:
  /// Neighbouring elements of one row of the tile.
  struct Strip {
    Id row = 0;
    /// Counted in strips.
    Id column = 0;
    Id sums = 0;
  };

  /// With sums of zero.
  static std::unique_ptr<TilePart> start(GpuContext& context, int stage);
  virtual ~TilePart() = default;

  /// Adds the products of the slots for `step`.
  virtual void multiply(Rings& rings, Id step) = 0;
  virtual std::vector<Strip> strips() = 0;
};

}  // namespace frit::kernel
