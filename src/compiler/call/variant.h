#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "frit/array.h"
#include "runtime/device.h"
#include "support/options.h"

namespace frit::compiler {

/// What a plan is for, beyond its guards.
struct Variant {
  const backend::Backend* backend = nullptr;
  /// On a GPU, that of each input's address: see `schedule::Segment`.
  std::optional<std::vector<int>> alignments;
  /// Whether an input that the graph updates may share memory with another.
  bool inputs_overlap = false;

  static Variant of(const backend::Backend& backend, std::span<const Argument> arguments,
                    bool inputs_overlap = false);

  const Target& target() const { return backend->target(); }

  friend bool operator==(const Variant&, const Variant&) = default;
};

/// These two raise an error if nothing can run on `device`.
runtime::Device& find_device(Device device);
const backend::Backend& backend_to_run_on(Device device, const Options& options);

/// For a `target` of `Executable::explain`, and a call whose tensors are on `device`.
const backend::Backend& backend_to_explain(std::string_view target, Device device,
                                           const Options& options);

}  // namespace frit::compiler
