#include "cpu/codegen/products.h"

#include <string>

#include "cpu/codegen/operators.h"

namespace frit::cpu {
namespace {

Value fused(const Value& a, const Value& b, const Value& sum) {
  // Without the instruction, LLVM would call a library for each lane.
  return sum.writer->machine().has_fma ? intrinsic("fma", {a, b, sum}) : sum + a * b;
}

/// An int32 for each lane, with the first of its factors in the lowest bits.
Value as_words(const Value& factors, int lanes) {
  return splat(regroup(factors, DType::Int32), lanes);
}

Value call_dot_product(const MatrixInstruction& row, const Value& a, const Value& b,
                       const Value& sum) {
  Writer& writer = *sum.writer;
  const Type type{row.factors, row.k * sum.type.lanes};
  const std::string spelled =
      row.factors == DType::BFloat16 ? strformat("<{} x bfloat>", type.lanes) : to_string(type);
  const auto argument = [&](const Value& words) {
    return spelled + " " + writer.define(type, "bitcast {} to {}", words, spelled).name;
  };
  const std::string first = argument(a);
  const std::string second = argument(b);
  if (!row.accumulates) {
    writer.declare(strformat("declare {0} @{1}({2}, {2})", sum.type, row.name, spelled));
    return sum + writer.define(sum.type, "call {} @{}({}, {})", sum.type, row.name, first, second);
  }
  writer.declare(strformat("declare {0} @{1}({0}, {2}, {2})", sum.type, row.name, spelled));
  return writer.define(sum.type, "call {} @{}({}, {}, {})", sum.type, row.name, sum, first, second);
}

/// A bfloat16 is the upper half of a float32, where the second of each pair is already. The
/// instruction for pairs adds that one first too.
Value add_bfloat16_pairs(const Value& x, const Value& y, const Value& sum) {
  const auto second = [](const Value& words) { return bitcast(words & -0x10000, DType::Float32); };
  const auto first = [](const Value& words) { return bitcast(words << 16, DType::Float32); };
  const Value x_second = second(x);
  const Value partial = fused(x_second, second(y), sum);
  const Value x_first = first(x);
  return fused(x_first, first(y), partial);
}

Value add_integers(const Value& x, const Value& y, Value sum, int bits) {
  for (int above = 0; above < 32; above += bits) {
    const Value first = (x << above) >> (32 - bits);
    const Value second = (y << above) >> (32 - bits);
    sum = sum + first * second;
  }
  return sum;
}

}  // namespace

Value write_multiply_add(const Value& a, const Value& b, const Value& sum) {
  if (a.type == sum.type) return fused(a, b, sum);
  const int lanes = sum.type.lanes;
  const Value x = as_words(a, lanes);
  const Value y = as_words(b, lanes);
  for (const MatrixInstruction* row : sum.writer->machine().dot_products) {
    if (row->factors == a.type.dtype && row->lanes == lanes)
      return call_dot_product(*row, x, y, sum);
  }
  return is_floating(a.type.dtype) ? add_bfloat16_pairs(x, y, sum)
                                   : add_integers(x, y, sum, 8 * size_of(a.type.dtype));
}

}  // namespace frit::cpu
