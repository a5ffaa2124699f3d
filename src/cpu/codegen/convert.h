#pragma once

#include "cpu/codegen/writer.h"

namespace frit::cpu {

/// Writes `graph::Op::Cast`, with no call and no branch.
Value convert(const Value& x, DType dtype);

/// The same from or to bfloat16, where the other side has its lanes in paired order.
Value convert_paired(const Value& x, DType dtype);

}  // namespace frit::cpu
