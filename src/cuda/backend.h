#pragma once

#include <optional>
#include <string_view>

#include "backend/backend.h"
#include "frit/report.h"
#include "runtime/device.h"

// What the rest of Frit uses of this folder. Nothing is loaded before it is needed.

namespace frit::cuda {

/// For the best-known GPU of an architecture such as "sm_90", with no need of a driver.
const backend::Backend& find_backend(std::string_view architecture);

/// For the GPU with that index, or by default the current one. Where there is no driver or no GPU
/// at all, it is for sm_90. GPUs that are alike share one.
const backend::Backend& find_local_backend(std::optional<int> index);

/// Raises an error if there is no driver or no such GPU, or if it is too old.
runtime::Device& find_device(int index);

/// See `frit::synchronize`.
void synchronize();

/// See `frit::release_memory`.
size_t release_memory();

/// Fills in the fields about the driver, the GPUs and NVRTC.
void describe_system(SystemInfo& system);

}  // namespace frit::cuda
