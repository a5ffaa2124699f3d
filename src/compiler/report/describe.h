#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "backend/backend.h"
#include "compiler/report/outline.h"
#include "frit/report.h"
#include "runtime/plan.h"
#include "schedule/ir/schedule.h"
#include "segment/storage/storage.h"

namespace frit::compiler {

/// What a report says of a plan, before its sizes are known.
struct Description {
  struct Loop {
    LoopReport report;
    sym::Expr extent;
  };

  /// An output for which a kernel only moves data.
  struct Copy {
    /// Among the kernel's outputs.
    int position = 0;
    sym::Expr bytes;
    std::string_view reason;
  };

  struct Kernel {
    std::string scheduler;
    std::vector<Loop> loops;
    std::vector<AccessReport> accesses;
    std::vector<Copy> copies;
    std::shared_ptr<const backend::Code> code;
    Outline outline;
  };

  struct Collective {
    graph::Collective operation;
    DType dtype = DType::Float32;
    /// Of its operand.
    graph::Shape shape;
    /// Of that and its result.
    sym::Expr bytes;
    /// Whether the host would have to wait for the device to read a start from a tensor.
    bool waits_for_starts = false;

    static Collective of(const graph::Graph& graph, graph::Value value, const Target& target);
  };

  struct Body {
    std::shared_ptr<const Description> description;
  };

  struct Cut {
    int tensor = 0;
    std::string reason;
  };

  std::string target;
  /// One for each of the plan's.
  std::vector<std::variant<Kernel, Collective, Body>> steps;
  std::vector<Cut> cuts;
  double compile_seconds = 0;

  /// `parameters` are those that the plan was bound to.
  Report report(const runtime::BoundPlan& bound, std::span<const int64_t> parameters) const;
};

std::vector<Description::Loop> loops_of(const schedule::Schedule& schedule);
/// To fill a tensor is no copy, and nor is to write an update where it belongs.
std::vector<Description::Copy> copies_in(const segment::Piece& piece,
                                         const segment::Storage& storage);

/// For FRIT_DUMP.
std::string describe_arguments(std::span<const Argument> arguments);
std::string describe_launches(const runtime::BoundPlan& bound);

}  // namespace frit::compiler
