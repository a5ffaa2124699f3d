#pragma once

#include "frit/array.h"

namespace frit::compiler {

/// Whether some byte belongs to an element of each. It is exact, so `x[::2]` and `x[1::2]` share
/// none, and nor do two blocks of a matrix's columns.
bool share_elements(const ArrayView& a, const ArrayView& b);

}  // namespace frit::compiler
