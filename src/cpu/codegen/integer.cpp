#include "cpu/codegen/integer.h"

#include <array>
#include <tuple>

#include "cpu/codegen/control.h"
#include "cpu/codegen/convert.h"
#include "cpu/codegen/operators.h"
#include "support/philox.h"

namespace frit::cpu::integer {
namespace {

int bit_width(const Value& x) { return 8 * size_of(x.type.dtype); }

}  // namespace

Value divide(const Value& a, const Value& b) {
  const DType dtype = a.type.dtype;
  // No vector unit divides integers, but a float with digits to spare never rounds a quotient up
  // to the next whole number. A constant divisor does better still, as a multiplication.
  if (a.type.lanes > 1 && dtype != DType::Int64 && !b.is_constant()) {
    const DType real = dtype == DType::Int32 ? DType::Float64 : DType::Float32;
    return convert(convert(a, real) / convert(b, real), dtype);
  }
  if (!is_signed_integer(dtype)) return a / b;
  // The machine's own lowest / -1 traps.
  const Value negates = b == -1;
  return select(negates, -a, a / select(negates, 1, b));
}

Value remainder(const Value& a, const Value& b) { return a - divide(a, b) * b; }

Value power(const Value& base, const Value& exponent) {
  // A negative exponent matters only to the bases 1 and -1, and to them only by its parity.
  const Value is_negative = exponent < 0;
  const Value one = Operand(1).like(base);
  const Value count = select(is_negative, exponent & 1, exponent);
  const Value product = iterate({one, base, count}, [](const Values& state) {
    const auto& [so_far, square, bits] = std::tie(state[0], state[1], state[2]);
    const Value other_bits = bits >> 1;
    return Iteration{
        {select((bits & 1) != 0, so_far * square, so_far), square * square, other_bits},
        any(other_bits != 0)};
  })[0];
  return select(is_negative & (abs(base) != 1), 0, product);
}

Value shift_left(const Value& a, const Value& count) {
  // A count out of range gives poison, which the select never takes.
  return select(is_below_unsigned(count, bit_width(a)), a << count, 0);
}

Value shift_right(const Value& a, const Value& count) {
  if (!is_signed_integer(a.type.dtype)) return select(count < bit_width(a), a >> count, 0);
  return a >> intrinsic("umin", {count, Operand(bit_width(a) - 1).like(count)});
}

Value gcd(const Value& a, const Value& b) {
  // Euclid's algorithm, unsigned so that the lowest integer has a magnitude.
  return for_each_lane(std::array{abs(a), abs(b)}, [](const Values& magnitudes) {
    return iterate(magnitudes, [](const Values& pair) {
      const Value is_done = pair[1] == 0;
      const Value rest = binary("urem", pair[0], select(is_done, 1, pair[1]));
      return Iteration{{select(is_done, pair[0], pair[1]), rest}, rest != 0};
    })[0];
  });
}

Value philox(const Value& counter, const Value& stream, const Value& seed) {
  // Each word is the low half of a 64-bit lane, where a widening multiplication looks for it. The
  // high half holds anything, and is masked only where it would matter.
  const auto low = [](const Value& x) { return x & 0xFFFF'FFFF; };
  const auto high = [](const Value& x) { return shift_right_unsigned(x, 32); };
  std::array words = {counter, high(counter), stream, high(stream)};
  std::array key = {seed, high(seed)};
  for (int round = 0; round < philox::kRounds; ++round) {
    const Value first = low(words[0]) * philox::kMultipliers[0];
    const Value second = low(words[2]) * philox::kMultipliers[1];
    words = {high(second) ^ words[1] ^ key[0], second, high(first) ^ words[3] ^ key[1], first};
    key = {key[0] + philox::kKeySteps[0], key[1] + philox::kKeySteps[1]};
  }
  return words[1] << 32 | low(words[0]);
}

}  // namespace frit::cpu::integer
