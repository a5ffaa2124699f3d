#pragma once

#include <map>
#include <set>
#include <vector>

#include "graph/passes/rebuild.h"
#include "segment/example.h"

namespace frit::segment {

/// A graph in which a boundary stands wherever memory is needed:
///   - A scatter, an update-slice and a loop write into the memory of their bases.
///   - An update-slice does nothing itself. Its update *lands* there: see `landings`.
///   - A dynamic slice has a `Place`, as has a start that the host cannot work out. Kernels see it
///     as an input.
///   - So have the operands of collectives and loops.
///   - An input is updated by a value that is in its memory already, by a stored value from other
///     memory than an input's, or by one that reads it only at the element being written.
struct Storage : graph::Rewritten {
  /// The earlier nodes that must be done before a node, beside its operands.
  std::multimap<Value, Value> waits;
  /// The boundaries and collectives that are written straight into an update-slice, and into which.
  std::map<Value, Value> landings;
  /// The outputs that have no buffer, and yet must wait for every other reader of their targets.
  std::set<int> last_updates;
};

struct StorageRules {
  /// Whether an input that is updated shares memory with another.
  bool inputs_overlap = false;
  /// Whether a scatter or an update-slice may write into such an input.
  bool writes_inputs = true;
  /// If not, slices are copied on their way to and from collectives and matmuls.
  bool fuses_slices = true;
};

/// Adds those boundaries, and makes each write in place if it can. Before and after, where `y`
/// updates the input `x`:
///
///   r = x[3] * 2                     r = boundary(x[3] * 2)     it is needed after the write
///   y = update_slice(x, u * u, i)    v = boundary(u * u)        waits for r, and lands in y
///   z = r + y[3]                     y = update_slice(x, v, i)  in place, with no kernel
///                                    z = r + y[3]
///
/// If `z` read all of the old `x`, the base of `y` would be `boundary(x)`, which is a copy.
/// `input_strides` has an entry for each input.
Storage plan_storage(const Example& example, const std::vector<Shape>& input_strides,
                     StorageRules rules);

}  // namespace frit::segment
