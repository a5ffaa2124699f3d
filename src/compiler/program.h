#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/call/call.h"
#include "compiler/call/overlaps.h"
#include "compiler/call/signature_cache.h"
#include "compiler/plans.h"
#include "frit/array.h"
#include "frit/report.h"
#include "graph/graph.h"
#include "runtime/plan.h"
#include "schedule/commands.h"
#include "support/options.h"

namespace frit::compiler {

/// A graph, and the plans compiled for the inputs that it has met. Any number of threads may use
/// one at once. By default the FRIT_ variables are read when it is made.
class Program {
 public:
  /// With `commands`, those schedule its one kernel, in place of a scheduler. With a
  /// `graph_key`, which no other graph has, its plans are kept on disk.
  explicit Program(graph::Graph graph, std::optional<schedule::Commands> commands = std::nullopt,
                   Options options = Options::from_environment(), std::string graph_key = {});

  /// Compiles a plan first, if none fits the arguments. See `RunOptions` for the last two.
  void run(std::span<const Argument> arguments, OutputAllocator& outputs,
           std::optional<Device> requested = std::nullopt, Stream stream = nullptr) const;

  /// The plan for a command buffer. The scalar input at `held`, if any, is given as a tensor of
  /// rank 0, so that its value can change between replays. Unlike `run`, it tells no other rank of
  /// an error.
  std::shared_ptr<const runtime::BoundPlan> bind_for_capture(std::span<const Argument> arguments,
                                                             OutputAllocator& caller,
                                                             std::optional<Device> requested,
                                                             std::optional<int> held) const;

  /// What to withdraw from if a call fails early. Null if the graph has no collective.
  runtime::Communicator* others() const;

  /// Describes the plan that `run` would use. See `Executable::explain` for the targets.
  Report explain(std::span<const Argument> arguments, std::string_view target,
                 std::optional<Device> requested = std::nullopt) const;

 private:
  struct Match;

  /// The program for calls in which the inputs at `positions` are of the other kind: scalars for
  /// tensors, or tensors for scalars.
  const Program& with_swapped(const std::vector<int>& positions) const;
  std::shared_ptr<const runtime::BoundPlan> bind_anew(const Call& call, Device device,
                                                      OutputAllocator& caller) const;
  Match match(std::span<const Argument> arguments, const backend::Backend& backend,
              backend::Purpose purpose) const;

  const std::shared_ptr<Plans> plans_;
  const graph::Graph& graph_ = plans_->graph;
  const Options& options_ = plans_->options;
  const std::vector<Groups> partitions_;
  const Overlaps overlaps_;
  mutable SignatureCache signatures_;

  /// Guards the next.
  mutable std::mutex mutex_;
  mutable std::map<std::vector<int>, std::unique_ptr<Program>> swapped_;
};

}  // namespace frit::compiler
