#pragma once

#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "segment/example.h"

// A sum of `x - c`, or of its square, must wait for `c`, which makes two passes over a row if `c`
// is the row's mean. But both follow from sums about any other centre, such as the first element:
//
//   d = x - x[0],  a = sum(d),  b = sum(d * d)      in float64, in the pass that finds the mean
//   e = c - x[0]
//   s = sum(x - c) = a - n * e                      sum((x - c)^2) = b - e * (a + s)

namespace frit::segment {

/// How many elements a reduction along `axes` combines.
Expr row_length(const Shape& shape, const std::vector<int>& axes);

/// A float32 sum of `x - centre`, or of its square.
struct CentredSum {
  Value x;
  /// With extent 1 along the reduced axes.
  Value centre;
  bool is_squared = false;
};

/// Finds only those whose centre is the mean of `x`, so that an infinite element makes both forms
/// NaN.
std::optional<CentredSum> find_centred_sum(const Graph& graph, Value sum);

/// Adds such sums to a graph. Those of one tensor along the same axes share their pass.
class CentredSums {
 public:
  /// Adds the plain sum of a float64 tensor.
  using AddSum = std::function<Value(Value operand)>;

  explicit CentredSums(Graph& graph) : graph_(graph) {}

  Value add(const CentredSum& sum, const std::vector<int>& axes, const AddSum& add_sum);

 private:
  struct Moments {
    Value origin;
    Value total;
    Value squares;
  };

  Moments add_moments(Value x, const std::vector<int>& axes, const AddSum& add_sum);

  Graph& graph_;
  std::map<std::pair<Value, std::vector<int>>, Moments> known_;
};

// A sum of `exp(x - c)` must wait for `c`, which makes two passes over a row if `c` comes from the
// row's maximum `m`. But each factors as `exp(x - m) * exp(m - c)`, and a sum of the first
// factor can keep up with a running maximum: when that rises, the sum is scaled down.
//
//   m = max(x)                       m = max(x)                    one pass
//   s = sum(exp(x - c))      ->      e = sum_exponentials(x)       the same pass
//                                    s = e * exp(m - c)
//
// In blocks, each has its own `m` and `e`, and `s` is the sum of their `e * exp(m - c)`.

/// Adds that form of `sum` over `operand` to `graph`, if that is such an exponential. It is split
/// into blocks as the maximum was.
std::optional<Value> add_sum_of_exponentials(Graph& graph, const Reduce& sum, Value operand);

}  // namespace frit::segment
