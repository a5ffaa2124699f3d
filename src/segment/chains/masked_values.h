#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "graph/matmul.h"
#include "segment/chains/chain.h"

namespace frit::segment {

/// The elements at which a bool tensor has some value.
struct Mask {
  Value condition;
  bool hides_if = false;

  /// Looks behind broadcasts and negations.
  static Mask of(const Frame& frame, Value condition, bool hides_if);
};

/// The value of a constant that is 0 or -inf.
std::optional<double> limit_of(const Node& node);

/// What a node is under a mask.
struct Masked {
  /// 0 or -inf.
  double limit = 0;
  /// Whether some rows may have NaN instead, for all their masked elements.
  bool may_be_nan = false;
  /// The operand that it equals. If none, it is its operator applied to values of whole rows.
  std::optional<int> same_as;
};

/// Sums and products of a few numbers up to this are finite.
inline constexpr double kLargestModerate = 1 << 24;

/// Finds the nodes of a frame that a mask makes 0 or -inf.
class MaskedValues {
 public:
  MaskedValues(const Frame& frame, Mask mask);

  const Mask& mask() const { return mask_; }
  const std::optional<Masked>& operator[](Value value) const { return values_[value.id]; }
  /// Whether all that the consumers take under the mask is their identity, or such a NaN.
  bool consumers_take_nothing() const { return consumers_take_nothing_; }
  /// All this holds only where no element of these inputs is beyond `kLargestModerate`.
  const std::set<Value>& must_be_moderate() const { return must_be_moderate_; }

 private:
  std::optional<Masked> evaluate(const Node& node);
  std::optional<Masked> evaluate_where(const Node& node) const;
  std::optional<Masked> absorb(const Node& node, int k, double limit);
  bool takes_nothing(const Node& consumer);
  /// Whether it is finite, given moderate inputs. If so, those must be moderate.
  bool require_finite(Value value);
  double largest(const Node& node) const;
  bool is_same_along_rows(Value value) const;

  const Frame& frame_;
  const Graph& graph_ = frame_.graph;
  Mask mask_;
  /// A sum over the rows could not be given the NaN of a row's skipped elements afterwards.
  bool sums_rows_ = std::ranges::any_of(graph_.nodes(), graph::sums_rows);
  std::vector<std::optional<Masked>> values_;
  /// For each node, a bound on its magnitude, given moderate inputs; infinity if none is known.
  std::vector<double> largest_;
  std::set<Value> must_be_moderate_;
  bool consumers_take_nothing_ = true;
};

}  // namespace frit::segment
