#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "api/builder/integers.h"
#include "graph/graph.h"
#include "graph/passes/rebuild.h"
#include "graph/sharding/partition.h"

namespace frit::api {

/// A loop whose body is being defined.
struct OpenLoop {
  /// The body's first node.
  graph::Value counter;
  sym::Expr count;

  friend auto operator<=>(const OpenLoop&, const OpenLoop&) = default;
};

/// What an operator demands of scalars whose values only a call decides.
struct Requirement {
  /// Is given their values, and raises an error unless they will do.
  using Check = std::function<void(std::span<const Number>)>;

  std::vector<graph::Value> scalars;
  Check check;
  /// Those around the operator, outermost first.
  std::vector<OpenLoop> loops;
};

/// All that a `Fusion` has recorded.
struct Definition {
  graph::Graph graph;
  Integers integers;
  /// The layouts that `stride_order` asked for, should those values become outputs.
  std::map<graph::Value, std::vector<int>> axis_orders;
  /// The results of `set`, `segment_set`, `stride_order` and `full`. Whatever their nodes, as
  /// outputs they have memory of their own.
  std::set<graph::Value> copies;
  /// The real and the imaginary part of each complex value that was joined from them.
  std::map<graph::Value, std::pair<graph::Value, graph::Value>> parts;
  /// A constant that stands for the call's seed. That is the last input, so it must wait until all
  /// the others are declared.
  std::optional<graph::Value> seed;
  /// How many operators draw from that seed. Each has its own stream.
  int64_t random_streams = 0;
  /// Outermost first.
  std::vector<OpenLoop> open_loops;
  /// For each node, whether the host knows it before any kernel runs: it is a constant, a size, a
  /// real scalar input, a loop's counter, or arithmetic on those.
  std::vector<bool> is_scalar;
  std::vector<Requirement> requirements;
  /// Whether each node was made for a body that has ended, or for an operator that then failed.
  /// Those beyond the last such node have no entry.
  std::vector<bool> enclosed;
  /// See `Fusion::expect_varying_extents`.
  bool extents_vary = false;
  /// See `Fusion::shard`.
  std::optional<graph::Annotations> annotations;

  /// Marks the nodes from `first` on, but for inputs.
  void enclose(graph::Value first);
  bool is_enclosed(graph::Value value) const {
    return value.id < std::ssize(enclosed) && enclosed[value.id];
  }
};

/// Raises an error, which starts with `name`, if a loop's body is being defined.
void require_no_open_loop(const Definition& definition, std::string_view name);

enum class Views : uint8_t { Copied, Returned };

/// The inputs, and the nodes that the outputs or the effects need. This is what lets an operator
/// fail halfway: the nodes that it had added by then are never checked or run.
///
/// If the seed is needed, it is one more input. Updates come after the other outputs. Of a
/// definition with annotations, it is this rank's part.
graph::Rewritten live_part(const Definition& definition, Views views);

/// For the outputs of that part.
std::vector<Sharding> output_shardings(const Definition& definition);

}  // namespace frit::api
