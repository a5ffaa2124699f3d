#pragma once

#include "decode/decoder.h"
#include "instructions/lanewise.h"

namespace frit::emulator {

/// Writes an integer to a register that may be wider than its type, as ld and cvt do.
inline void emit_extension(Decoder& decoder, Slot to, bool is_wide, Slot from, Type type) {
  const bool is_signed = type.is_signed();
  if (type.bytes == 1) {
    decoder.emit(
        is_signed ? kLanewise<convert<int32_t, int8_t>> : kLanewise<convert<uint32_t, uint8_t>>,
        {to, from});
  } else if (type.bytes == 2) {
    decoder.emit(
        is_signed ? kLanewise<convert<int32_t, int16_t>> : kLanewise<convert<uint32_t, uint16_t>>,
        {to, from});
  } else if (to != from) {
    decoder.move(to, from, type);
  }
  if (is_wide && !type.is_wide()) {
    decoder.emit(kLanewise<sign_word>, {high_half(to), is_signed ? to : decoder.constant(0)});
  }
}

}  // namespace frit::emulator
