#pragma once

#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "graph/graph.h"

// A sum of `x - c`, or of its square, must wait for `c`, which makes two passes over a row if `c`
// is the row's mean. But both follow from sums about any other centre, such as the first element:
//
//   d = x - x[0],  a = sum(d),  b = sum(d * d)      in float64, in the pass that finds the mean
//   e = c - x[0]
//   s = sum(x - c) = a - n * e                      sum((x - c)^2) = b - e * (a + s)

namespace frit::segment {

/// A float32 sum of `x - centre`, or of its square.
struct CentredSum {
  graph::Value x;
  /// With extent 1 along the reduced axes.
  graph::Value centre;
  bool is_squared = false;
};

/// Finds only those whose centre is the mean of `x`, so that an infinite element makes both forms
/// NaN.
std::optional<CentredSum> find_centred_sum(const graph::Graph& graph, graph::Value sum);

/// Adds such sums to a graph. Those of one tensor along the same axes share their pass.
class CentredSums {
 public:
  /// Adds the plain sum of a float64 tensor.
  using AddSum = std::function<graph::Value(graph::Value terms)>;

  explicit CentredSums(graph::Graph& graph) : graph_(graph) {}

  graph::Value add(const CentredSum& sum, const std::vector<int>& axes, const AddSum& add_sum);

 private:
  struct Moments {
    graph::Value origin;
    graph::Value total;
    graph::Value squares;
  };

  Moments add_moments(graph::Value x, const std::vector<int>& axes, const AddSum& add_sum);

  graph::Graph& graph_;
  std::map<std::pair<graph::Value, std::vector<int>>, Moments> known_;
};

// A sum of `exp(x - c)` must wait for `c`, which makes two passes over a row if `c` comes from the
// row's maximum `m`. But the terms factor, as `exp(x - m) * exp(m - c)`, and a sum of the first
// factor can keep up with a running maximum: when that rises, the sum is scaled down.
//
//   m = max(x)                       m = max(x)                    one pass
//   s = sum(exp(x - c))      ->      e = sum_exponentials(x)       the same pass
//                                    s = e * exp(m - c)
//
// In blocks, each has its own `m` and `e`, and `s` is the sum of their `e * exp(m - c)`.

/// Adds that form of `sum` over `terms` to `graph`, if they are such exponentials. It is split into
/// blocks as the maximum was.
std::optional<graph::Value> add_sum_of_exponentials(graph::Graph& graph, const graph::Reduce& sum,
                                                    graph::Value terms);

}  // namespace frit::segment
