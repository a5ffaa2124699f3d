#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "runtime/kernel.h"

namespace frit::cpu {

/// Links the object file of a module that `generate` wrote into this process.
std::unique_ptr<runtime::Kernel> load_kernel(std::string_view object, size_t nest_count);

}  // namespace frit::cpu
