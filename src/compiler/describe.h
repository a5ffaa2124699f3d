#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "compiler/outline.h"
#include "frit/report.h"
#include "runtime/plan.h"
#include "schedule/schedule.h"

namespace frit::compiler {

/// What a report says of a plan, before its sizes are known.
struct Description {
  struct Loop {
    LoopReport report;
    sym::Expr extent;
  };

  struct Kernel {
    std::string scheduler;
    std::vector<Loop> loops;
    std::vector<AccessReport> accesses;
    /// The positions among its outputs of those for which it only moves data.
    std::vector<int> copies;
    std::shared_ptr<const backend::Code> code;
    Outline outline;
  };

  struct Cut {
    int tensor = 0;
    std::string reason;
  };

  std::string target;
  /// One for each step.
  std::vector<Kernel> kernels;
  std::vector<Cut> cuts;
  double compile_seconds = 0;

  void add_kernel(std::string_view scheduler, const schedule::Schedule& schedule,
                  std::vector<AccessReport> accesses, std::shared_ptr<const backend::Code> code,
                  Outline outline);

  /// `parameters` are those that the plan was bound to.
  Report report(const runtime::BoundPlan& bound, std::span<const int64_t> parameters) const;
};

/// For FRIT_DUMP.
std::string describe_arguments(std::span<const Argument> arguments);
std::string describe_launches(const runtime::BoundPlan& bound);

}  // namespace frit::compiler
