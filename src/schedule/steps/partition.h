#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// For each cat boundary in `trace` that no loop inside the one over `variable` affects: the
/// iteration of that loop at which its test changes its answer.
///
///   i - 64 >= 0   changes at 64;   98 - 2*i >= 0   changes at 50
std::vector<sym::Expr> change_points(const Trace& trace, sym::Symbol variable,
                                     const sym::Scope& scope);

/// The change points of the cats inside the loop at `place`, if it is partitioned. It is the last
/// loop of `scope`.
std::vector<sym::Expr> boundaries_in(const Schedule& schedule, Anchor place,
                                     const sym::Scope& scope);

/// Picks the boundaries at which a loop's range is halved, again and again. Each half goes on with
/// a copy.
class Halving {
 public:
  /// One of the `points` that may lie in the range; nothing if the rest are better left to masks.
  std::optional<sym::Expr> choose(std::vector<sym::Expr> points);

 private:
  std::vector<sym::Expr> used_;
  size_t last_count_ = SIZE_MAX;
  int stalls_ = 0;
};

/// Where a loop crosses very many pieces, cuts it into stages of a few each, and gives them all.
/// Each becomes a function of its own, since LLVM's time grows faster than a function does.
std::vector<int> cut_wide_cat(Schedule& schedule, int stage);

/// Partitions the loops of a stage that cross the pieces of cats, as far as the code stays small:
/// the pieces of different loops multiply.
void partition_at_pieces(Schedule& schedule, int stage);

}  // namespace frit::schedule
