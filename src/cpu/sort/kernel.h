#pragma once

#include <memory>

#include "backend/backend.h"
#include "runtime/kernel.h"

namespace frit::cpu {

std::unique_ptr<runtime::Kernel> make_sort_kernel(const backend::Sorter& sorter);

}  // namespace frit::cpu
