#include "cpu/codegen/convert.h"

#include <limits>

#include "cpu/codegen/control.h"
#include "cpu/codegen/operators.h"
#include "support/literal.h"

namespace frit::cpu {
namespace {

/// The name of a vector of one of LLVM's 16-bit floats, which `Type` has no word for.
std::string native_type(std::string_view element, int lanes) {
  return lanes == 1 ? std::string(element) : strformat("<{} x {}>", lanes, element);
}

Value widen_natively(const Value& x, std::string_view element) {
  const std::string native = native_type(element, x.type.lanes);
  const Type wide = x.type.with(DType::Float32);
  const Value narrow = x.writer->define(x.type, "bitcast {} to {}", x, native);
  return x.writer->define(wide, "fpext {} {} to {}", native, narrow.name, wide);
}

Value narrow_natively(const Value& x, DType dtype, std::string_view element) {
  const std::string native = native_type(element, x.type.lanes);
  const Type type = x.type.with(dtype);
  const Value narrow = x.writer->define(type, "fptrunc {} to {}", x, native);
  return x.writer->define(type, "bitcast {} {} to {}", native, narrow.name, type);
}

Value widen_bfloat16(const Value& x) {
  return bitcast(conversion("zext", x, DType::Int32) << 16, DType::Float32);
}

/// The upper 16 bits of each 32-bit lane.
Value upper_halves(const Value& bits, DType dtype) {
  const int lanes = bits.type.lanes;
  if (!bits.writer->machine().has_avx512 || lanes < 32) {
    return conversion("trunc", shift_right_unsigned(bits, 16), dtype);
  }
  // One permute of two registers, in place of two shifts, two narrowings and an insert.
  const Type pairs{dtype, 2 * lanes};
  const Value halves = bits.writer->define(pairs, "bitcast {} to {}", bits, pairs);
  return shuffle(halves, halves, lanes, [](int lane) { return 2 * lane + 1; });
}

/// The bits of float32 `x`, rounded to nearest even at bit 16. The lower 16 are then junk.
Value round_upper_half(const Value& x) {
  // Add half of the last place, except to a tie that lies above an even number.
  const Value bits = bitcast(x, DType::Int32);
  const Value rounds = (bits & 0x17fff) != 0;
  return x.writer->machine().has_avx512 ? select(rounds, bits + 0x8000, bits)
                                        : bits + select(rounds, Operand(0x8000).like(bits), 0);
}

/// Replaces each NaN by the one with no payload, in one AVX-512 instruction for 16 lanes.
Value without_payloads(const Value& x) {
  Writer& writer = *x.writer;
  // A digit for each class of value: 3, the default NaN, for quiet and signalling NaNs.
  const Value responses = writer.constant({DType::Int32, 16}, 0x33);
  const Value no_exceptions = writer.constant({DType::Int32, 1}, 0);
  const Value all_lanes = writer.constant({DType::Int16, 1}, -1);
  const Value current_rounding = writer.constant({DType::Int32, 1}, 4);
  return for_each_part({x}, 16, [&](const Values& part) {
    return writer.call(part[0].type, "llvm.x86.avx512.mask.fixupimm.ps.512",
                       {part[0], part[0], responses, no_exceptions, all_lanes, current_rounding});
  });
}

Value narrow_to_bfloat16(const Value& x) {
  const Machine& machine = x.writer->machine();
  if (machine.converts_bfloat16) return narrow_natively(x, DType::BFloat16, "bfloat");

  // Rounding could carry out of a NaN's payload, or drop all of it.
  const Value rounded = machine.has_avx512 && x.type.lanes >= 16
                            ? round_upper_half(without_payloads(x))
                            : select(is_nan(x), -1, round_upper_half(x));
  return upper_halves(rounded, DType::BFloat16);
}

Value widen_paired(const Value& x) {
  const Value pairs = regroup(x, DType::Int32);
  const auto in_order = [](int lane) { return lane; };
  return bitcast(shuffle(pairs << 16, pairs & ~0xffff, x.type.lanes, in_order), DType::Float32);
}

/// It rounds in 16 bits, and so takes twice as many lanes in each instruction.
Value narrow_paired(const Value& x) {
  const int lanes = x.type.lanes;
  const Value even = shuffle(x, x, lanes / 2, [](int lane) { return lane; });
  const Value odd = shuffle(x, x, lanes / 2, [&](int lane) { return lanes / 2 + lane; });
  const auto blend = [&](const Value& low, const Value& high) {
    return shuffle(regroup(low, DType::Int16), regroup(high, DType::Int16), lanes,
                   [&](int lane) { return lane % 2 * lanes + lane; });
  };
  const Value first = bitcast(even, DType::Int32);
  const Value second = bitcast(odd, DType::Int32);
  const Value upper = blend(shift_right_unsigned(first, 16), second);
  const Value lower = blend(first, second << 16);
  // The mean's top bit is the carry out of `lower + 0x7fff + (upper & 1)`.
  const Value mean = for_each_part({lower, (upper & 1) | 0x7ffe}, 16, [](const Values& part) {
    return part[0].writer->call(part[0].type, "llvm.x86.avx2.pavg.w", {part[0], part[1]});
  });
  const auto nans = [](const Value& half) {
    return conversion("sext", is_nan(half), DType::Int32);
  };
  return bitcast((upper + shift_right_unsigned(mean, 15)) | blend(nans(even), nans(odd)),
                 DType::BFloat16);
}

constexpr int kFloat16Rebias = (127 - 15) << 23;

Value widen_float16(const Value& x) {
  if (x.writer->machine().converts_float16) return widen_natively(x, "half");

  const Value bits = conversion("zext", x, DType::Int32);
  const Value magnitude = bits & 0x7fff;
  const Value subnormal = conversion("sitofp", magnitude, DType::Float32) * 0x1p-24;
  const Value normal = (magnitude << 13) + kFloat16Rebias;
  const Value wide = select(magnitude < 0x400, bitcast(subnormal, DType::Int32),
                            select(magnitude < 0x7c00, normal, normal | 0x7f800000));
  return bitcast(wide | ((bits & 0x8000) << 16), DType::Float32);
}

Value narrow_to_float16(const Value& x) {
  if (x.writer->machine().converts_float16) return narrow_natively(x, DType::Float16, "half");

  const Value magnitude = abs(x);
  // The last place of 0.5 is worth 2^-24, as a subnormal's is, so this addition does the rounding.
  const Value subnormal = bitcast(magnitude + 0.5, DType::Int32) & 0x7ff;
  const Value rebiased = bitcast(magnitude, DType::Int32) - kFloat16Rebias;
  const Value normal = (rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13;
  const Value finite = select(magnitude < 0x1p-14, subnormal, normal);
  const Value narrow = select(is_nan(x), 0x7e00, select(magnitude < 65520, finite, 0x7c00));
  const Value sign = (bitcast(x, DType::Int32) >> 16) & 0x8000;
  return conversion("trunc", narrow | sign, DType::Float16);
}

Value resize_integer(const Value& x, DType dtype) {
  const DType from = x.type.dtype;
  if (from != DType::Bool && size_of(dtype) == size_of(from)) return bitcast(x, dtype);
  if (size_of(dtype) < size_of(from)) return conversion("trunc", x, dtype);
  return conversion(is_signed_integer(from) ? "sext" : "zext", x, dtype);
}

Value truncate_to_integer(const Value& x, DType dtype) {
  const DType through = truncated_dtype(dtype);
  const int64_t lowest = through == DType::Int64 ? std::numeric_limits<int64_t>::min()
                                                 : std::numeric_limits<int32_t>::min();
  // What does not fit converts to poison, which the selects never take.
  Value whole = resize_integer(
      select(abs(x) < -static_cast<double>(lowest), conversion("fptosi", x, through), lowest),
      dtype);
  if (dtype != DType::UInt64) return whole;
  return select((x >= 0x1p63) & (x < 0x1p64), conversion("fptoui", x, dtype), whole);
}

Value integer_to_float(const Value& x, DType dtype) {
  // Every machine converts int32 in one instruction; not all have one for unsigned integers.
  if (size_of(x.type.dtype) < 4)
    return conversion("sitofp", resize_integer(x, DType::Int32), dtype);
  return conversion(is_signed_integer(x.type.dtype) ? "sitofp" : "uitofp", x, dtype);
}

}  // namespace

Value convert(const Value& x, DType dtype) {
  const DType from = x.type.dtype;
  if (from == dtype) return x;
  if (from == DType::BFloat16) return convert(widen_bfloat16(x), dtype);
  if (from == DType::Float16) return convert(widen_float16(x), dtype);
  if (dtype == DType::BFloat16) return narrow_to_bfloat16(convert(x, DType::Float32));
  if (dtype == DType::Float16) return narrow_to_float16(convert(x, DType::Float32));
  if (dtype == DType::Bool) return x != 0;
  if (!is_floating(from)) {
    return is_floating(dtype) ? integer_to_float(x, dtype) : resize_integer(x, dtype);
  }
  if (!is_floating(dtype)) return truncate_to_integer(x, dtype);
  return conversion(dtype == DType::Float64 ? "fpext" : "fptrunc", x, dtype);
}

Value convert_paired(const Value& x, DType dtype) {
  return dtype == DType::BFloat16 ? narrow_paired(convert(x, DType::Float32))
                                  : convert(widen_paired(x), dtype);
}

}  // namespace frit::cpu
