#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// A scatter, an update-slice or a loop, and the position of an operand that it writes into.
using Write = std::pair<Value, int>;

struct Overwrites {
  /// The nodes that are needed, each after its operands.
  std::vector<Value> order;
  /// The writes that need no copy of their operand, each with the nodes that must be done first,
  /// because they read its old elements.
  std::map<Write, std::vector<Value>> in_place;
  /// Those among them that are still needed afterwards, and so must be stored.
  std::set<Value> saved;
  /// By collective, the update-slice that alone takes its result, and follows it at once.
  std::map<Value, Value> landings;
};

/// Decides which writes may destroy their operand: one that is in memory of the call's own or, if
/// `may_write_inputs`, an input that is updated anyway. No read of its old elements may come later,
/// though a smaller tensor that was computed from them may be saved.
///
///   row = x[3];  y = update_slice(x, u);  z = row + y[3]      in place, with row saved
///   y = update_slice(x, u);  z = x + y                        x is copied
Overwrites find_overwrites(const Example& example, bool may_write_inputs);

/// When an output that updates an input is written.
enum class UpdateTime : uint8_t {
  /// Together with all the reads of its target, each of which is of the element being written.
  WithReaders,
  /// After all other kernels. It reads no updated input but that element of its own target.
  Last,
  /// It needs memory of its own first, since it might overwrite elements that are still to be read.
  Buffered,
};

/// For each of `outputs`, which `graph` is yet to be given. Only those of updates mean anything.
std::vector<UpdateTime> time_updates(const Graph& graph, const std::vector<graph::Output>& outputs,
                                     bool inputs_overlap);

}  // namespace frit::segment
