#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "segment/reductions/dependent.h"

// A sum of `x - c`, or of its square, follows from sums about any other centre, such as the first
// element:
//
//   d = x - x[0],  a = sum(d),  b = sum(d * d)      in float64, in the pass that finds the mean
//   e = c - x[0]
//   s = sum(x - c) = a - n * e                      sum((x - c)^2) = b - e * (a + s)

namespace frit::segment {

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

}  // namespace frit::segment
