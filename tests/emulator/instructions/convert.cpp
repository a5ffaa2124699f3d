#include <algorithm>
#include <limits>

#include "instructions/extend.h"
#include "instructions/opcodes.h"
#include "instructions/rounding.h"
#include "instructions/typing.h"
#include "support/half.h"

namespace frit::emulator {
namespace {

constexpr uint32_t kHalfNan = 0x7fff;

template <typename T, Rounding kRounding>
T round_to_integer(T a) {
  switch (kRounding) {
    case Rounding::Nearest: return std::rint(a);
    case Rounding::Zero: return std::trunc(a);
    case Rounding::Down: return std::floor(a);
    case Rounding::Up: return std::ceil(a);
  }
}

/// Truncates, and clamps to the range of the result.
template <typename To, typename From>
To to_integer(From a) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(a))
    return sizeof(From) == 8 || sizeof(To) == 8
               ? static_cast<To>(uint64_t{1} << (8 * sizeof(To) - 1))
               : 0;
  if (a >= From(Limits::max())) return Limits::max();
  return a <= From(Limits::min()) ? Limits::min() : static_cast<To>(a);
}

uint64_t clamp_integer(uint64_t a, bool is_signed, int64_t least, uint64_t most) {
  return is_signed && static_cast<int64_t>(a) < 0 ? std::max(static_cast<int64_t>(a), least)
                                                  : std::min(a, most);
}

/// A double that rounds to a half as the integer would.
template <typename T>
double to_odd_double(T a) {
  const auto rounded = static_cast<double>(a);
  return round_to_odd(rounded,
                      static_cast<double>(__int128_t{a} - static_cast<__int128_t>(rounded)));
}

uint32_t nearest_float16(float a) { return std::isnan(a) ? kHalfNan : float_to_float16(a); }
uint32_t nearest_bfloat16(float a) { return std::isnan(a) ? kHalfNan : float_to_bfloat16(a); }
float rectify(float a) { return a <= 0 ? 0 : a; }
uint32_t pack_halves(uint32_t high, uint16_t low) { return high << 16 | low; }

struct Value {
  Slot slot;
  Type type;
};

/// An integer as 32 bits, or as 64 if it has them or `is_wide` asks.
Value extended(Decoder& decoder, Value value, bool is_wide) {
  const Type type{value.type.kind, static_cast<uint8_t>(is_wide || value.type.is_wide() ? 8 : 4)};
  if (type == value.type) return value;
  const Slot slot = decoder.temporary();
  emit_extension(decoder, slot, is_wide, value.slot, value.type);
  return {slot, type};
}

/// Reads a float operand, a half as the float that equals it.
Value float_source(Decoder& decoder, size_t index, Type type, bool flushes) {
  const Slot slot = decoder.source(index, type);
  if (type.kind == Type::Kind::Float16)
    return {decoder.compute(kLanewise<float16_to_float>, {slot}), kF32};
  if (type.kind == Type::Kind::BFloat16)
    return {decoder.compute(kLanewise<bfloat16_to_float>, {slot}), kF32};
  return {flushes && type == kF32 ? flushed(decoder, slot, type) : slot, type};
}

std::optional<Rounding> take_integer_rounding(Decoder& decoder) {
  const std::optional<int> mode = decoder.take_any({"rni", "rzi", "rmi", "rpi"});
  return mode ? std::optional(Rounding(*mode)) : std::nullopt;
}

Value rounded_to_integer(Decoder& decoder, Value value, Rounding rounding) {
  const Handler handler = for_float(decoder, value.type, [&]<typename T>(T) {
    using enum Rounding;
    return std::array{kLanewise<round_to_integer<T, Nearest>>, kLanewise<round_to_integer<T, Zero>>,
                      kLanewise<round_to_integer<T, Down>>,
                      kLanewise<round_to_integer<T, Up>>}[static_cast<int>(rounding)];
  });
  return {decoder.compute(handler, {value.slot}), value.type};
}

void write_integer(Decoder& decoder, Slot value, Type type) {
  emit_extension(decoder, decoder.destination(0, type),
                 decoder.is_wide_register(decoder.operand(0)), value, type);
}

void convert_integer_to_integer(Decoder& decoder, Type to, Type from) {
  Value value{decoder.source(1, from), from};
  if (decoder.take("sat")) {
    const uint64_t most = ~uint64_t{0} >> (64 - 8 * to.bytes + to.is_signed());
    value.slot =
        decoder.compute(kLanewise<clamp_integer>,
                        {extended(decoder, value, true).slot, decoder.constant(from.is_signed()),
                         decoder.constant(to.is_signed() ? ~most : 0), decoder.constant(most)});
  } else if (to.bytes > from.bytes) {
    if (to.bytes >= 4 && to.is_wide() == decoder.is_wide_register(decoder.operand(0))) {
      emit_extension(decoder, decoder.destination(0, to), to.is_wide(), value.slot, from);
      return;
    }
    value = extended(decoder, value, false);
  }
  write_integer(decoder, value.slot, to);
}

