#pragma once

#include <string_view>

#include "backend/backend.h"
#include "runtime/device.h"
#include "support/options.h"

// Which back end serves a device, or the name of a target.

namespace frit::compiler {

/// These two raise an error if nothing can run on `device`.
runtime::Device& find_device(Device device);
const backend::Backend& backend_to_run_on(Device device, const Options& options);

/// For a `target` of `Executable::explain`, and a call whose tensors are on `device`.
const backend::Backend& backend_to_explain(std::string_view target, Device device,
                                           const Options& options);

}  // namespace frit::compiler
