#include "nccl/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <type_traits>

#include "failure.h"
#include "support/half.h"

namespace frit::emulator {
namespace {

template <typename T>
T reduced(T a, T b, nccl::Op op) {
  constexpr bool kIsFloat = std::is_floating_point_v<T>;
  using Wide = std::conditional_t<kIsFloat, T, uint64_t>;
  switch (op) {
    case nccl::Op::Sum: return static_cast<Wide>(a) + static_cast<Wide>(b);
    case nccl::Op::Product: return static_cast<Wide>(a) * static_cast<Wide>(b);
    case nccl::Op::Max: return std::isnan(a) ? b : std::max(a, b);
    case nccl::Op::Min: return std::isnan(a) ? b : std::min(a, b);
  }
  fail(Result::InvalidValue, {"an unknown reduction ", static_cast<int>(op)});
}

/// Calls `use(zero, widen, narrow)`, with an element of the type and its conversions for
/// arithmetic.
auto with_type(nccl::Type type, const auto& use) {
  const std::identity same;
  switch (type) {
    case nccl::Type::Int8: return use(int8_t{}, same, same);
    case nccl::Type::UInt8: return use(uint8_t{}, same, same);
    case nccl::Type::Int32: return use(int32_t{}, same, same);
    case nccl::Type::Int64: return use(int64_t{}, same, same);
    case nccl::Type::Float16: return use(uint16_t{}, float16_to_float, float_to_float16);
    case nccl::Type::BFloat16: return use(uint16_t{}, bfloat16_to_float, float_to_bfloat16);
    case nccl::Type::Float32: return use(float{}, same, same);
    case nccl::Type::Float64: return use(double{}, same, same);
  }
  fail(Result::InvalidValue, {"an unknown type ", static_cast<int>(type)});
}

}  // namespace

size_t bytes_of(nccl::Type type) {
  return with_type(type, [](auto zero, const auto&, const auto&) { return sizeof zero; });
}

void accumulate(std::span<std::byte> totals, const std::byte* terms, nccl::Type type, nccl::Op op) {
  with_type(type, [&](auto total, const auto& widen, const auto& narrow) {
    for (size_t at = 0; at < totals.size(); at += sizeof total) {
      auto term = total;
      std::memcpy(&total, &totals[at], sizeof total);
      std::memcpy(&term, terms + at, sizeof term);
      total = narrow(reduced(widen(total), widen(term), op));
      std::memcpy(&totals[at], &total, sizeof total);
    }
  });
}

}  // namespace frit::emulator
