#pragma once

#include <cstdint>
#include <optional>

#include "schedule/ir/named_loops.h"

// The register tile of a GEMM. These work on a stage whose loops start as M, N and K.

namespace frit::schedule {

/// The accumulators of a micro-kernel: `lines` by `vectors` registers.
struct Registers {
  int lanes = 0;
  int64_t vectors = 0;
  int64_t lines = 0;

  int64_t width() const { return lanes * vectors; }
};

/// Stands for a long extent that varies: every tile divides it.
inline constexpr int64_t kAnyExtent = int64_t{840} * 192;

enum class Padding : uint8_t { Allowed, NotAlongVectors, OnlyAlongVectors };

/// The fastest tile for a result of `width` along the vectors, by `height`.
Registers choose_registers(const Target& target, int lanes, int64_t width, int64_t height,
                           Padding padding = Padding::Allowed);

/// Splits the loop over K into steps, and the few iterations in each that are to be unrolled.
NamedLoops::Parts unroll_k(NamedLoops& loops, Schedule& schedule, const Target& target,
                           int axis = 2);

struct MicroKernelLoops {
  NamedLoops::Loop strip;
  NamedLoops::Loop panel;
};

/// Leaves the loops `[..., strip, panel, k.outer]` around an unrolled tile, with vectors along
/// `across`. A loop over `runs` of K goes just outside `k.outer`.
MicroKernelLoops bind_micro_kernel(NamedLoops& loops, GemmAxis across, NamedLoops::Parts k,
                                   Registers registers, std::optional<NamedLoops::Loop> runs = {});

}  // namespace frit::schedule
