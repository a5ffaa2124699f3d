#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "compiler/report/describe.h"
#include "plan/planner.h"
#include "runtime/step.h"
#include "support/os/disk_cache.h"
#include "symbolic/assumptions.h"

namespace frit::compiler {

/// All that scheduling and lowering make of a segment.
struct PlannedKernel {
  plan::OutputStrides output_strides;
  runtime::SymbolicLaunch launch;
  /// Without what differs between the steps that share it.
  Description::Kernel description;
  backend::Source source;
  int input_slots = 0;
  int tensor_slots = 0;
  /// Those that it added to the plan's.
  sym::Guards guards;
};

/// The kernels of one plan, which take nearly all the time of planning. The passes that lead to
/// them are repeated by each process.
struct PlannedKernels {
  std::vector<PlannedKernel> distinct;
  /// For each kernel of the plan, in the order of planning, its position in `distinct`.
  std::vector<size_t> uses;
};

/// The key has all that the plan depends on, but for Frit itself.
std::optional<PlannedKernels> find_planned(const DiskCache& disk, const std::string& key,
                                           const backend::Backend& backend);
void store_planned(const DiskCache& disk, const std::string& key, const PlannedKernels& kernels);

}  // namespace frit::compiler
