#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "schedule/ir/named_loops.h"
#include "schedule/steps/gemm/tiles.h"
#include "schedule/steps/steps.h"

// How a CPU's GEMMs read their operands. What these prefetch may be out of range.

namespace frit::schedule {

/// Packs an operand of the product in `stage`, and binds the loops of the copy so that it moves
/// whole vectors, transposing square blocks if the layouts differ.
void pack_operand(Schedule& schedule, int stage, GemmAxis which, Anchor anchor, Panels panels,
                  const Policy& policy);

/// The most vectors along K of one line that a loop body has.
inline constexpr int64_t kMostUnrolledAlongK = 8;

/// How many registers a vector of an operand's elements should fill.
inline int registers_in_vector(const OperandLayout& layout, const Target& target) {
  return layout.has_table ? std::max(target.registers_in_table, 1) : 1;
}

/// The loops that a loop over K has become, outermost first.
struct FactoredK {
  std::vector<NamedLoops::Loop> serial;
  NamedLoops::Loop vector;
  std::vector<NamedLoops::Loop> unrolled;
  int lanes = 0;
};

/// Splits the innermost loop of a stage, over K, so that each vector of up to `lanes` lies in one
/// piece of each cat and one group of each reshape of an operand. Up to `most_copies` vectors are
/// to be unrolled.
///
///   cat([w & 15, w >> 4], -1) * scales     [K] becomes [K / 32, 16 lanes, 2]
///   w[N, K / 32, 16]
FactoredK factor_k(Schedule& schedule, int stage, int lanes, int64_t most_copies);

/// A distance in an operand.
struct Ahead {
  sym::Expr lines;
  sym::Expr k;
};

/// Has the body of `stage` fetch what lies `ahead` of all that it loads for `element`, which is of
/// the operand that has the axis `which`.
void read_ahead(Schedule& schedule, int stage, const Element& element, GemmAxis which,
                const Ahead& ahead);

/// Has each iteration of `loop` fetch what lies `ahead` of `element`.
void prefetch_operand(Schedule& schedule, int stage, const Element& element, GemmAxis which,
                      const Ahead& ahead, sym::Symbol loop);

/// The element of an operand, not yet packed, that a product's first unrolled copy multiplies.
Element first_factor(const Schedule& schedule, int stage, GemmAxis which);

}  // namespace frit::schedule
