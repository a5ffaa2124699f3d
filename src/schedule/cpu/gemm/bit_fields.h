#pragma once

#include <optional>
#include <vector>

#include "schedule/ir/trace.h"

namespace frit::schedule {

/// A value that is up to 8 bits of an integer in memory, and is then only offset and
/// scaled by other values.
///
///   (float(w >> 4) - zero) * scale      bits 4 to 7 of w, then `- zero`, then `* scale`
struct BitField {
  /// `Add`, `Sub` or `Mul`, with the use that is its second operand.
  struct Step {
    graph::Op op = graph::Op::Add;
    int use = 0;

    friend bool operator==(const Step&, const Step&) = default;
  };

  /// The use that loads the integer.
  int load = 0;
  int shift = 0;
  int width = 0;
  bool is_signed = false;
  /// None of them wraps, and none rounds more than float32 does.
  std::vector<Step> steps;
};

/// Nothing if `use` is of another form.
std::optional<BitField> as_bit_field(const Trace& trace, const graph::Graph& graph, int use);

/// The position of the field's lowest bit in the 32-bit word that starts where `first` is loaded.
/// Nothing if it is outside that word, or if the two differ in anything else.
std::optional<int> place_in_word(const BitField& field, const BitField& first, const Trace& trace,
                                 const graph::Graph& graph);

/// Where in its word a field is when it is converted, which leaves it 2 to that power too large.
/// Most are only masked. A signed field moves up to the sign bit, and an unsigned one off it.
inline int place_to_convert(const BitField& field, int place) {
  const int top = 32 - field.width;
  if (field.is_signed) return top;
  return place == top ? 0 : place;
}

}  // namespace frit::schedule
