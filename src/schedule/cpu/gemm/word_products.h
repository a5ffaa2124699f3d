#pragma once

#include <optional>

#include "schedule/cpu/gemm/operands.h"

// Where an operand's elements are bit fields, each lane of a dot product takes a whole 32-bit word.
// A field then costs a mask, a conversion and a multiply-add. The rest is done once for each word,
// or once for all the words that meet the same elements of the other operand, `x`:
//
//   sum over j of x[j] * (field[j] - zero) * scale
//     = (sum over j of (x[j] / 2^(4*j)) * float(word & 15 << 4*j) - zero * sum(x)) * scale

namespace frit::schedule {

/// Makes the innermost loop of a product's stage, over K, into loops over words and over the fields
/// of a word, if its operand for `many` has that form.
std::optional<FactoredK> factor_k_by_words(Schedule& schedule, int stage, GemmAxis many, int lanes);

/// Once those loops are bound: packs the other operand at `anchor`, in the order that they read it.
void pack_for_words(Schedule& schedule, int stage, GemmAxis many, Anchor anchor);

}  // namespace frit::schedule
