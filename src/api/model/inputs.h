#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frit/array.h"

namespace frit::api {

/// An input that a model's caller passes.
struct ModelInput {
  std::string name;
  /// If the results depend on its layout: its axes, outermost first. It must have no gaps.
  std::optional<std::vector<int>> required_order;
  bool is_updated = false;
};

/// Raises an error unless the arguments lie in memory as the module's tracing assumed.
void check_memory(std::span<const ModelInput> inputs, std::span<const Argument> arguments);

}  // namespace frit::api
