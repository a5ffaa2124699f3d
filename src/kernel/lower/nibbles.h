#pragma once

#include <optional>
#include <vector>

#include "kernel/lower/indices.h"
#include "schedule/ir/trace.h"

// A *nibble* is four bits that a mask or a shift takes from an integer. Whatever depends only on a
// nibble, and on values that all lanes share, has 16 possible values. So it is computed once for
// those, and one instruction then picks each lane's:
//
//   low  = (float(w & 15) - 8) * scale        table = (float(0, 1, ... 15) - 8) * scale
//   high = (float(w >> 4) - 8) * scale        low = permute(table, w), high = permute(table, w >>
//   4)
//
// The operators are the program's own, so no bit of the result changes.

namespace frit::kernel {

/// Bits `shift` to `shift + 3` of the use `source` are all that matters of it.
struct Nibble {
  int source = 0;
  int shift = 0;

  friend auto operator<=>(const Nibble&, const Nibble&) = default;
};

/// A use that is computed for the 16 values of a nibble, in place of its own lanes.
struct Tabulated {
  Nibble nibble;
  /// Whether its own lanes are needed too, and so are picked from that table.
  bool is_picked = false;
};

/// One entry for each use of `trace`.
std::vector<std::optional<Tabulated>> tabulate(const schedule::Trace& trace,
                                               const graph::Graph& graph, const Lanes& lanes,
                                               const Target& target);

}  // namespace frit::kernel
