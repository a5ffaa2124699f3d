#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "api/integers.h"
#include "graph/graph.h"
#include "graph/rebuild.h"

namespace frit::api {

/// All that a `Fusion` has recorded.
struct Definition {
  graph::Graph graph;
  Integers integers;
  /// The layouts that `stride_order` asked for, should those values become outputs.
  std::map<graph::Value, std::vector<int>> axis_orders;
  /// The results of `set` and `segment_set`, which as outputs have memory of their own.
  std::set<graph::Value> copies;
  /// A constant that stands for the call's seed. That is the last input, so it must wait until all
  /// the others are declared.
  std::optional<graph::Value> seed;
  /// How many operators draw from that seed. Each has its own stream.
  int64_t random_streams = 0;
};

enum class Views : uint8_t { Copied, Returned };

/// The inputs, and the nodes that the outputs need. This is what lets an operator fail
/// halfway: the nodes that it had added by then are never checked or run.
///
/// If the seed is needed, it is one more input. Updates come after the other outputs.
graph::Rewritten live_part(const Definition& definition, Views views);

}  // namespace frit::api
