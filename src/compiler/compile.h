#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "compiler/call/call.h"
#include "compiler/report/describe.h"
#include "graph/graph.h"
#include "plan/planner.h"
#include "runtime/plan.h"
#include "schedule/commands.h"
#include "segment/storage/storage.h"
#include "support/options.h"
#include "support/os/disk_cache.h"
#include "symbolic/assumptions.h"

namespace frit::compiler {

/// The call to compile for. The plan serves every other call that its guards admit.
struct Example {
  std::span<const Argument> arguments;
  std::vector<int64_t> parameters;
  /// Those of other calls that it should serve too. See `sym::Assumptions`.
  std::vector<std::vector<int64_t>> peers;
  /// For each of the graph's symbols, whether an earlier call gave it another value.
  const std::vector<bool>& has_varied;
  const Variant& variant;
  /// A schedule by hand, if there is one.
  const schedule::Commands* commands = nullptr;
  backend::Purpose purpose = backend::Purpose::Run;
  DiskCache disk = DiskCache::from_environment();
  /// Text that is equal only for equal graphs, if the plan is to be kept on disk.
  std::string_view graph_key;
  /// Is called between passes and kernels, and may throw to end the compilation.
  std::function<void()> poll = [] {};
};

/// A definition or a loop's body, specialised and ready to be cut into kernels.
struct Prepared {
  /// Its images and origins refer to that definition or body.
  segment::Storage storage;
  plan::Frame frame;
  bool is_small = false;
  /// See `plan::ReshapedOutputs`.
  std::map<int, graph::Shape> output_shapes;
};

struct Compiled {
  runtime::Plan plan;
  Description description;
};

/// The first steps of `compile`.
Prepared prepare(const graph::Graph& definition, const Example& example,
                 sym::Assumptions& assumptions, const Options& options);

/// The whole pipeline, from a graph to machine code.
Compiled compile(const graph::Graph& definition, const Example& example, const Options& options);

/// How long this process has spent in `compile`.
double total_compile_seconds();

}  // namespace frit::compiler
