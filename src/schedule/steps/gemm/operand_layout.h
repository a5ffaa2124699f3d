#pragma once

#include <cstdint>
#include <optional>

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// A dense matrix with no more than this in each row is as good as a panel.
inline constexpr int64_t kWidestPanelBytes = 2 * kCacheLineBytes;

/// Of the loads in the trace of an operand's element, the one from the most memory.
const Use& main_load(const Trace& operand, const Schedule& schedule);

/// How an operand of a product lies in the memory of its main load.
struct OperandLayout {
  /// Several elements may come from one in memory, as nibbles do.
  bool is_dense_along_k = false;
  /// Along its M or N.
  bool is_dense_across_k = false;
  /// Whether it is more than a view of that memory, in which whole runs may be padding.
  bool is_computed = false;
  /// Whether an index that changes along K is looked up, as in a table of levels.
  bool has_table = false;
  /// About how much of that memory an element takes.
  int64_t element_bits = 0;
  /// Each run of this many values of k is computed alike, as a group with one scale is. It divides
  /// K.
  int64_t k_period = 1;
  /// If it is contiguous along K only in runs, as windows are: their length, which divides K. A
  /// run may also have a short stride.
  std::optional<sym::Expr> k_run;
  /// Likewise along its M or N.
  std::optional<sym::Expr> line_run;
  /// If it lies as a packed copy would, with a few lines side by side for each k: how many.
  std::optional<int64_t> panel_width;
  /// Whether consecutive matrices of its batch lie closer than its lines do, as groups of channels.
  bool interleaves_batch = false;
};

/// The layout of A for M, or of B for N.
OperandLayout layout_of(const Schedule& schedule, graph::Value product, GemmAxis which);

}  // namespace frit::schedule
