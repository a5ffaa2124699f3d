#include "instructions/memory/spaces.h"
#include "instructions/opcodes.h"
#include "instructions/typing.h"

namespace frit::emulator {
namespace {

using Kind = ptx::Operand::Kind;

uint32_t select(uint32_t a, uint32_t b, bool takes_a) { return takes_a ? a : b; }
uint32_t bits_from(uint32_t word, uint32_t shift) { return word >> (shift & 31); }

uint32_t append_bits(uint32_t low, uint32_t high, uint32_t shift) {
  return (low & ~(~0U << (shift & 31))) | high << (shift & 31);
}

/// The type of the parts in `mov.b64 {a, b}, c` and its kin.
Type part_type(const Decoder& decoder, Type whole, size_t parts) {
  if (whole.kind != Type::Kind::Bits || (parts != 2 && parts != 4) || parts > whole.bytes) {
    refuse_type(decoder);
  }
  return {Type::Kind::Bits, static_cast<uint8_t>(whole.bytes / parts)};
}

void decode_pack(Decoder& decoder, Type type) {
  const std::vector<ptx::Operand>& parts = decoder.operand(1).items;
  const Type part = part_type(decoder, type, parts.size());
  const Slot whole = decoder.destination(0, type);
  for (size_t i = 0; i < parts.size(); ++i) {
    const size_t bit = 8 * part.bytes * i;
    const Slot word = whole + bit / 32;
    decoder.emit(kLanewise<append_bits>,
                 {word, word, decoder.source(parts[i], part), decoder.constant(bit % 32)});
  }
}

void decode_unpack(Decoder& decoder, Type type) {
  const std::vector<ptx::Operand>& parts = decoder.operand(0).items;
  const Type part = part_type(decoder, type, parts.size());
  const Slot whole = decoder.source(1, type);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Slot bit = 8 * part.bytes * i;
    decoder.emit(kLanewise<bits_from>, {decoder.destination(parts[i], part), whole + bit / 32,
                                        decoder.constant(bit % 32)});
  }
}

void decode_move(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (decoder.operand(1).kind == Kind::List) {
    decode_pack(decoder, type);
  } else if (decoder.operand(0).kind == Kind::List) {
    decode_unpack(decoder, type);
  } else {
    decoder.move(decoder.destination(0, type), decoder.source(1, type), type);
  }
}

void decode_select(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Slot result = decoder.destination(0, type);
  const Slot a = decoder.source(1, type);
  const Slot b = decoder.source(2, type);
  const Slot takes_a = decoder.source(3, kPredicate);
  decoder.emit(kLanewise<select>, {result, a, b, takes_a});
  if (type.is_wide()) {
    decoder.emit(kLanewise<select>, {high_half(result), high_half(a), high_half(b), takes_a});
  }
}

void decode_address_conversion(Decoder& decoder) {
  decoder.require("u64");
  const bool is_from_generic = decoder.take("to");
  const Space space = take_space(decoder);
  if (space == Space::Generic) decoder.refuse({"expected a state space"});
  const uint64_t window = window_of(space);
  decoder.emit(kLanewise<add_wide>, {decoder.destination(0, kB64), decoder.source(1, kB64),
                                     decoder.constant(is_from_generic ? -window : window)});
}

}  // namespace

std::span<const Opcode> move_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"mov", decode_move}, {"selp", decode_select}, {"cvta", decode_address_conversion}};
  return kOpcodes;
}

}  // namespace frit::emulator
