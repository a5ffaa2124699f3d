#include <algorithm>

#include "instructions/opcodes.h"
#include "instructions/rounding.h"
#include "instructions/typing.h"

// Arithmetic on .f16, .bf16 and pairs of them. Kernels mostly compute in float, so this is plain
// rather than quick.

namespace frit::emulator {
namespace {

enum class HalfOperation : uint8_t {
  Add,
  Subtract,
  Multiply,
  FusedMultiplyAdd,
  Negate,
  Absolute,
  Min,
  Max
};

struct HalfOptions {
  HalfOperation operation : 8;
  bool is_bfloat : 1;
  bool flushes : 1;
  bool saturates : 1;
  bool is_rectified : 1;
  bool keeps_nan : 1;
  uint32_t unused : 19;
};

/// A sum that rounds to a half as the exact one would.
double sum(double a, double b) {
  const double rounded = a + b;
  const double b_part = rounded - a;
  return round_to_odd(rounded, (a - (rounded - b_part)) + (b - b_part));
}

double evaluate(HalfOptions options, double a, double b, double c) {
  switch (options.operation) {
    case HalfOperation::Add: return sum(a, b);
    case HalfOperation::Subtract: return sum(a, -b);
    case HalfOperation::Multiply: return a * b;
    case HalfOperation::FusedMultiplyAdd: return sum(a * b, c);
    case HalfOperation::Negate: return -a;
    case HalfOperation::Absolute: return std::abs(a);
    case HalfOperation::Min:
    case HalfOperation::Max: break;
  }
  if (std::isunordered(a, b)) return options.keeps_nan ? a + b : std::fmax(a, b);
  const bool is_less = a < b || (a == b && std::signbit(a));
  return is_less == (options.operation == HalfOperation::Min) ? a : b;
}

uint16_t compute_one(HalfOptions options, uint16_t a, uint16_t b, uint16_t c) {
  const auto flush = [&](uint16_t bits) -> uint16_t {
    return options.flushes && (bits & 0x7c00) == 0 ? bits & 0x8000 : bits;
  };
  const auto widen = [&](uint16_t bits) { return half_to_float(flush(bits), options.is_bfloat); };
  double value = evaluate(options, widen(a), widen(b), widen(c));
  if (options.saturates) value = value > 0 ? std::min(value, 1.0) : 0;
  if (options.is_rectified && value <= 0) value = 0;
  return flush(round_to_half(value, options.is_bfloat, Rounding::Nearest));
}

uint32_t compute_pair(uint32_t a, uint32_t b, uint32_t c, uint32_t packed_options) {
  const auto options = std::bit_cast<HalfOptions>(packed_options);
  return compute_one(options, a, b, c) | uint32_t{compute_one(options, a >> 16, b >> 16, c >> 16)}
                                             << 16;
}

}  // namespace

void decode_half_arithmetic(Decoder& decoder, Type type) {
  static constexpr std::string_view kOpcodes[] = {"add", "sub", "mul", "fma",
                                                  "neg", "abs", "min", "max"};
  const auto* const found = std::ranges::find(kOpcodes, decoder.opcode());
  if (found == std::end(kOpcodes)) decoder.refuse({"unknown instruction for halves"});
  const auto operation = HalfOperation(found - kOpcodes);
  const bool is_bfloat = type.kind == Type::Kind::BFloat16;
  const bool is_fused = operation == HalfOperation::FusedMultiplyAdd;
  const bool is_extremum = operation >= HalfOperation::Min;
  const bool rounds = operation <= HalfOperation::FusedMultiplyAdd;
  if (rounds) decoder.take("rn");
  const HalfOptions options{.operation = operation,
                            .is_bfloat = is_bfloat,
                            .flushes = !is_bfloat && decoder.take("ftz"),
                            .saturates = !is_bfloat && rounds && decoder.take("sat"),
                            .is_rectified = is_fused && decoder.take("relu"),
                            .keeps_nan = is_extremum && decoder.take("NaN")};
  if (is_bfloat || is_extremum || options.is_rectified) decoder.require_target(80);
  if (is_bfloat && rounds && !is_fused) decoder.require_target(90);

  const Slot a = decoder.source(1, type);
  const Slot b = rounds || is_extremum ? decoder.source(2, type) : a;
  const Slot c = is_fused ? decoder.source(3, type) : a;
  decoder.emit(kLanewise<compute_pair>, {decoder.destination(0, type), a, b, c,
                                         decoder.constant(std::bit_cast<uint32_t>(options))});
}

}  // namespace frit::emulator
