#pragma once

#include "decode/decoder.h"

// The modifiers of float instructions. Each becomes a step of its own, so that no handler needs a
// variant for it.

namespace frit::emulator {

enum class Rounding : uint8_t { Nearest, Zero, Down, Up };

/// Takes .rn, .rz, .rm or .rp.
std::optional<Rounding> take_rounding(Decoder& decoder);

/// Emits an instruction that runs with the host's arithmetic in a rounding mode.
void emit_rounded(Decoder& decoder, Rounding rounding, Handler handler,
                  std::initializer_list<Slot> slots);

/// A copy of a float or a double in which subnormals are zeros of the same sign.
Slot flushed(Decoder& decoder, Slot value, Type type);

/// Applies .ftz and .sat, in place.
void emit_flush(Decoder& decoder, Slot value, Type type);
void emit_saturation(Decoder& decoder, Slot value, Type type);

/// The bits of the float16 or bfloat16 that `value` rounds to.
uint16_t round_to_half(double value, bool is_bfloat, Rounding rounding);
float half_to_float(uint16_t bits, bool is_bfloat);

/// Given a rounded result and the sign of its error, the neighbour of the exact value whose last
/// bit is set. Rounding that to fewer bits is as good as rounding once.
double round_to_odd(double rounded, double error);

}  // namespace frit::emulator
