#include "cpu/codegen/multiply_add.h"

#include "cpu/codegen/lanes.h"
#include "cpu/codegen/operators.h"
#include "support/text.h"

namespace frit::cpu {
namespace {

Value fused(const Value& a, const Value& b, const Value& sum) {
  // Without the instruction, LLVM would call a library for each lane.
  return sum.writer->machine().has_fma ? intrinsic("fma", {a, b, sum}) : sum + a * b;
}

/// An int32 for each lane, with the first of its pair in the lower half.
Value as_words(const Value& pairs, int lanes) {
  const Type words{DType::Int32, pairs.type.lanes / 2};
  return write_splat(pairs.writer->define(words, strformat("bitcast {} to {}", pairs, words)),
                     lanes);
}

Value dot_of_pairs(const Value& a, const Value& b, const Value& sum) {
  Writer& writer = *sum.writer;
  const std::string pairs = strformat("<{} x bfloat>", 2 * sum.type.lanes);
  const std::string name =
      strformat("@{}.{}", writer.machine().dot_product->name, 32 * sum.type.lanes);
  const auto as_pairs = [&](const Value& words) {
    return writer.define(words.type, strformat("bitcast {} to {}", words, pairs)).name;
  };
  writer.declare(strformat("declare {0} {1}({0}, {2}, {2})", sum.type, name, pairs));
  const std::string first = as_pairs(a);
  return writer.define(sum.type, strformat("call {0} {1}({2}, {3} {4}, {3} {5})", sum.type, name,
                                           sum, pairs, first, as_pairs(b)));
}

}  // namespace

Value write_multiply_add(const Value& a, const Value& b, const Value& sum) {
  if (a.type == sum.type) return fused(a, b, sum);
  const int lanes = sum.type.lanes;
  const Value x = as_words(a, lanes);
  const Value y = as_words(b, lanes);
  if (sum.writer->machine().dot_product != nullptr) return dot_of_pairs(x, y, sum);

  // A bfloat16 is the upper half of a float32, where the second of each pair is already. The
  // instruction above adds that one first too.
  const auto second = [](const Value& words) { return bitcast(words & -0x10000, DType::Float32); };
  const auto first = [](const Value& words) { return bitcast(words << 16, DType::Float32); };
  const Value x_second = second(x);
  const Value partial = fused(x_second, second(y), sum);
  const Value x_first = first(x);
  return fused(x_first, first(y), partial);
}

}  // namespace frit::cpu
