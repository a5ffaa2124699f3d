#pragma once

#include <cstdint>
#include <vector>

#include "case.h"
#include "generate/extents.h"
#include "random.h"
#include "symbolic/rewrite.h"

namespace frit::fuzz {

using graph::Op;
using graph::Shape;
using graph::Value;
using sym::Expr;

/// Grows a graph together with the arguments of all its calls. Every symbol so has a known value in
/// each call, and a generator can ask whether what it has in mind is valid in all of them.
class Builder {
 public:
  Builder(uint64_t seed, Device device);

  Random& random() { return random_; }
  const graph::Graph& graph() const { return case_.graph; }
  bool is_for_gpu() const { return !case_.device.is_cpu(); }

  /// Whether extents may be symbols, and differ between calls.
  bool is_symbolic() const { return is_symbolic_; }
  int call_count() const { return static_cast<int>(case_.calls.size()); }

  Value add(graph::Operation operation, std::vector<Value> operands = {});
  Value add_tensor_input(DType dtype, const std::vector<PerCall>& sizes, bool is_divisor = false);
  /// Its elements are from `low` up to, but not including, `end`.
  Value add_index_input(DType dtype, const std::vector<PerCall>& sizes, int64_t low,
                        const Expr& end);
  /// An input in the memory of `base`, with `extent` along `axis`: see `TensorRecipe::Overlap`.
  Value add_overlapping_input(Value base, int axis, const Expr& extent, int64_t step);
  Value add_scalar_input(DType dtype);
  /// With a number for each call.
  Value add_scalar_input(DType dtype, const std::vector<Number>& numbers);
  void add_output(graph::Output output);
  void add_update(Value input, Value value);

  bool is_updated(Value input) const;
  bool has_overlapping_inputs() const { return has_overlapping_inputs_; }

  /// Lets `sum`, which nothing uses yet, be off by `ulps`.
  void loosen(Value sum, int ulps);

  /// Lets the case fail on `quotient`. Sometimes it becomes an output, so that every element is
  /// needed; otherwise later operators may drop any of it.
  void allow_division_by_zero(Value quotient);
  /// Likewise, on a gather, a scatter or a dynamic slice.
  void allow_bad_index(Value indexed);
  void allow_failed_check() { case_.may_fail_a_check = true; }

  /// An integer with these values: a constant if it can be, and otherwise a scalar input.
  Expr parameter(const PerCall& values);

  // By value, since adding a node moves the others.
  DType dtype(Value value) const { return graph()[value].dtype; }
  int rank(Value value) const { return graph()[value].rank(); }
  Shape shape(Value value) const { return graph()[value].shape; }
  Expr extent(Value value, int axis) const { return graph()[value].shape[axis]; }
  Accuracy accuracy(Value value) const { return case_.accuracies[value.id]; }

  PerCall values(const Expr& expr);
  int64_t least(const Expr& expr);
  int64_t greatest(const Expr& expr);
  std::vector<PerCall> sizes(const Shape& shape);
  PerCall element_counts(Value value);

  /// What generators have made so far, oldest first, for later ones to build on.
  const std::vector<Value>& pool() const { return pool_; }
  void offer(Value value) { pool_.push_back(value); }

  Case finish() && { return std::move(case_); }

 private:
  Value record(Value value);
  int position(Value input) const;
  TensorRecipe& recipe(Value input, int call);

  Random random_;
  bool is_symbolic_;
  bool has_overlapping_inputs_ = false;
  Case case_;
  /// One for each call.
  std::vector<sym::Substitution> bindings_;
  std::vector<Value> pool_;
};

}  // namespace frit::fuzz
