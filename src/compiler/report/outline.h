#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frit/report.h"
#include "graph/passes/rebuild.h"
#include "segment/cuts/piece.h"

namespace frit::compiler {

/// For each node of a graph, the node of the definition that it does the work of.
using Origins = std::vector<graph::Value>;

/// Those of the graph that a pass made, in terms of its source.
Origins origins_of(const graph::Rewritten& pass);

/// What one kernel computes, in the user's terms.
struct Outline {
  struct Operator {
    OperatorReport report;
    graph::Shape shape;
  };

  /// These are as in `KernelReport` and `StepReport`.
  std::string label;
  std::vector<Operator> operators;
  std::vector<int> results;

  /// `origins` are those of the graph that `piece` was cut from.
  static Outline of(const segment::Piece& piece, std::string_view scheduler,
                    const graph::Graph& definition, const Origins& origins);
};

}  // namespace frit::compiler
