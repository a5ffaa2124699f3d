#pragma once

#include <set>
#include <vector>

#include "segment/chains/chain.h"

namespace frit::segment {

struct FoundChains {
  std::vector<Chain> chains;
  /// Their first products and what is pointwise over those, which nothing else needs.
  std::set<Value> scores;
};

/// A product starts a chain if its result is large beside its operands, and every use of it ends in
/// a consumer, so that it need not be stored anyway. No chain needs its own results as inputs, not
/// even by way of another chain.
FoundChains find_chains(const Example& example);

}  // namespace frit::segment
