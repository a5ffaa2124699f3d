#include "values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace frit::fuzz {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// True, but even, so that code which tests only the lowest bit fails.
constexpr std::array<uint64_t, 3> kUnusualTrues = {0x02, 0x80, 0xfe};

/// Ties for rounding, the limits of casts, and arguments that are hard to reduce.
constexpr auto kEdgeMagnitudes = std::to_array<double>(
    {0,     0,     kInfinity, kNaN,    0.5,    1,      1.5,    2,      2.5,  128, 255.5, 256,
     32768, 65504, 65520,     0x1p-24, 0x1p23, 0x1p31, 0x1p32, 0x1p63, 88.5, 104, 710,   1e22});

uint64_t all_bits(DType dtype) { return ~uint64_t{0} >> (64 - 8 * size_of(dtype)); }
uint64_t top_bit(DType dtype) { return all_bits(dtype) / 2 + 1; }

}  // namespace

ValueMix::ValueMix(DType dtype, Random& random)
    : dtype_(dtype),
      edge_percent_(random.pick({0, 3, 3, 30})),
      arbitrary_percent_(random.pick({0, 0, 3, 50})),
      magnitude_(random.pick({3, 10, 70, 1000})) {}

Literal ValueMix::draw(Random& random) const {
  if (random.percent(edge_percent_)) return edge_case(random);
  return random.percent(arbitrary_percent_) ? arbitrary(random) : ordinary(random);
}

Literal ValueMix::ordinary(Random& random) const {
  if (dtype_ == DType::Bool) return Literal::of(random.percent(50), dtype_);
  if (is_integer(dtype_)) return Literal::of(random.between(-magnitude_, magnitude_), dtype_);
  return Literal::of((random.fraction() - 0.5) * static_cast<double>(magnitude_), dtype_);
}

Literal ValueMix::edge_case(Random& random) const {
  if (dtype_ == DType::Bool) return {dtype_, random.pick(kUnusualTrues)};
  const uint64_t top = top_bit(dtype_);
  if (is_integer(dtype_)) {
    const uint64_t width = 8 * static_cast<uint64_t>(size_of(dtype_));
    return {dtype_, random.pick<uint64_t>(
                        {0, 1, 2, width - 1, width, top - 1, top, top + 1, all_bits(dtype_)})};
  }
  const uint64_t infinity = Literal::of(kInfinity, dtype_).bits;
  const uint64_t least_normal = infinity & -infinity;
  const uint64_t magnitude =
      random.percent(25) ? random.pick<uint64_t>({1, least_normal - 1, least_normal, infinity - 1})
                         : Literal::of(random.pick(kEdgeMagnitudes), dtype_).bits;
  return {dtype_, magnitude | (random.percent(50) ? top : 0)};
}

Literal ValueMix::arbitrary(Random& random) const {
  if (dtype_ == DType::Bool) return ordinary(random);
  Literal value{dtype_, random.bits() & all_bits(dtype_)};
  if (is_floating(dtype_) && std::isnan(std::get<double>(value.number()))) {
    value.bits |= Literal::of(kNaN, dtype_).bits;
  }
  return value;
}

Literal draw_scalar(DType dtype, Random& random) {
  const Number number = random.percent(30) ? Number(random.between(-1, 3))
                                           : ValueMix(dtype, random).draw(random).number();
  return Literal::of(number, dtype);
}

bool is_drawn_bool(uint64_t byte) {
  return byte <= 1 || std::ranges::count(kUnusualTrues, byte) != 0;
}

}  // namespace frit::fuzz
