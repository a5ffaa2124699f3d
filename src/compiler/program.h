#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "frit/array.h"
#include "frit/report.h"
#include "graph/graph.h"
#include "schedule/commands.h"

namespace frit::compiler {

/// A graph, and the plans compiled for the inputs that it has met. Any number of threads may use
/// one at once. The FRIT_ variables are read when it is made.
class Program {
 public:
  /// With `commands`, those schedule its one kernel, in place of a scheduler.
  explicit Program(graph::Graph graph, std::optional<schedule::Commands> commands = std::nullopt);
  ~Program();

  /// Compiles a plan first, if none fits the arguments.
  void run(std::span<const Argument> arguments, OutputAllocator& outputs) const;

  /// Describes the plan that `run` would use. `target` is empty, "cpu" or "cpu:NAME".
  Report explain(std::span<const Argument> arguments, std::string_view target) const;

 private:
  class Plans;
  std::unique_ptr<Plans> plans_;
};

}  // namespace frit::compiler
