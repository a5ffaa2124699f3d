#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace frit::graph {

using SizeMap = std::function<sym::Expr(const sym::Expr&)>;

/// `operation` with each of its symbolic integers replaced, those in a loop's body too.
Operation map_sizes(Operation operation, const SizeMap& replace);

/// For each node, how often it is an output or the operand of a node that has a use. An effect
/// counts as one use, unless `is_dead` has a flag set for its node.
std::vector<int> count_uses(const Graph& graph, const std::vector<bool>& is_dead = {});
/// For each node, whether it has such a use.
std::vector<bool> needed_nodes(const Graph& graph, const std::vector<bool>& is_dead = {});

/// `value` and all that it is computed from, stopping short of the nodes that are known.
std::set<Value> missing_nodes(const Graph& graph, Value value,
                              const std::function<bool(Value)>& is_known);

/// Adds nodes to one graph, each only once: equal operations on equal operands give one value.
class UniqueNodes {
 public:
  Value add(Graph& graph, const Operation& operation, const std::vector<Value>& operands);

 private:
  std::map<std::pair<std::vector<Value>, Operation>, Value> known_;
};

/// A graph that a pass made from another.
struct Rewritten {
  /// Adds to `graph` what stands for a node, given what stands for its operands.
  using Rule = std::function<Value(Value node, const std::vector<Value>& operands)>;

  Graph graph;
  /// What each node of the source became; an id of -1 if no output needs it.
  std::vector<Value> images;
  /// For each node of `graph`, the node of the source that it was added for.
  std::vector<Value> origins;

  /// The result of a pass that changes nothing.
  static Rewritten unchanged(Graph source);

  std::vector<Value> images_of(std::vector<Value> values) const;

  /// Makes `origin` the origin of the nodes that have none yet.
  void credit(Value origin) { origins.resize(graph.size(), origin); }
  /// Composes two passes. `earlier` made this one's source, and its own source takes that place.
  void follow(const Rewritten& earlier);

  /// Applies `rule` to the inputs and the needed nodes of `source`, in order.
  void rewrite_nodes(const Graph& source, const Rule& rule);
  /// Adds the images of the outputs of `source`.
  void add_outputs(const Graph& source);
  /// Both of those.
  void rewrite(const Graph& source, const Rule& rule);
};

inline std::string to_string(const Rewritten& rewritten) { return to_string(rewritten.graph); }

/// A copy of `graph` in which `si` is `parameters[i]`, node for node. Making it checks every shape,
/// so a mistake at run time gets the message that it would have got in the definition.
Graph with_constant_shapes(const Graph& graph, std::span<const int64_t> parameters);

}  // namespace frit::graph
