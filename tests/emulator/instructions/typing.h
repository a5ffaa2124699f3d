#pragma once

#include "decode/decoder.h"
#include "instructions/lanewise.h"

// Picks a handler by the type of an instruction. `choose` is called with a value of the C++ type.

namespace frit::emulator {

[[noreturn]] inline void refuse_type(const Decoder& decoder) {
  decoder.refuse({"this type is not supported here"});
}

/// For operations whose low bits depend neither on the sign nor on higher bits.
template <typename Choose>
Handler for_word(const Decoder& decoder, Type type, Choose choose) {
  if (!type.is_integer() || type.bytes < 2) refuse_type(decoder);
  return type.is_wide() ? choose(uint64_t{}) : choose(uint32_t{});
}

template <typename Choose>
Handler for_integer(const Decoder& decoder, Type type, Choose choose) {
  if (!type.is_integer() || type.bytes < 2) refuse_type(decoder);
  if (type.bytes == 2) return type.is_signed() ? choose(int16_t{}) : choose(uint16_t{});
  if (type.bytes == 4) return type.is_signed() ? choose(int32_t{}) : choose(uint32_t{});
  return type.is_signed() ? choose(int64_t{}) : choose(uint64_t{});
}

template <typename Choose>
Handler for_float(const Decoder& decoder, Type type, Choose choose) {
  if (!type.is_float()) refuse_type(decoder);
  return type.is_wide() ? choose(double{}) : choose(float{});
}

/// Emits an instruction whose destination and `arity` sources all have one type.
inline void emit_uniform(Decoder& decoder, Handler handler, Type type, size_t arity) {
  std::array<Slot, 4> slots{decoder.destination(0, type)};
  for (size_t i = 1; i <= arity; ++i) slots[i] = decoder.source(i, type);
  decoder.emit(handler, {slots[0], slots[1], slots[2], slots[3]});
}

}  // namespace frit::emulator
