#pragma once

#include "cpu/codegen/writer.h"

namespace frit::cpu {

/// What `kernel::MultiplyAdd` gives.
Value write_multiply_add(const Value& a, const Value& b, const Value& sum);

}  // namespace frit::cpu
