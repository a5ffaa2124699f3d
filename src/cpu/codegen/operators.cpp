#include "cpu/codegen/operators.h"

#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "support/fail.h"

namespace frit::cpu {
namespace {

/// What an operation is called for floats, for signed integers, and for the other dtypes.
struct Spellings {
  std::string_view floats;
  std::string_view signed_integers;
  std::string_view unsigned_integers = signed_integers;

  std::string_view of(DType dtype) const {
    if (is_floating(dtype)) return floats;
    return is_signed_integer(dtype) ? signed_integers : unsigned_integers;
  }
};

std::pair<Value, Value> values_of(const Operand& a, const Operand& b) {
  const Value* model = a.value() != nullptr ? a.value() : b.value();
  ensure(model != nullptr, "one operand has a type");
  return {a.like(*model), b.like(*model)};
}

Value arithmetic(const Spellings& opcodes, const Operand& a, const Operand& b) {
  const auto [left, right] = values_of(a, b);
  return left.writer->define(left.type, "{} {}, {}", opcodes.of(left.type.dtype), left, right.name);
}

Value compare(const Spellings& opcodes, const Operand& a, const Operand& b) {
  Value result = arithmetic(opcodes, a, b);
  result.type.dtype = DType::Bool;
  return result;
}

}  // namespace

Value Operand::like(const Value& model) const {
  if (const Value* own = value()) return *own;
  return model.writer->constant(model.type, std::get<Number>(held_));
}

Value operator+(const Operand& a, const Operand& b) { return arithmetic({"fadd", "add"}, a, b); }
Value operator-(const Operand& a, const Operand& b) { return arithmetic({"fsub", "sub"}, a, b); }
Value operator*(const Operand& a, const Operand& b) { return arithmetic({"fmul", "mul"}, a, b); }

Value operator/(const Operand& a, const Operand& b) {
  return arithmetic({"fdiv", "sdiv", "udiv"}, a, b);
}

Value operator-(const Value& a) {
  return is_floating(a.type.dtype) ? a.writer->define(a.type, "fneg {}", a) : 0 - a;
}

Value operator&(const Operand& a, const Operand& b) { return binary("and", a, b); }
Value operator|(const Operand& a, const Operand& b) { return binary("or", a, b); }
Value operator^(const Operand& a, const Operand& b) { return binary("xor", a, b); }
Value operator~(const Value& a) { return a ^ -1; }
Value operator<<(const Operand& a, const Operand& count) { return binary("shl", a, count); }

Value operator>>(const Operand& a, const Operand& count) {
  return arithmetic({"", "ashr", "lshr"}, a, count);
}

Value shift_right_unsigned(const Value& a, const Operand& count) {
  return binary("lshr", a, count);
}

Value operator==(const Operand& a, const Operand& b) {
  return compare({"fcmp oeq", "icmp eq"}, a, b);
}

Value operator!=(const Operand& a, const Operand& b) {
  return compare({"fcmp une", "icmp ne"}, a, b);
}

Value operator<(const Operand& a, const Operand& b) {
  return compare({"fcmp olt", "icmp slt", "icmp ult"}, a, b);
}

Value operator<=(const Operand& a, const Operand& b) {
  return compare({"fcmp ole", "icmp sle", "icmp ule"}, a, b);
}

Value operator>(const Operand& a, const Operand& b) { return b < a; }
Value operator>=(const Operand& a, const Operand& b) { return b <= a; }

Value is_below_unsigned(const Value& a, const Operand& b) {
  return compare({"", "icmp ult"}, a, b);
}

Value is_nan(const Value& x) { return compare({"fcmp uno", ""}, x, x); }

Value select(const Value& condition, const Operand& if_true, const Operand& if_false) {
  const auto [yes, no] = values_of(if_true, if_false);
  return yes.writer->define(yes.type, "select {}, {}, {}", condition, yes, no);
}

Value any(const Value& condition) {
  if (condition.type.lanes == 1) return condition;
  return condition.writer->call({DType::Bool, 1},
                                "llvm.vector.reduce.or." + mangled(condition.type), {condition});
}

Value shuffle(const Value& a, const Value& b, int count, const std::function<int(int)>& source) {
  std::string picks;
  for (int lane = 0; lane < count; ++lane) {
    const int pick = source(lane);
    picks += lane == 0 ? "i32 " : ", i32 ";
    picks += pick < 0 ? "poison" : std::to_string(pick);
  }
  return a.writer->define({a.type.dtype, count}, "shufflevector {}, {}, <{} x i32> <{}>", a, b,
                          count, picks);
}

Value regroup(const Value& x, DType dtype) {
  const Type type{dtype, x.type.lanes * size_of(x.type.dtype) / size_of(dtype)};
  return x.writer->define(type, "bitcast {} to {}", x, type);
}

Value permute(const Value& table, const Value& indices) {
  Writer& writer = *table.writer;
  const auto [dtype, lanes] = indices.type;
  const Value bits = bitcast(table, dtype);
  if (writer.machine().has_avx512) {
    const std::string name =
        strformat("llvm.x86.avx512.permvar.{}.{}", dtype == DType::Int16 ? "hi" : "si",
                  8 * size_of(dtype) * lanes);
    return bitcast(writer.call(bits.type, name, {bits, indices}), table.type.dtype);
  }
  if (writer.machine().has_avx2 && dtype == DType::Int32 && lanes == 16) {
    const auto half = [](const Value& whole, int which) {
      return shuffle(whole, whole, 8, [&](int lane) { return 8 * which + lane; });
    };
    const auto pick = [&](const Value& own) {
      const auto from = [&](int which) {
        return writer.call(own.type, "llvm.x86.avx2.permd", {half(bits, which), own});
      };
      const Value low = from(0);
      const Value high = from(1);
      return select((own << 28) < 0, high, low);
    };
    const Value first = pick(half(indices, 0));
    return bitcast(shuffle(first, pick(half(indices, 1)), lanes, std::identity()),
                   table.type.dtype);
  }
  // A schedule for another CPU comes here, and so does a table of halves without AVX-512.
  const Value picks = indices & (lanes - 1);
  Value result = bits;
  for (int lane = 0; lane < lanes; ++lane) {
    const Value pick = writer.define({dtype}, "extractelement {}, i32 {}", picks, lane);
    const Value element = writer.define({dtype}, "extractelement {}, {}", bits, pick);
    result = writer.define(bits.type, "insertelement {}, {}, i32 {}", result, element, lane);
  }
  return bitcast(result, table.type.dtype);
}

Value abs(const Value& x) {
  if (is_floating(x.type.dtype)) return intrinsic("fabs", {x});
  if (!is_signed_integer(x.type.dtype)) return x;
  const Value lowest_is_poison = x.writer->constant({DType::Bool, 1}, false);
  return intrinsic("abs", {x, lowest_is_poison});
}

Value binary(std::string_view opcode, const Operand& a, const Operand& b) {
  return arithmetic({opcode, opcode}, a, b);
}

Value conversion(std::string_view opcode, const Value& x, DType dtype) {
  const Type type = x.type.with(dtype);
  return x.writer->define(type, "{} {} to {}", opcode, x, type);
}

Value bitcast(const Value& x, DType dtype) {
  const Type type = x.type.with(dtype);
  if (to_string(type) == to_string(x.type)) return {x.writer, type, x.name};
  return conversion("bitcast", x, dtype);
}

Value intrinsic(std::string_view name, std::initializer_list<Value> arguments) {
  const Value& first = *arguments.begin();
  return first.writer->call(first.type, strformat("llvm.{}.{}", name, mangled(first.type)),
                            arguments);
}

Value lane_numbers(Writer& writer, Type type) {
  std::vector<int> numbers(type.lanes);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto spell = [&](int number) { return strformat("{} {}", Type{type.dtype}, number); };
  return {&writer, type, "<" + join(numbers, ", ", spell) + ">"};
}

Value splat(const Value& scalar, int lanes) {
  if (scalar.type.lanes == lanes) return scalar;
  const Type type{scalar.type.dtype, lanes};
  const Value first =
      scalar.writer->define(type, "insertelement {} poison, {}, i64 0", type, scalar);
  return scalar.writer->define(type, "shufflevector {}, {} poison, <{} x i32> zeroinitializer",
                               first, type, lanes);
}

// Folds in one source at a time, since machines shuffle two registers at once.
Value shuffle(std::span<const Value> sources, std::span<const int> picks) {
  const auto lanes = static_cast<int>(picks.size());
  if (sources.size() == 1)
    return shuffle(sources[0], sources[0], lanes, [&](int lane) { return picks[lane]; });
  std::set<int> used;
  for (const int pick : picks) used.insert(pick / lanes);
  const int first = *used.begin();
  if (used.size() > 1) used.erase(first);

  Value result = sources[first];
  std::vector<int> places(lanes, -1);
  for (int lane = 0; lane < lanes; ++lane) {
    if (picks[lane] / lanes == first) places[lane] = picks[lane] % lanes;
  }
  for (const int source : used) {
    for (int lane = 0; lane < lanes; ++lane) {
      if (picks[lane] / lanes == source) places[lane] = lanes + picks[lane] % lanes;
    }
    result = shuffle(result, sources[source], lanes, [&](int lane) { return places[lane]; });
    for (int lane = 0; lane < lanes; ++lane) places[lane] = places[lane] < 0 ? -1 : lane;
  }
  return result;
}

}  // namespace frit::cpu
