#pragma once

#include <functional>
#include <optional>

#include "schedule/steps/gemm/tiles.h"
#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Tiles the GEMMs, computes each tile into scratch memory, and applies the epilogue to it while
/// it is in cache.
void schedule_cpu_gemm(Schedule& schedule, const Policy& policy);

// Its two strategies. `stored` is the axis along which the outputs are contiguous.

/// For GEMMs that use each element of an operand many times. Vectors run along M or N, whose
/// operand is packed into panels. The micro-kernel multiplies a strip of a few lines of the other
/// operand by one panel after another, while a block of panels stays in the core's cache.
///
///   for each band of N:  pack its panels
///     for each tile of M:
///       for each block of K, strip of M, panel, k:  accumulators += broadcast * vectors
///       epilogue
void schedule_packed_gemm(Schedule& schedule, const Policy& policy, GemmAxis stored);

/// For GEMMs whose axis `few` is at most `kMostFewLines`, as in decoding. They take as long as
/// reading the other operand does, so that is read once, unpacked, in memory order.
void schedule_streamed_gemm(Schedule& schedule, const Policy& policy, GemmAxis stored,
                            GemmAxis few);

/// Binds the loops of one such product in `stage`. If its short operand must be copied, that is
/// done at `packing`; with none, it is already contiguous along K.
void bind_streamed_product(Schedule& schedule, int stage, const Policy& policy, GemmAxis few,
                           std::optional<Anchor> packing);

// The steps that the strategies share. What they prefetch may be out of range.

/// Once stage 0 is tiled: calls `add_stage` for each product, and binds the loops of the epilogue.
void fill_tiles(Schedule& schedule, const Policy& policy, TileDepths depths,
                const std::function<void(graph::Value)>& add_stage);

/// Has each iteration of `loop` fetch what the epilogue will read and write for the results that it
/// makes: `lines` rows of `width` along `stored`, the axis that the epilogue walks innermost.
void prefetch_for_epilogue(Schedule& schedule, int stage, sym::Symbol loop, GemmAxis stored,
                           int64_t lines, int64_t width);

}  // namespace frit::schedule
