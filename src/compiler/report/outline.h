#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frit/report.h"
#include "segment/cuts/piece.h"

namespace frit::compiler {

/// What one kernel computes, as operators of the user's definition.
struct Outline {
  struct Operator {
    OperatorReport report;
    graph::Shape shape;
  };

  /// These are as in `KernelReport` and `StepReport`.
  std::string label;
  std::vector<Operator> operators;
  std::vector<int> results;
  std::vector<int> result_nodes;

  /// For a kernel in the body of `loop`, whose nodes the definition does not have.
  void attribute_to(graph::Value loop);

  /// `origins` are those of the graph that `piece` was cut from.
  static Outline of(const segment::Piece& piece, std::string_view scheduler,
                    const graph::Graph& definition, const std::vector<graph::Value>& origins);
};

}  // namespace frit::compiler