void convert_float_to_integer(Decoder& decoder, Type to, Type from) {
  decoder.take("sat");  // The result is clamped in any case.
  Value value = float_source(decoder, 1, from, decoder.take("ftz"));
  const std::optional<Rounding> rounding = take_integer_rounding(decoder);
  if (!rounding) decoder.refuse({"expected a modifier such as .rzi"});
  if (rounding != Rounding::Zero) value = rounded_to_integer(decoder, value, *rounding);
  const Handler handler = for_float(decoder, value.type, [&]<typename From>(From) {
    const auto choose = []<typename To>(To) { return kLanewise<to_integer<To, From>>; };
    if (to.bytes == 1) return to.is_signed() ? choose(int8_t{}) : choose(uint8_t{});
    return for_integer(decoder, to, choose);
  });
  write_integer(decoder, decoder.compute(handler, {value.slot}), to);
}

/// Converts an integer of 32 or 64 bits, a float or a double.
Handler float_conversion(const Decoder& decoder, Type to, Type from) {
  return for_float(decoder, to, [&]<typename To>(To) {
    const auto choose = []<typename From>(From) { return kLanewise<convert<To, From>>; };
    if (from.is_float()) return for_float(decoder, from, choose);
    return for_word(decoder, from, [&]<typename From>(From) {
      return from.is_signed() ? choose(std::make_signed_t<From>{}) : choose(From{});
    });
  });
}

void emit_narrowing(Decoder& decoder, Slot result, Type to, Value value, Rounding rounding) {
  const bool is_bfloat = to.kind == Type::Kind::BFloat16;
  if (value.type == kF32 && rounding == Rounding::Nearest) {
    decoder.emit(is_bfloat ? kLanewise<nearest_bfloat16> : kLanewise<nearest_float16>,
                 {result, value.slot});
    return;
  }
  Handler widen = float_conversion(decoder, kF64, value.type);
  if (value.type.is_integer() && value.type.is_wide()) {
    widen = value.type.is_signed() ? kLanewise<to_odd_double<int64_t>>
                                   : kLanewise<to_odd_double<uint64_t>>;
  }
  decoder.emit(kLanewise<round_to_half>,
               {result, decoder.compute(widen, {value.slot}), decoder.constant(is_bfloat),
                decoder.constant(static_cast<int>(rounding))});
}

void convert_to_float(Decoder& decoder, Type to, Type from) {
  const bool flushes = (to == kF32 || from == kF32) && decoder.take("ftz");
  const bool saturates = decoder.take("sat");
  const bool is_rectified = to.is_half() && from == kF32 && decoder.take("relu");
  if (is_rectified || to.is_half_pair()) decoder.require_target(80);
  const std::optional<Rounding> to_whole =
      to == from ? take_integer_rounding(decoder) : std::nullopt;
  const bool is_inexact =
      from.is_integer() || to.bytes < from.bytes || (to.is_half() && to != from);
  const std::optional<Rounding> rounding = is_inexact ? take_rounding(decoder) : Rounding::Nearest;
  if (!rounding) decoder.refuse({"expected a rounding mode"});

  const auto source = [&](size_t index) {
    if (from.is_integer()) return extended(decoder, {decoder.source(index, from), from}, false);
    const Value value = float_source(decoder, index, from, flushes);
    if (is_rectified) return Value{decoder.compute(kLanewise<rectify>, {value.slot}), kF32};
    return to_whole ? rounded_to_integer(decoder, value, *to_whole) : value;
  };
  const auto narrow = [&](Slot result, size_t index) {
    Value value = source(index);
    if (saturates) {
      value = {decoder.compute(float_conversion(decoder, kF64, value.type), {value.slot}), kF64};
      emit_saturation(decoder, value.slot, kF64);
    }
    emit_narrowing(decoder, result, to, value, *rounding);
    return result;
  };

  const Slot result = decoder.destination(0, to);
  if (to.is_half_pair()) {
    decoder.emit(kLanewise<pack_halves>,
                 {result, narrow(decoder.temporary(), 1), narrow(decoder.temporary(), 2)});
  } else if (to.is_half()) {
    narrow(result, 1);
  } else {
    const Value value = source(1);
    // The host might give an exact zero a sign, were it to round down.
    const bool is_exact = to.bytes > value.type.bytes;
    emit_rounded(decoder, is_exact ? Rounding::Nearest : *rounding,
                 float_conversion(decoder, to, value.type), {result, value.slot});
    if (flushes && to == kF32) emit_flush(decoder, result, to);
    if (saturates) emit_saturation(decoder, result, to);
  }
}

}  // namespace

void decode_conversion(Decoder& decoder) {
  const Type to = decoder.take_type();
  const Type from = decoder.take_type();
  if (to == kPredicate || from == kPredicate || from.is_half_pair() ||
      (to.is_half_pair() && from != kF32)) {
    refuse_type(decoder);
  }
  if (to.kind == Type::Kind::BFloat16 || from.kind == Type::Kind::BFloat16) {
    decoder.require_target(to == kF32 || from == kF32 ? 80 : 90);
  }
  if (!to.is_integer()) {
    convert_to_float(decoder, to, from);
  } else if (from.is_integer()) {
    convert_integer_to_integer(decoder, to, from);
  } else {
    convert_float_to_integer(decoder, to, from);
  }
}

}  // namespace frit::emulator
