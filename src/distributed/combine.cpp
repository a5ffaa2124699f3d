#include "distributed/combine.h"

#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "support/fail.h"
#include "support/half.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace frit::distributed {
namespace {

using runtime::Reduction;

/// Every loop has this many trips, which is what lets the compiler vectorise it.
constexpr size_t kTileLanes = 64;

template <typename T>
using Tile = std::array<T, kTileLanes>;

template <typename To, typename From>
Tile<To> converted(const Tile<From>& tile, const auto& convert) {
  Tile<To> result;
  for (size_t k = 0; k < kTileLanes; ++k) result[k] = convert(tile[k]);
  return result;
}

// A format says how elements are stored, and converts them to and from the type that combines them.

template <typename T>
struct PlainFormat {
  using Stored = T;
  static const Tile<T>& widen(const Tile<T>& tile) { return tile; }
  static const Tile<T>& narrow(const Tile<T>& tile) { return tile; }
};

struct BoolFormat : PlainFormat<uint8_t> {
  static Tile<uint8_t> widen(const Tile<uint8_t>& tile) {
    return converted<uint8_t>(tile, [](uint8_t x) { return x != 0; });
  }
};

template <auto kWiden, auto kNarrow>
struct HalfFormat {
  using Stored = uint16_t;
  static Tile<float> widen(const Tile<uint16_t>& tile) {
    return converted<float>(tile, [](uint16_t x) { return kWiden(x); });
  }
  static Tile<uint16_t> narrow(const Tile<float>& tile) {
    return converted<uint16_t>(tile, [](float x) { return kNarrow(x); });
  }
};

#ifdef __x86_64__
/// x86's baseline cannot convert float16, though nearly every such CPU can.
struct F16cFormat {
  using Stored = uint16_t;
  [[gnu::target("f16c")]] static Tile<float> widen(const Tile<uint16_t>& tile) {
    Tile<float> result;
    for (size_t k = 0; k < kTileLanes; k += 8) {
      const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&tile[k]));
      _mm256_storeu_ps(&result[k], _mm256_cvtph_ps(halves));
    }
    return result;
  }
  [[gnu::target("f16c")]] static Tile<uint16_t> narrow(const Tile<float>& tile) {
    Tile<uint16_t> result;
    for (size_t k = 0; k < kTileLanes; k += 8) {
      const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(&tile[k]), _MM_FROUND_TO_NEAREST_INT);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(&result[k]), halves);
    }
    return result;
  }
};
#endif

template <Reduction kReduction, typename T>
T combined(T a, T b) {
  // Unsigned arithmetic wraps, unless it is so narrow that it is promoted to int.
  using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  using Wide = std::conditional_t<std::is_integral_v<T>, Wrapping, T>;
  if constexpr (kReduction == Reduction::Sum) {
    return static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
  } else if constexpr (kReduction == Reduction::Product) {
    return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b));
  } else {
    const T chosen = (kReduction == Reduction::Max ? b > a : b < a) ? b : a;
    return std::isnan(b) ? b : chosen;
  }
}

struct Operands {
  std::span<const std::byte* const> terms;
  std::byte* target;
  int64_t count;
};

template <typename Format, Reduction kReduction>
void combine_tiles(const Operands& operands) {
  using Stored = Tile<typename Format::Stored>;
  const auto combine_tile = [&](size_t offset, auto bytes) {
    Stored stored{};
    std::memcpy(&stored, operands.terms[0] + offset, bytes);
    auto total = Format::widen(stored);
    for (const std::byte* term : operands.terms.subspan(1)) {
      std::memcpy(&stored, term + offset, bytes);
      const auto& next = Format::widen(stored);
      for (size_t k = 0; k < kTileLanes; ++k) total[k] = combined<kReduction>(total[k], next[k]);
    }
    std::memcpy(operands.target + offset, Format::narrow(total).data(), bytes);
  };
  const size_t end = operands.count * sizeof(typename Format::Stored);
  size_t offset = 0;
  for (; offset + sizeof(Stored) <= end; offset += sizeof(Stored)) {
    combine_tile(offset, std::integral_constant<size_t, sizeof(Stored)>());
  }
  if (offset < end) combine_tile(offset, end - offset);
}

template <typename Format>
void combine_as(const Operands& operands, Reduction reduction) {
  switch (reduction) {
    case Reduction::Sum: return combine_tiles<Format, Reduction::Sum>(operands);
    case Reduction::Product: return combine_tiles<Format, Reduction::Product>(operands);
    case Reduction::Max: return combine_tiles<Format, Reduction::Max>(operands);
    case Reduction::Min: return combine_tiles<Format, Reduction::Min>(operands);
  }
}

void combine_float16(const Operands& operands, Reduction reduction) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return combine_as<F16cFormat>(operands, reduction);
#endif
  combine_as<HalfFormat<float16_to_float, float_to_float16>>(operands, reduction);
}

}  // namespace

Reduction on_bytes(Reduction of_bools) {
  return of_bools == Reduction::Sum || of_bools == Reduction::Max ? Reduction::Max : Reduction::Min;
}

void combine(std::span<const std::byte* const> terms, std::byte* target, int64_t count, DType dtype,
             Reduction reduction) {
  const Operands operands{terms, target, count};
  switch (dtype) {
    case DType::Bool: return combine_as<BoolFormat>(operands, on_bytes(reduction));
    case DType::UInt8: return combine_as<PlainFormat<uint8_t>>(operands, reduction);
    case DType::Int8: return combine_as<PlainFormat<int8_t>>(operands, reduction);
    case DType::Int16: return combine_as<PlainFormat<int16_t>>(operands, reduction);
    case DType::Int32: return combine_as<PlainFormat<int32_t>>(operands, reduction);
    case DType::Int64: return combine_as<PlainFormat<int64_t>>(operands, reduction);
    case DType::Float16: return combine_float16(operands, reduction);
    case DType::BFloat16:
      return combine_as<HalfFormat<bfloat16_to_float, float_to_bfloat16>>(operands, reduction);
    case DType::Float32: return combine_as<PlainFormat<float>>(operands, reduction);
    case DType::Float64: return combine_as<PlainFormat<double>>(operands, reduction);
  }
}

}  // namespace frit::distributed
