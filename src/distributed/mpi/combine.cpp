#include "distributed/mpi/combine.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

#include "support/fail.h"
#include "support/half.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace frit::distributed {
namespace {

using ops::Combine;

/// Partial results for so many elements stay in the first-level cache.
constexpr size_t kTileLanes = 1024;

// A format says how elements are stored, and converts them to and from the type that combines them.

template <typename T>
struct PlainFormat {
  using Stored = T;
  using Wide = T;
};

template <auto kWiden, auto kNarrow>
struct ConvertedFormat {
  using Stored = decltype(kNarrow({}));
  using Wide = decltype(kWiden({}));

  static void widen(const Stored* from, Wide* to, size_t count) {
#pragma omp simd
    for (size_t k = 0; k < count; ++k) to[k] = kWiden(from[k]);
  }
  static void narrow(const Wide* from, Stored* to, size_t count) {
#pragma omp simd
    for (size_t k = 0; k < count; ++k) to[k] = kNarrow(from[k]);
  }
};

using Float16Format = ConvertedFormat<float16_to_float, float_to_float16>;
using BFloat16Format = ConvertedFormat<bfloat16_to_float, float_to_bfloat16>;

#ifdef __x86_64__
/// x86's baseline cannot convert float16, though nearly every such CPU can.
struct F16cFormat : Float16Format {
  [[gnu::target("f16c")]] static void widen(const uint16_t* from, float* to, size_t count) {
    for (; count >= 8; from += 8, to += 8, count -= 8) {
      _mm256_storeu_ps(to,
                       _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
    }
    Float16Format::widen(from, to, count);
  }
  [[gnu::target("f16c")]] static void narrow(const float* from, uint16_t* to, size_t count) {
    for (; count >= 8; from += 8, to += 8, count -= 8) {
      const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(from), _MM_FROUND_TO_NEAREST_INT);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to), halves);
    }
    Float16Format::narrow(from, to, count);
  }
};
#endif

template <Combine kReduction, typename T>
T combined(T a, T b) {
  // Unsigned arithmetic wraps, unless it is so narrow that it is promoted to int.
  using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  using Wide = std::conditional_t<std::is_integral_v<T>, Wrapping, T>;
  if constexpr (kReduction == Combine::Sum) {
    return static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
  } else if constexpr (kReduction == Combine::Prod) {
    return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b));
  } else {
    const T chosen = (kReduction == Combine::Max ? b > a : b < a) ? b : a;
    return std::isnan(b) ? b : chosen;
  }
}

struct Operands {
  std::span<const std::byte* const> terms;
  std::byte* target;
  size_t count;
};

template <typename Format, Combine kReduction>
void combine_tiles(const Operands& operands) {
  using Stored = Format::Stored;
  using Wide = Format::Wide;
  constexpr bool kIsPlain = std::is_same_v<Stored, Wide>;
  std::array<Wide, kTileLanes> partial;
  std::array<Wide, kTileLanes> widened;
  for (size_t first = 0; first < operands.count; first += kTileLanes) {
    const size_t lanes = std::min(kTileLanes, operands.count - first);
    const auto read = [&](const std::byte* term, [[maybe_unused]] Wide* room) -> const Wide* {
      const Stored* stored = reinterpret_cast<const Stored*>(term) + first;
      if constexpr (kIsPlain) {
        return stored;
      } else {
        Format::widen(stored, room, lanes);
        return room;
      }
    };
    Stored* target = reinterpret_cast<Stored*>(operands.target) + first;
    const Wide* total = read(operands.terms[0], partial.data());
    for (size_t term = 1; term < operands.terms.size(); ++term) {
      const Wide* next = read(operands.terms[term], widened.data());
      Wide* result = partial.data();
      if constexpr (kIsPlain) result = term + 1 == operands.terms.size() ? target : result;
#pragma omp simd
      for (size_t k = 0; k < lanes; ++k) result[k] = combined<kReduction>(total[k], next[k]);
      total = result;
    }
    if constexpr (!kIsPlain) Format::narrow(total, target, lanes);
  }
}

template <typename Format>
void combine_as(const Operands& operands, Combine reduction) {
  switch (reduction) {
    case Combine::Sum: combine_tiles<Format, Combine::Sum>(operands); break;
    case Combine::Prod: combine_tiles<Format, Combine::Prod>(operands); break;
    case Combine::Max: combine_tiles<Format, Combine::Max>(operands); break;
    case Combine::Min: combine_tiles<Format, Combine::Min>(operands); break;
  }
}

template <typename Float16>
void combine_any(const Operands& operands, DType dtype, Combine reduction) {
  switch (dtype) {
    case DType::Bool: combine_as<PlainFormat<uint8_t>>(operands, on_bytes(reduction)); break;
    case DType::UInt8: combine_as<PlainFormat<uint8_t>>(operands, reduction); break;
    case DType::Int8: combine_as<PlainFormat<int8_t>>(operands, reduction); break;
    case DType::Int16: combine_as<PlainFormat<int16_t>>(operands, reduction); break;
    case DType::Int32: combine_as<PlainFormat<int32_t>>(operands, reduction); break;
    case DType::Int64: combine_as<PlainFormat<int64_t>>(operands, reduction); break;
    case DType::Float16: combine_as<Float16>(operands, reduction); break;
    case DType::BFloat16: combine_as<BFloat16Format>(operands, reduction); break;
    case DType::Float32: combine_as<PlainFormat<float>>(operands, reduction); break;
    case DType::Float64: combine_as<PlainFormat<double>>(operands, reduction); break;
  }
}

#ifdef __x86_64__
[[gnu::target("avx2,f16c"), gnu::flatten]] void combine_with_avx2(const Operands& operands,
                                                                  DType dtype, Combine reduction) {
  combine_any<F16cFormat>(operands, dtype, reduction);
}
#endif

}  // namespace

Combine on_bytes(Combine of_bools) {
  return of_bools == Combine::Sum || of_bools == Combine::Max ? Combine::Max : Combine::Min;
}

void combine(std::span<const std::byte* const> terms, std::byte* target, int64_t count, DType dtype,
             Combine reduction) {
  const Operands operands{terms, target, static_cast<size_t>(count)};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    combine_with_avx2(operands, dtype, reduction);
    return;
  }
#endif
  combine_any<Float16Format>(operands, dtype, reduction);
}

}  // namespace frit::distributed
