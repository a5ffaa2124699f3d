#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/call/call.h"
#include "compiler/call/samples.h"
#include "compiler/compile.h"
#include "graph/graph.h"
#include "schedule/commands.h"
#include "support/options.h"
#include "support/os/disk_cache.h"

namespace frit::compiler {

/// The plans of one graph. A call gets the oldest whose guards admit it, so its results repeat.
///
/// The first plan is for the first call. If that shows the graph to be large, *general* plans
/// follow in the background, until they admit a grid of sample shapes. A call that none admits yet
/// carries on with that same work. So which plan serves a call never depends on timing.
class Plans : public std::enable_shared_from_this<Plans> {
 public:
  /// A plan, and the call's parameters with those that its guards derive.
  struct Match {
    std::shared_ptr<const Compiled> compiled;
    std::vector<int64_t> parameters;
  };

  Plans(graph::Graph graph, std::optional<schedule::Commands> commands, Options options,
        std::string graph_key)
      : graph(std::move(graph)),
        commands(std::move(commands)),
        options(std::move(options)),
        graph_key_(std::move(graph_key)) {}

  /// Compiles a plan, if none admits the call. Any number of threads may call this at once.
  Match match(std::span<const Argument> arguments, const std::vector<int64_t>& parameters,
              const Variant& variant, backend::Purpose purpose);

  const graph::Graph graph;
  const std::optional<schedule::Commands> commands;
  const Options options;

 private:
  using Poll = std::function<void()>;

  /// What is left to compile ahead.
  struct Ahead {
    Sample first;
    Variant variant;
    DiskCache disk;
    /// The valid ones that no general plan admits, once they have been listed.
    std::optional<std::deque<Sample>> samples;
    int plan_count = 0;
  };

  /// Locks `compiling_`. The background cannot take it again ahead of a caller that waits.
  std::unique_lock<std::mutex> take_turn();
  std::optional<Match> find(const std::vector<int64_t>& parameters, const Variant& variant) const;
  void add(const Variant& variant, std::shared_ptr<const Compiled> compiled);
  bool pays_to_compile_ahead(const Compiled& first, const Variant& variant) const;
  void start_ahead();
  std::deque<Sample> valid_samples(const Sample& first) const;
  /// Adds the next general plan, or ends `ahead_`. It needs `compiling_`, which `poll` may release.
  void compile_next_ahead(const Poll& poll);

  const std::string graph_key_;

  /// Guards the list alone, so that finding a plan never waits for a compilation.
  mutable std::mutex listing_;
  std::deque<std::pair<Variant, std::shared_ptr<const Compiled>>> plans_;

  /// Guards the rest, and is held while compiling, so that threads do not compile one plan twice.
  std::mutex compiling_;
  std::mutex next_in_line_;
  std::optional<std::vector<int64_t>> first_seen_;
  std::vector<bool> has_varied_ = std::vector<bool>(graph.symbol_count());
  bool has_run_ = false;
  std::optional<Ahead> ahead_;
};

}  // namespace frit::compiler
