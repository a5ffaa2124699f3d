#pragma once

#include <optional>

#include "schedule/steps/steps.h"

// A product works on what is in cache, and would then wait for the next part. These steps fetch
// that meanwhile. What they fetch may be out of range.

namespace frit::schedule {

/// Packs an operand of the product in `stage`, and binds the loops of the copy so that it moves
/// whole vectors, turning square blocks if the operand lies the other way.
void pack_operand(Schedule& schedule, int stage, Side side, Anchor anchor, Panels panels,
                  const Policy& policy);

/// A distance in an operand.
struct Ahead {
  sym::Expr lines;
  sym::Expr terms;
};

/// Has the body of `stage`, or each trip of its `loop`, fetch what lies `ahead` of an element of
/// the operand that has `side`.
void prefetch_operand(Schedule& schedule, int stage, Element element, Side side, const Ahead& ahead,
                      std::optional<sym::Symbol> loop = {});

/// The element of an operand, not yet packed, that a product's first unrolled copy multiplies.
Element first_factor(const Schedule& schedule, int stage, Side side);

/// Has each trip of `loop` fetch what the epilogue will read and write for the sums that it makes:
/// `lines` rows of `width` along `stored`, the side that the epilogue walks innermost.
void prefetch_for_epilogue(Schedule& schedule, int stage, sym::Symbol loop, Side stored,
                           int64_t lines, int64_t width);

}  // namespace frit::schedule
