#pragma once

#include <cstdint>

namespace frit::ops {

/// How a collective combines the ranks' elements. Integers wrap, and a NaN wins a maximum or a
/// minimum. Of bools, the sum and the maximum are "or", and the others "and".
enum class Combine : uint8_t { Sum, Prod, Max, Min };

}  // namespace frit::ops
