#pragma once

#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// For each node, whether a later kernel that needs it should read it from memory, rather than
/// compute it again from what is in memory anyway, or is cheaper to keep there. So a chain of cheap
/// operators is recomputed, and of a tensor and its cast the narrower is stored. What is stored for
/// a node that `is_needed_later` costs the nodes after it only a read.
std::vector<bool> cheaper_to_store(const Example& example, const std::vector<bool>& is_in_memory,
                                   const std::vector<bool>& is_needed_later);

}  // namespace frit::segment
