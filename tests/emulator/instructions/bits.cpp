#include <algorithm>

#include "instructions/opcodes.h"
#include "instructions/typing.h"

namespace frit::emulator {
namespace {

template <typename T>
constexpr uint32_t kBits = 8 * sizeof(T);

template <typename T>
T bit_and(T a, T b) {
  return a & b;
}

template <typename T>
T bit_or(T a, T b) {
  return a | b;
}

template <typename T>
T bit_xor(T a, T b) {
  return a ^ b;
}

template <typename T>
T shift_left(T a, uint32_t count) {
  return count < kBits<T> ? a << count : 0;
}

template <typename T>
T shift_right(T a, uint32_t count) {
  if constexpr (std::is_signed_v<T>) return a >> std::min(count, kBits<T> - 1);
  return count < kBits<T> ? a >> count : 0;
}

template <typename T>
T low_ones(uint32_t count) {
  return ~shift_left(~T{0}, count);
}

template <typename T>
uint32_t population(T a) {
  return std::popcount(a);
}

template <typename T>
uint32_t leading_zeros(T a) {
  return std::countl_zero(a);
}

/// The position of the highest bit that differs from the sign, or all ones.
uint32_t highest_bit(uint64_t a, bool is_signed) {
  return std::bit_width(is_signed && static_cast<int64_t>(a) < 0 ? ~a : a) - 1;
}

uint32_t distance_to_top(uint32_t position, uint32_t top) {
  return position == ~0U ? position : top - position;
}

template <typename T>
T reverse(T a) {
  T reversed = 0;
  for (uint32_t bit = 0; bit < kBits<T>; ++bit) reversed = reversed << 1 | (a >> bit & 1);
  return reversed;
}

template <typename T>
T extract_field(T a, uint8_t start, uint8_t length) {
  using Unsigned = std::make_unsigned_t<T>;
  const auto mask = low_ones<Unsigned>(length);
  const Unsigned field = Unsigned(shift_right(a, start)) & mask;
  const bool is_negative = std::is_signed_v<T> && field > mask / 2;
  return T(is_negative ? field | ~mask : field);
}

template <typename T>
T insert_field(T field, T into, uint8_t start, uint8_t length) {
  const T mask = shift_left(low_ones<T>(length), start);
  return (into & ~mask) | (shift_left(field, start) & mask);
}

uint32_t funnel_left(uint32_t low, uint32_t high, uint32_t count) {
  return shift_left(high, count) | shift_right(low, 32 - count);
}

uint32_t funnel_right(uint32_t low, uint32_t high, uint32_t count) {
  return shift_left(high, 32 - count) | shift_right(low, count);
}

uint32_t clamp_count(uint32_t count) { return std::min(count, 32U); }
uint32_t wrap_count(uint32_t count) { return count & 31; }

/// One of the eight bytes of `a` and `b`, or with bit 3 of the selector its sign.
uint32_t select_byte(uint32_t a, uint32_t b, uint32_t selector) {
  const uint32_t byte = ((selector & 4) != 0 ? b : a) >> (8 * (selector & 3)) & 0xff;
  return (selector & 8) != 0 ? (byte >> 7) * 0xff : byte;
}

uint32_t permute_bytes(uint32_t a, uint32_t b, uint32_t selectors) {
  return select_byte(a, b, selectors) | select_byte(a, b, selectors >> 4) << 8 |
         select_byte(a, b, selectors >> 8) << 16 | select_byte(a, b, selectors >> 12) << 24;
}

uint32_t look_up_bits(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    if ((table >> row & 1) != 0)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

/// A type of 32 or 64 bits.
Type take_word_type(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (type.bytes < 4) refuse_type(decoder);
  return type;
}

void decode_logic(Decoder& decoder) {
  const std::string_view opcode = decoder.opcode();
  const Type type = decoder.take_type();
  const auto choose = [&](Handler both, Handler either, Handler differ) {
    return opcode == "and" ? both : opcode == "or" ? either : differ;
  };
  const Handler handler =
      type == kPredicate
          ? choose(kLanewise<logical_and>, kLanewise<logical_or>, kLanewise<logical_xor>)
          : for_word(decoder, type, [&]<typename T>(T) {
              return choose(kLanewise<bit_and<T>>, kLanewise<bit_or<T>>, kLanewise<bit_xor<T>>);
            });
  const Slot other = opcode == "not" ? decoder.constant(~uint64_t{0}) : decoder.source(2, type);
  decoder.emit(handler, {decoder.destination(0, type), decoder.source(1, type), other});
}

void decode_shift(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler =
      decoder.opcode() == "shl"
          ? for_word(decoder, type, []<typename T>(T) { return kLanewise<shift_left<T>>; })
          : for_integer(decoder, type, []<typename T>(T) { return kLanewise<shift_right<T>>; });
  decoder.emit(handler,
               {decoder.destination(0, type), decoder.source(1, type), decoder.source(2, kB32)});
}

void decode_funnel_shift(Decoder& decoder) {
  decoder.require("b32");
  const bool is_left = decoder.take_one({"l", "r"}) == 0;
  const bool wraps = decoder.take_one({"wrap", "clamp"}) == 0;
  const Slot count = decoder.compute(wraps ? kLanewise<wrap_count> : kLanewise<clamp_count>,
                                     {decoder.source(3, kB32)});
  decoder.emit(
      is_left ? kLanewise<funnel_left> : kLanewise<funnel_right>,
      {decoder.destination(0, kB32), decoder.source(1, kB32), decoder.source(2, kB32), count});
}

void decode_count(Decoder& decoder) {
  const Type type = take_word_type(decoder);
  const Handler handler = for_word(decoder, type, [&]<typename T>(T) {
    return decoder.opcode() == "popc" ? kLanewise<population<T>> : kLanewise<leading_zeros<T>>;
  });
  decoder.emit(handler, {decoder.destination(0, kB32), decoder.source(1, type)});
}

void decode_find(Decoder& decoder) {
  const Type type = take_word_type(decoder);
  Slot value = decoder.source(1, type);
  if (!type.is_wide()) {
    value = decoder.compute(type.is_signed() ? kLanewise<convert<int64_t, int32_t>>
                                             : kLanewise<convert<uint64_t, uint32_t>>,
                            {value});
  }
  const Slot result = decoder.destination(0, kB32);
  decoder.emit(kLanewise<highest_bit>, {result, value, decoder.constant(type.is_signed())});
  if (decoder.take("shiftamt")) {
    decoder.emit(kLanewise<distance_to_top>,
                 {result, result, decoder.constant(8 * type.bytes - 1)});
  }
}

void decode_reverse(Decoder& decoder) {
  const Type type = take_word_type(decoder);
  emit_uniform(decoder,
               for_word(decoder, type, []<typename T>(T) { return kLanewise<reverse<T>>; }), type,
               1);
}

void decode_extract(Decoder& decoder) {
  const Type type = take_word_type(decoder);
  const Handler handler = for_word(decoder, type, [&]<typename T>(T) {
    return type.is_signed() ? kLanewise<extract_field<std::make_signed_t<T>>>
                            : kLanewise<extract_field<T>>;
  });
  decoder.emit(handler, {decoder.destination(0, type), decoder.source(1, type),
                         decoder.source(2, kB32), decoder.source(3, kB32)});
}

void decode_insert(Decoder& decoder) {
  const Type type = take_word_type(decoder);
  decoder.emit(for_word(decoder, type, []<typename T>(T) { return kLanewise<insert_field<T>>; }),
               {decoder.destination(0, type), decoder.source(1, type), decoder.source(2, type),
                decoder.source(3, kB32), decoder.source(4, kB32)});
}

void decode_permute(Decoder& decoder) {
  decoder.require("b32");
  emit_uniform(decoder, kLanewise<permute_bytes>, kB32, 3);
}

void decode_table(Decoder& decoder) {
  decoder.require("b32");
  decoder.emit(kLanewise<look_up_bits>,
               {decoder.destination(0, kB32), decoder.source(1, kB32), decoder.source(2, kB32),
                decoder.source(3, kB32), decoder.constant(decoder.integer(4))});
}

}  // namespace

std::span<const Opcode> bit_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"and", decode_logic},        {"or", decode_logic},     {"xor", decode_logic},
      {"not", decode_logic},        {"shl", decode_shift},    {"shr", decode_shift},
      {"shf", decode_funnel_shift}, {"popc", decode_count},   {"clz", decode_count},
      {"bfind", decode_find},       {"brev", decode_reverse}, {"bfe", decode_extract},
      {"bfi", decode_insert},       {"prmt", decode_permute}, {"lop3", decode_table},
  };
  return kOpcodes;
}

}  // namespace frit::emulator
