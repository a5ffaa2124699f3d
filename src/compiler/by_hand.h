#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/compile.h"
#include "schedule/commands.h"
#include "segment/cuts/segmenter.h"

// The steps of the pipeline that differ for a schedule by hand.

namespace frit::compiler {

/// Raises an error, with the reason for a cut, if there are several pieces.
void require_one_kernel(const segment::Segmentation& segmentation);

/// `schedule::replay`, for commands that name the tensors of the definition.
int replay_on(const segment::Piece& piece, const Prepared& prepared,
              const schedule::Commands& commands, const Target& target,
              schedule::Schedule& schedule);

/// What some commands make of one call.
struct Preview {
  /// The variables of the loops of each stage that a further command may name.
  std::vector<std::vector<std::string>> loops;
  /// The whole kernel.
  std::string nests;
};

/// Schedules as `compile` would, and raises the same errors, but generates no code.
Preview preview(const graph::Graph& definition, const std::vector<int64_t>& parameters,
                const Variant& variant, const schedule::Commands& commands);

}  // namespace frit::compiler
