#include "instructions/rounding.h"

#include <algorithm>
#include <cfenv>
#include <limits>

#include "instructions/typing.h"
#include "support/half.h"

namespace frit::emulator {
namespace {

void set_rounding(Warp&, const Instruction& instruction, LaneMask) {
  static constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes[instruction.immediate]);
}

template <typename T>
T flush(T a) {
  return std::abs(a) < std::numeric_limits<T>::min() ? std::copysign(T(0), a) : a;
}

/// A NaN becomes zero.
template <typename T>
T saturate(T a) {
  return a > 0 ? std::min(a, T(1)) : 0;
}

Handler flush_handler(const Decoder& decoder, Type type) {
  return for_float(decoder, type, []<typename T>(T) { return kLanewise<flush<T>>; });
}

}  // namespace

std::optional<Rounding> take_rounding(Decoder& decoder) {
  const std::optional<int> mode = decoder.take_any({"rn", "rz", "rm", "rp"});
  return mode ? std::optional(Rounding(*mode)) : std::nullopt;
}

void emit_rounded(Decoder& decoder, Rounding rounding, Handler handler,
                  std::initializer_list<Slot> slots) {
  const bool is_directed = rounding != Rounding::Nearest;
  if (is_directed) decoder.emit(set_rounding, {}).immediate = static_cast<uint32_t>(rounding);
  decoder.emit(handler, slots);
  if (is_directed)
    decoder.emit(set_rounding, {}).immediate = static_cast<uint32_t>(Rounding::Nearest);
}

Slot flushed(Decoder& decoder, Slot value, Type type) {
  return decoder.compute(flush_handler(decoder, type), {value});
}

void emit_flush(Decoder& decoder, Slot value, Type type) {
  decoder.emit(flush_handler(decoder, type), {value, value});
}

void emit_saturation(Decoder& decoder, Slot value, Type type) {
  decoder.emit(for_float(decoder, type, []<typename T>(T) { return kLanewise<saturate<T>>; }),
               {value, value});
}

uint16_t round_to_half(double value, bool is_bfloat, Rounding rounding) {
  if (std::isnan(value)) return 0x7fff;
  const int fraction_bits = is_bfloat ? 7 : 10;
  const int least_exponent = is_bfloat ? -126 : -14;
  const int64_t infinity = 0x7fff >> fraction_bits << fraction_bits;
  const bool is_negative = std::signbit(value);
  const int64_t sign = is_negative ? 0x8000 : 0;
  if (std::isinf(value)) return sign | infinity;

  const int exponent = std::max(std::ilogb(value), least_exponent);
  const double units = std::ldexp(std::abs(value), fraction_bits - exponent);
  const bool is_away = rounding == (is_negative ? Rounding::Down : Rounding::Up);
  const bool truncates = rounding != Rounding::Nearest && !is_away;
  const double whole = is_away     ? std::ceil(units)
                       : truncates ? std::floor(units)
                                   : std::rint(units);
  // The leading bit of a normal value, or a carry out of the fraction, adds one to the exponent.
  const int64_t bits =
      (int64_t{exponent - least_exponent} << fraction_bits) + static_cast<int64_t>(whole);
  return sign | std::min(bits, truncates ? infinity - 1 : infinity);
}

float half_to_float(uint16_t bits, bool is_bfloat) {
  return is_bfloat ? bfloat16_to_float(bits) : float16_to_float(bits);
}

double round_to_odd(double rounded, double error) {
  if (error == 0 || !std::isfinite(rounded) || std::bit_cast<uint64_t>(rounded) % 2 == 1) {
    return rounded;
  }
  return std::nextafter(rounded, std::copysign(std::numeric_limits<double>::infinity(), error));
}

}  // namespace frit::emulator
