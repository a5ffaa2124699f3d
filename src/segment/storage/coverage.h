#pragma once

#include <cstdint>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// How much of a tensor the kernels compute, whatever their schedules. In rising order.
/// `Any` may be no element, and `Some` is at least one. `EachIndex` is at least one for each index
/// of a gather, as in `table[rows][:, 1:]`.
enum class Coverage : uint8_t { None, Any, Some, EachIndex, All };

/// For each node, how much of it is computed for the outputs, the collectives, and the loops that
/// can fail. A kernel computes only the elements that it needs, so a slice or a gather hides the
/// rest of its operand, unless that is stored first.
std::vector<Coverage> find_coverage(const Example& example);

}  // namespace frit::segment
