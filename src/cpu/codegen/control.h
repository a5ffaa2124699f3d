#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "cpu/codegen/writer.h"

// The loops and branches that one elementwise operation may need. They open new blocks.

namespace frit::cpu {

using Values = std::vector<Value>;

struct Iteration {
  Values state;
  /// A scalar: whether to go round again.
  Value continues;
};

/// Runs `step` on the state, once or more, and returns the last state that it gave.
Values iterate(const Values& initial, const std::function<Iteration(const Values&)>& step);

/// Applies `body` in a loop to each run of `lanes` lanes, so that its code is written once. The
/// result has the first operand's type, which is not bool.
Value for_each_lane(std::span<const Value> operands,
                    const std::function<Value(const Values&)>& body, int lanes = 1);

/// Applies `part` to each run of `lanes` lanes, and joins the results. Opens no block of its own.
Value for_each_part(const Values& operands, int lanes,
                    const std::function<Value(const Values&)>& part);

/// Calls the C library on each lane: "tan" is `tanf` for float32 and `tan` for float64.
Value call_library(std::string_view function, std::span<const Value> operands);

/// `usual`, but for the lanes where `is_rare` holds, which take their value from `rare`. Its code
/// lies out of line, and runs only if there is such a lane.
Value unless_rare(const Value& usual, const Value& is_rare, const std::function<Value()>& rare);

}  // namespace frit::cpu
