#pragma once

#include "cpu/codegen/writer.h"

namespace frit::cpu {

/// Writes `graph::Op::Cast`, with no call and no branch.
Value convert(const Value& x, DType dtype);

}  // namespace frit::cpu
