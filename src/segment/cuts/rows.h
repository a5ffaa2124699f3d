#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// A digit of an index: `index / stride % extent`.
struct Digit {
  int64_t stride = 1;
  int64_t extent = 1;

  friend bool operator==(const Digit&, const Digit&) = default;
};

/// The digits of a tensor's row-major index that say which row of a reduction an element comes
/// from. Unlike axes, they are the same after a reshape. Outermost first, neighbours merged.
///
///   x[8, 6, 10] - sum(x, axis 1)       {60, 8} and {1, 10}
using Rows = std::vector<Digit>;

/// The rows of a reduction or a scan, in its operand and in its result.
Rows rows_read(const Example& example, Value reduction);
Rows rows_made(const Example& example, Value reduction);

/// Whether each block of a blocked reduction takes whole rows of those in its operand.
bool blocks_take_whole_rows(const Example& example, Value reduction, const Rows& rows);

/// What becomes of the rows of an operand in the node that uses it, which is not a reduction or a
/// scan. Nothing, if an element no longer belongs to the one row that its index says.
std::optional<Rows> rows_in_user(const Example& example, Value user, int operand, const Rows& rows);

}  // namespace frit::segment
