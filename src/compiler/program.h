#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "frit/array.h"
#include "frit/report.h"
#include "graph/graph.h"
#include "runtime/plan.h"
#include "schedule/commands.h"

namespace frit::compiler {

/// A graph, and the plans compiled for the inputs that it has met. Any number of threads may use
/// one at once. The FRIT_ variables are read when it is made.
class Program {
 public:
  /// With `commands`, those schedule its one kernel, in place of a scheduler.
  explicit Program(graph::Graph graph, std::optional<schedule::Commands> commands = std::nullopt);
  ~Program();

  /// Compiles a plan first, if none fits the arguments. See `RunOptions` for the last two.
  void run(std::span<const Argument> arguments, OutputAllocator& outputs,
           std::optional<Device> device = std::nullopt, Stream stream = nullptr) const;

  /// The plan for a command buffer. The scalar input at `held`, if any, is given as a tensor of
  /// rank 0, so that its value can change between replays. Unlike `run`, it tells no other rank of
  /// an error.
  std::shared_ptr<const runtime::BoundPlan> bind_for_capture(std::span<const Argument> arguments,
                                                             OutputAllocator& caller,
                                                             std::optional<Device> device,
                                                             std::optional<int> held) const;

  /// What to withdraw from if a call fails early. Null if the graph has no collective.
  runtime::Communicator* others() const;

  /// Describes the plan that `run` would use. See `Executable::explain` for the targets.
  Report explain(std::span<const Argument> arguments, std::string_view target,
                 std::optional<Device> device = std::nullopt) const;

 private:
  class Plans;
  std::unique_ptr<Plans> plans_;
};

}  // namespace frit::compiler
