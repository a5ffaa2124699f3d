#pragma once

#include "segment/reductions/dependent.h"

// A row that is too long for the cache is taken in blocks that fit. Each block is reduced as a row
// of its own, to a tuple: its extreme, and what depends on that. The tuples are then merged.
//
//   The row                  Each block                     The merge
//   m = max(x)               m_b = max(x_b)                 m = max(m_b)
//   s = sum(exp(x - m))      s_b = sum(exp(x_b - m_b))      s = sum(s_b * exp(m_b - m))
//   i = first j of x == m    i_b = first j of x_b == m_b    i = least i_b of m_b == m

namespace frit::segment {

/// The elements in a block.
inline constexpr int64_t kRowBlock = 4096;

/// What a block subtracts in place of its `maximum`: the nearest finite number. Elements that are
/// all -inf then give zeros, and +inf gives infinity, where a difference would give NaN.
Value add_finite_shift(Graph& graph, Value maximum);
/// `total * exp(maximum - shift)`, with both broadcast to it.
Value add_rescaled(Graph& graph, Value total, Value maximum, Value shift);

/// Adds the blocks of the rows of one tensor to a graph.
class RowBlocks {
 public:
  /// What depends on the extreme. It decides what fills the last block.
  enum class Dependent : uint8_t { SumOfExponentials, Pick };

  /// `extreme` is a maximum or a minimum along one axis.
  RowBlocks(Graph& graph, Value x, const Reduce& extreme, Dependent dependent);

  Value extreme() const { return extreme_; }
  Value add_sum_of_exponentials(Value shift);
  Value add_pick(const PickAtExtreme& pick, Op combiner);

 private:
  Value in_blocks(Value tensor, Value fill);
  Value last_of_rows(Value tensor);
  Value reduce_each_block(Op combiner, Value blocks);
  Value stored(Value of_each_block);

  Graph& graph_;
  int axis_;
  Value blocks_;
  /// Of each block: as the pass over it has them, and as stored.
  Value own_extremes_;
  Value extremes_;
  Value extreme_;
};

}  // namespace frit::segment
