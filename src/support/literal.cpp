#include "support/literal.h"

#include <bit>
#include <cstring>

#include "support/fail.h"
#include "support/float8.h"
#include "support/half.h"

namespace frit {
namespace {

template <typename T>
T convert(const Number& number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number);
}

uint64_t integer_bits(const Number& number, DType dtype) {
  int64_t value = 0;
  if (const auto* real = std::get_if<double>(&number)) {
    if (dtype == DType::UInt64) return truncate_to<uint64_t>(*real);
    const bool is_wide = truncated_dtype(dtype) == DType::Int64;
    value = is_wide ? truncate_to<int64_t>(*real) : truncate_to<int32_t>(*real);
  } else {
    value = convert<int64_t>(number);
  }
  return static_cast<uint64_t>(value) & (~uint64_t{0} >> (64 - 8 * size_of(dtype)));
}

}  // namespace

Literal Literal::of(const Number& number, DType dtype) {
  switch (dtype) {
    case DType::Bool: return {dtype, convert<bool>(number) ? 1U : 0U};
    case DType::UInt8:
    case DType::Int8:
    case DType::UInt16:
    case DType::Int16:
    case DType::UInt32:
    case DType::Int32:
    case DType::UInt64:
    case DType::Int64: return {dtype, integer_bits(number, dtype)};
    case DType::Float8E4M3FN:
    case DType::Float8E5M2: return {dtype, Float8Format::of(dtype).encode(convert<float>(number))};
    case DType::Float16: return {dtype, float_to_float16(convert<float>(number))};
    case DType::BFloat16: return {dtype, float_to_bfloat16(convert<float>(number))};
    case DType::Float32: return {dtype, std::bit_cast<uint32_t>(convert<float>(number))};
    case DType::Float64: return {dtype, std::bit_cast<uint64_t>(convert<double>(number))};
    case DType::Complex64:
    case DType::Complex128: break;
  }
  unreachable();
}

Number Literal::number() const {
  switch (dtype) {
    case DType::Bool: return bits != 0;
    case DType::UInt8:
    case DType::UInt16:
    case DType::UInt32:
    case DType::UInt64:
    case DType::Int64: return static_cast<int64_t>(bits);
    case DType::Int8: return int64_t{static_cast<int8_t>(bits)};
    case DType::Int16: return int64_t{static_cast<int16_t>(bits)};
    case DType::Int32: return int64_t{static_cast<int32_t>(bits)};
    case DType::Float8E4M3FN:
    case DType::Float8E5M2:
      return double{Float8Format::of(dtype).decode(static_cast<uint8_t>(bits))};
    case DType::Float16: return double{float16_to_float(static_cast<uint16_t>(bits))};
    case DType::BFloat16: return double{bfloat16_to_float(static_cast<uint16_t>(bits))};
    case DType::Float32: return double{std::bit_cast<float>(static_cast<uint32_t>(bits))};
    case DType::Float64: return std::bit_cast<double>(bits);
    case DType::Complex64:
    case DType::Complex128: break;
  }
  unreachable();
}

Literal Literal::cast(DType to) const {
  if (!is_beyond_int64() || !is_floating(to)) return of(number(), to);
  return of(to == DType::Float64 ? static_cast<double>(bits) : static_cast<float>(bits), to);
}

Number number_in(const ArrayView& scalar) {
  Literal value{scalar.dtype};
  std::memcpy(&value.bits, scalar.data, size_of(scalar.dtype));
  return value.number();
}

std::string to_string(const Literal& literal) {
  if (literal.is_beyond_int64()) return std::to_string(literal.bits);
  return std::visit([](auto value) { return strformat("{}", value); }, literal.number());
}

}  // namespace frit
