#pragma once

#include <map>
#include <vector>

#include "graph/graph.h"
#include "runtime/plan.h"

namespace frit::plan {

/// Collects the integers that the host works out for a plan, as `segment::Places::is_on_host`
/// finds that it can.
class HostIntegers {
 public:
  explicit HostIntegers(const graph::Graph& graph) : graph_(graph) {}

  /// Adds `value`, after all that it needs, unless it is there already.
  int position_of(graph::Value value);

  const std::vector<runtime::HostInteger>& list() const { return list_; }

 private:
  runtime::HostInteger integer_for(const graph::Node& node) const;

  const graph::Graph& graph_;
  std::vector<runtime::HostInteger> list_;
  std::map<graph::Value, int> positions_;
};

}  // namespace frit::plan
