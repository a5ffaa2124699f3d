#pragma once

#include <vector>

#include "graph/passes/rebuild.h"
#include "segment/chains/chain.h"

// Threads divide the tiles of a chain. If those are few, as when one query meets many keys, the
// columns are cut into *parts*, which become one more batch axis. Each part has its own maximum,
// and the parts' results are merged as in segment/reductions/row_blocks.h. So are the columns of a
// chain that only reduces, such as a loss over a vocabulary, if they outgrow the cache.
//
//   s = q[b, 1, d] @ k[b, d, 4096]         s_p = q[b, 8, 1, d] @ k[b, 8, d, 512]
//   o = exp(s - m) @ v                     o_p = exp(s_p - m_p) @ v_p,  o = sum(o_p * exp(m_p - m))

namespace frit::segment {

/// How many parts the columns of `chain` should have. It depends on the shape alone, so the result
/// is the same for any number of threads. It is 1 if the consumers could not be merged.
int64_t count_parts(const Chain& chain, const Example& example);

/// A chain over `count` equal parts and, unless they are known to take all the columns, one over
/// the rest. The outputs of each are the reductions and the second products of `whole`, in order.
std::vector<Chain> divide_columns(const Chain& whole, int64_t count);

/// Adds what the frame of `whole` computes from its reductions and second products to a graph.
/// `parts` has the outputs of those chains, and `inputs` the frame's own. Gives the frame's
/// outputs.
std::vector<Value> merge_parts(const Chain& whole, const std::vector<std::vector<Value>>& parts,
                               const std::vector<Value>& inputs, graph::Rewritten& result);

}  // namespace frit::segment
