#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "graph/passes/rebuild.h"
#include "segment/reductions/centred_sums.h"
#include "segment/reductions/row_blocks.h"

namespace frit::segment {

/// Decides how each reduction is carried out, and writes that into the graph:
///   - A float32 sum or product that one accumulator would take many elements of is done in
///     float64.
///   - With `may_split`, one that threads could not divide by rows, or that would read memory in
///     short runs, is done in blocks whose results are reduced again. The blocks depend on the
///     shape alone, so the result is the same for any number of threads. They grow with the
///     reduced extent, so that their results never number more than `most_partial_results`.
///   - Likewise a GEMM whose result is too small to divide: see `split_k.h`.
///   - With `may_split`, one that would read a long row again joins the pass that it waits for: see
///     `dependent.h`.
///   - Without it, for a schedule by hand, a GEMM becomes a sum of products.
graph::Rewritten plan_reductions(const Example& example, const std::vector<Shape>& input_strides,
                                 bool may_split);

inline constexpr int64_t kShortestSplitColumn = 256;

/// One reduction, with its operand's axes in the order of memory.
struct ReductionLayout {
  const Reduce& reduce;
  Shape shape;
  sym::Assumptions& assumptions;
  /// Innermost first, without those of extent 1.
  std::vector<int> order;

  int64_t size(int axis) const { return assumptions.example(shape[axis]); }
  Expr length() const { return row_length(shape, reduce.axes); }
  bool is_reduced(int axis) const { return std::ranges::count(reduce.axes, axis) != 0; }
  /// Whether neighbours in memory belong to different rows.
  bool is_by_columns() const { return !order.empty() && !is_reduced(order.front()); }
};

/// That pass, for a target to extend.
class ReductionPlanner {
 public:
  ReductionPlanner(const Example& example, const std::vector<Shape>& input_strides, bool may_split);
  virtual ~ReductionPlanner() = default;

  graph::Rewritten run() &&;

 protected:
  struct BlockLimits {
    int64_t least;
    int64_t most;
  };

  /// Adds what stands for a node of the source.
  virtual Value rewrite(Value value, const std::vector<Value>& operands);
  /// How many steps along `axis`, each over `inside` elements, leave enough blocks to keep all
  /// threads busy.
  virtual int64_t block_length(const ReductionLayout& layout, int axis, int64_t inside,
                               BlockLimits limits) const;
  /// Whether a second pass over the rows would read them from memory.
  virtual bool reads_rows_again(const ReductionLayout& layout, DType dtype) const;
  /// Whether that kind of reduction avoids it by `RowBlocks`.
  virtual bool takes_blocks(RowBlocks::Dependent /*dependent*/) const { return true; }

  Value image(Value source) const { return result_.images[source.id]; }
  /// Adds the reduction that `source` is, or only a `part` of it, of another operand.
  Value add(Value source, Value operand, const std::optional<Reduce>& part = {});
  ReductionLayout layout_of(Value source, const Reduce& reduce, Value operand) const;

  const Example& example_;
  const Tuning& tuning_ = example_.target.tuning;
  const bool may_split_;
  graph::Rewritten result_;

 private:
  /// Adds a dependent reduction, or the extreme that one needs, so that they make one pass.
  std::optional<Value> add_in_one_pass(Value source, Value operand);
  /// The first of two reductions, if it should be split.
  std::optional<Reduce> first_part(const ReductionLayout& layout, bool is_broadcast) const;
  /// Reduces the inner axes whole, one axis in blocks, and leaves those outside it for later.
  std::optional<Reduce> in_blocks(const ReductionLayout& layout) const;

  std::vector<Sizes> strides_;
  std::vector<bool> is_broadcast_;
  /// By extreme: the first reduction that depends on it, and its blocks if it has any.
  std::map<Value, RowBlocks::Dependent> dependents_;
  std::map<Value, RowBlocks> blocks_;
  CentredSums centred_sums_{result_.graph};
};

}  // namespace frit::segment
