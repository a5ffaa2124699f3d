#include "cuda/instructions/convert.h"

#include <cmath>
#include <limits>

#include "support/text.h"

namespace frit::cuda {
namespace {

constexpr std::string_view kWidenBFloat16 = R"(
float bfloat16_to_float(bfloat16 x) { return __uint_as_float((unsigned)x << 16); })";

constexpr std::string_view kWidenFloat16 = R"(
float float16_to_float(float16 x) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
  return result;
})";

constexpr std::string_view kRound = R"(
$T to_$T(float x) {{
  $T result;
  asm("cvt.rn.{}.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
}})";

constexpr std::string_view kRoundPairs = R"(
void to_$Tx{1}($T* result, const float* x) {{
  #pragma unroll
  for (int k = 0; k < {1}; k += 2) {{
    unsigned pair;
    asm("cvt.rn.{0}x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x[k]), "f"(x[k + 1]));
    result[k] = pair;
    result[k + 1] = pair >> 16;
  }}
}})";

constexpr std::string_view kRoundWithIntegers = R"(
// To nearest, and ties to even.
bfloat16 to_bfloat16(float x) {
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
})";

constexpr std::string_view kTruncate = R"(
// NaN, and what does not fit, give the lowest integer.
$T to_int$N({0} x) {{ return {1}(x) < 0x1p{2}f ? ($T)x : ($T)(($U)1 << {2}); }})";

constexpr std::string_view kTruncateToUInt64 = R"(
$T to_uint64({0} x) {{ return x >= 0x1p63f && x < 0x1p64f ? ($T)x : ($T)to_int64(x); }})";

std::string_view ptx_name(DType half) { return half == DType::Float16 ? "f16" : "bf16"; }

Expression signed_number(std::string text) {
  const bool is_negative = text.starts_with('-');
  return {std::move(text),
          is_negative ? Expression::Precedence::Unary : Expression::Precedence::Atom};
}

Expression write_integer(int64_t value, DType dtype) {
  if (dtype == DType::UInt32 || dtype == DType::UInt64)
    return {strformat("{}U{}", static_cast<uint64_t>(value), dtype == DType::UInt64 ? "LL" : "")};
  const std::string_view suffix = dtype == DType::Int64 ? "LL" : "";
  const int64_t lowest = dtype == DType::Int64 ? std::numeric_limits<int64_t>::min()
                                               : std::numeric_limits<int32_t>::min();
  // The magnitude of the lowest integer is no literal of its type.
  if (value == lowest) return binary(write_integer(value + 1, dtype), "-", {"1"});
  const Expression number = signed_number(strformat("{}{}", value, suffix));
  return size_of(dtype) < 4 ? c_cast(type_name(dtype), number) : number;
}

Expression write_float(Prelude& prelude, const Literal& literal) {
  const double value = std::get<double>(literal.number());
  const bool is_single = literal.dtype == DType::Float32;
  if (std::isnan(value)) {
    return write_bitcast({strformat("{:#x}", literal.bits)},
                         is_single ? DType::Int32 : DType::Int64, literal.dtype);
  }
  if (std::isinf(value)) {
    Expression infinity =
        call(prelude.define("float infinity() { return __int_as_float(0x7f800000); }"), {});
    if (value < 0) infinity = unary("-", infinity);
    return is_single ? infinity : c_cast("double", infinity);
  }
  // The shortest decimal that reads back as the same number.
  std::string text =
      is_single ? strformat("{}", static_cast<float>(value)) : strformat("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return signed_number(is_single ? text + "f" : text);
}

Expression round_to_half(Prelude& prelude, const Expression& x, DType half) {
  if (half == DType::BFloat16 && !prelude.is_ampere_or_later()) {
    return call(prelude.define(kRoundWithIntegers), {x});
  }
  return call(prelude.define(strformat(kRound, ptx_name(half)), half), {x});
}

}  // namespace

Expression write_constant(Prelude& prelude, const Literal& value) {
  if (value.dtype == DType::Bool) return {value.bits != 0 ? "true" : "false"};
  if (is_narrow_float(value.dtype))
    return c_cast(type_name(value.dtype), {strformat("{:#x}", value.bits)});
  if (is_floating(value.dtype)) return write_float(prelude, value);
  return write_integer(std::get<int64_t>(value.number()), value.dtype);
}

Expression write_cast(Prelude& prelude, const Expression& x, DType from, DType to) {
  if (from == to) return x;
  if (is_half(from)) {
    const std::string widen =
        prelude.define(from == DType::Float16 ? kWidenFloat16 : kWidenBFloat16);
    return write_cast(prelude, call(widen, {x}), DType::Float32, to);
  }
  if (is_half(to)) return round_to_half(prelude, write_cast(prelude, x, from, DType::Float32), to);
  if (to == DType::Bool) return binary(x, "!=", {"0"});
  if (!is_floating(from) || is_floating(to)) return c_cast(type_name(to), x);
  const DType whole = truncated_dtype(to);
  const std::string truncate =
      prelude.define(strformat(kTruncate, type_name(from),
                               from == DType::Float32 ? "fabsf" : "fabs", 8 * size_of(whole) - 1),
                     whole);
  if (to == DType::UInt64)
    return call(prelude.define(strformat(kTruncateToUInt64, type_name(from)), to), {x});
  return write_cast(prelude, call(truncate, {x}), whole, to);
}

Expression write_bitcast(const Expression& x, DType from, DType to) {
  if (from == to) return x;
  if (size_of(to) < 4 || is_floating(from) == is_floating(to)) return c_cast(type_name(to), x);
  const bool is_wide = size_of(to) == 8;
  if (is_floating(to)) return call(is_wide ? "__longlong_as_double" : "__int_as_float", {x});
  const Expression bits = call(is_wide ? "__double_as_longlong" : "__float_as_int", {x});
  return is_signed_integer(to) ? bits : c_cast(type_name(to), bits);
}

std::string define_pair_rounding(Prelude& prelude, DType half, int lanes) {
  return prelude.define(strformat(kRoundPairs, ptx_name(half), lanes), half);
}

}  // namespace frit::cuda
