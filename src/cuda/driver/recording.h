#pragma once

#include <functional>
#include <memory>

#include "cuda/driver/driver_api.h"
#include "runtime/device.h"

namespace frit::cuda {

/// Captures a CUDA graph in `context`: see `runtime::Device::record`.
std::unique_ptr<runtime::Recording> record_graph(Handle context,
                                                 const std::function<void(Stream)>& work);

}  // namespace frit::cuda
