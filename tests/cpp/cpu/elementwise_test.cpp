#include "cpu/elementwise.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "cpu/elementwise_kernel.h"
#include "support/fail.h"

namespace frit::cpu {
namespace {

using graph::Op;
using Column = std::vector<Literal>;

Literal from_bits(uint64_t bits, DType dtype) {
  return {dtype, bits & (dtype == DType::Bool ? 1 : ~uint64_t{0} >> (64 - 8 * size_of(dtype)))};
}

/// The edges of every dtype's range and of every rounding rule, and some random bits.
Column awkward_values(DType dtype) {
  Column values;
  for (const double value : {0.0,
                             0.5,
                             1.0,
                             1.5,
                             2.0,
                             2.5,
                             3.0,
                             7.0,
                             8.0,
                             15.0,
                             16.0,
                             31.0,
                             32.0,
                             63.0,
                             64.0,
                             127.0,
                             255.9,
                             65519.0,
                             65520.0,
                             0x1.01p0,
                             0x1.03p0,
                             0x1.002p0,
                             0x1.0020000001p0,
                             0x1p-25,
                             0x1.8p-24,
                             0x1.8p-133,
                             0x1p31 - 0.5,
                             0x1p31,
                             0x1p63,
                             0x1.ffp127,
                             HUGE_VAL,
                             std::nan("")}) {
    values.push_back(Literal::of(value, dtype));
    values.push_back(Literal::of(-value, dtype));
  }
  const uint64_t sign = uint64_t{1} << (8 * size_of(dtype) - 1);
  for (const uint64_t bits : {uint64_t{1}, sign - 1, sign, sign + 1, ~uint64_t{0}, 0x7f800001UL}) {
    values.push_back(from_bits(bits, dtype));
  }
  std::mt19937_64 random(1);
  for (int i = 0; i < 8; ++i) values.push_back(from_bits(random(), dtype));
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  if (exponent == 0) return 1;
  const uint64_t root = integer_power(base, exponent / 2);
  return root * root * (exponent % 2 == 0 ? 1 : base);
}

uint64_t on_integers(Op op, int64_t a, int64_t b, int width) {
  const auto magnitude = [](int64_t x) { return x < 0 ? -static_cast<uint64_t>(x) : x; };
  const uint64_t x = a;
  const uint64_t y = b;
  switch (op) {
    case Op::Neg: return -x;
    case Op::Abs: return magnitude(a);
    case Op::Add: return x + y;
    case Op::Sub: return x - y;
    case Op::Mul: return x * y;
    case Op::Div: return b == -1 ? -x : a / b;
    case Op::Rem: return b == -1 ? 0 : a % b;
    case Op::Pow: return integer_power(a, b);
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::Not: return ~x;
    case Op::And: return x & y;
    case Op::Or: return x | y;
    case Op::Xor: return x ^ y;
    case Op::ShiftLeft: return b >= 0 && b < width ? x << b : 0;
    case Op::ShiftRight: return a >> (b >= 0 && b < width ? b : 63);
    case Op::Gcd: return std::gcd(magnitude(a), magnitude(b));
    default: unreachable();
  }
}

template <typename T>
T on_floats(Op op, T a, T b) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::fabs(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Rem: return std::fmod(a, b);
    case Op::Min: return std::isnan(b) ? b : std::min(a, b);
    case Op::Max: return std::isnan(b) ? b : std::max(a, b);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::NextAfter: return std::nextafter(a, b);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Atan2: return std::atan2(a, b);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::Acosh: return std::acosh(a);
    case Op::Atanh: return std::atanh(a);
    case Op::Erfc: return std::erfc(a);
    case Op::Lgamma: return std::lgamma(a);
    default: unreachable();
  }
}

/// These are held to bounds, in math_test.cpp.
bool is_inlined_maths(Op op, DType dtype) {
  return (op >= Op::Exp && op <= Op::Cos) || op == Op::Tanh || op == Op::Erf ||
         (op == Op::Pow && is_floating(dtype));
}

Literal expected_result(Op op, DType result, const Column& operands) {
  const Number a = operands.front().number();
  const Number b = operands.back().number();
  switch (op) {
    case Op::Cast: return Literal::of(a, result);
    case Op::Bitcast: return {result, operands[0].bits};
    case Op::Where: return operands[operands[0].bits != 0 ? 1 : 2];
    case Op::Eq: return Literal::of(a == b, result);
    case Op::Ne: return Literal::of(a != b, result);
    case Op::Lt: return Literal::of(a < b, result);
    case Op::Le: return Literal::of(a <= b, result);
    default: break;
  }
  if (is_floating(result)) {
    const double x = std::get<double>(a);
    const double y = std::get<double>(b);
    return Literal::of(result == DType::Float32 ? on_floats<float>(op, x, y) : on_floats(op, x, y),
                       result);
  }
  const auto whole = [](const Number& x) {
    return static_cast<int64_t>(Literal::of(x, DType::Int64).bits);
  };
  return from_bits(on_integers(op, whole(a), whole(b), 8 * size_of(result)), result);
}

bool is_nan(const Literal& literal) { return literal.number() != literal.number(); }

void expect_right_on(const std::vector<Column>& columns, const Operation& operation,
                     const Machine& machine) {
  const Column results = ElementwiseKernel(operation, machine).run(columns);
  Column operands(columns.size());
  for (size_t row = 0; row < results.size(); ++row) {
    for (size_t i = 0; i < columns.size(); ++i) operands[i] = columns[i][row];
    const Literal expected = expected_result(operation.op, operation.result, operands);
    if (results[row] == expected || (is_nan(results[row]) && is_nan(expected))) continue;
    FAIL() << strformat("{} of {} is {}, not {}", operation, join(operands), results[row],
                        expected);
  }
}

/// Every combination of awkward operands on which the operation is defined.
std::vector<Column> awkward_operands(const Operation& operation) {
  std::vector<Column> columns;
  for (const DType dtype : operation.operands) {
    Column values = awkward_values(dtype);
    if (columns.size() == 1 && graph::can_fail(operation.op, dtype)) {
      std::erase(values, Literal{dtype, 0});
    }
    const size_t rows = columns.empty() ? 1 : columns.front().size();
    for (Column& column : columns) {
      column.reserve(rows * values.size());
      for (size_t row = rows; row < rows * values.size(); ++row)
        column.push_back(column[row - rows]);
    }
    Column& last = columns.emplace_back();
    for (const Literal& value : values) last.insert(last.end(), rows, value);
  }
  return columns;
}

std::vector<Operation> every_typing(const graph::OpInfo& info, DType dtype, int lanes) {
  const Op op = info.op;
  if (!graph::accepts(op, dtype) || is_inlined_maths(op, dtype) || op == Op::Philox) return {};
  if (op == Op::Where) return {{op, dtype, {DType::Bool, dtype, dtype}, lanes}};
  if (op != Op::Cast && op != Op::Bitcast) {
    const DType result = graph::is_comparison(op) ? DType::Bool : dtype;
    return {{op, result, std::vector(info.arity, dtype), lanes}};
  }
  std::vector<Operation> operations;
  for (const DType result : kAllDTypes) {
    if (op == Op::Cast || (graph::accepts(op, result) && size_of(result) == size_of(dtype))) {
      operations.push_back({op, result, {dtype}, lanes});
    }
  }
  return operations;
}

void expect_every_operator_right(const Machine& machine, int lanes) {
  for (const graph::OpInfo& info : graph::all_ops()) {
    for (const DType dtype : kAllDTypes) {
      for (const Operation& operation : every_typing(info, dtype, lanes)) {
        expect_right_on(awkward_operands(operation), operation, machine);
      }
    }
  }
}

TEST(Elementwise, EveryOperatorIsRightOnScalars) {
  expect_every_operator_right(find_machine(""), 1);
}

TEST(Elementwise, EveryOperatorIsRightOnVectors) {
  for (const std::string& name : runnable_machines()) {
    SCOPED_TRACE(name);
    const Machine& machine = find_machine(name);
    expect_every_operator_right(machine, machine.target.vector_bytes / 2);
  }
}

TEST(Elementwise, PhiloxGivesThePublishedAnswers) {
  // Random123's known answers for Philox4x32-10, two words to a number.
  const auto column = [](uint64_t a, uint64_t b, uint64_t c) {
    return Column{{DType::Int64, a}, {DType::Int64, b}, {DType::Int64, c}};
  };
  constexpr uint64_t kOnes = ~uint64_t{0};
  const std::vector<Column> operands = {column(0, kOnes, 0x85a308d3'243f6a88),
                                        column(0, kOnes, 0x03707344'13198a2e),
                                        column(0, kOnes, 0x299f31d0'a4093822)};
  const Column answers = column(0xe169c58d'6627e8d5, 0x41c83b0e'408f276d, 0x94fdcceb'd16cfe09);
  for (const std::string& name : runnable_machines()) {
    for (const int lanes : {1, 16}) {
      const Operation philox{Op::Philox, DType::Int64, std::vector(3, DType::Int64), lanes};
      EXPECT_EQ(ElementwiseKernel(philox, find_machine(name)).run(operands), answers) << name;
    }
  }
}

TEST(Elementwise, HalvesConvertExactlyAndRoundToEven) {
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    Column halves;
    Column floats;
    for (uint64_t bits = 0; bits <= 0xffff; ++bits) halves.push_back({half, bits});
    // The floats around each tie between neighbours. An odd step visits both parities.
    for (size_t i = 0; i + 1 < halves.size(); i += 7) {
      const double tie = std::midpoint(std::get<double>(halves[i].number()),
                                       std::get<double>(halves[i + 1].number()));
      for (const int offset : {-1, 0, 1}) {
        floats.push_back(from_bits(Literal::of(tie, DType::Float32).bits + offset, DType::Float32));
      }
    }
    for (const std::string& name : runnable_machines()) {
      SCOPED_TRACE(name);
      const Machine& machine = find_machine(name);
      const int lanes = machine.target.vector_bytes / 2;
      expect_right_on({halves}, {Op::Cast, DType::Float32, {half}, lanes}, machine);
      expect_right_on({floats}, {Op::Cast, half, {DType::Float32}, lanes}, machine);
    }
  }
}

TEST(Elementwise, HalvesConvertWithoutCallsOnEveryMachine) {
  for (const char* name :
       {"x86-64", "x86-64-v3", "x86-64-v4", "sapphirerapids", "aarch64", "neoverse-v1"}) {
    const Machine& machine = find_machine(name);
    for (const DType half : {DType::Float16, DType::BFloat16}) {
      for (const int lanes : {1, 2, 8, 16, 32, 64}) {
        for (const Operation& operation : {Operation{Op::Cast, half, {DType::Float64}, lanes},
                                           Operation{Op::Cast, DType::Float64, {half}, lanes}}) {
          // A call would put a name such as __truncsfbf2 in the object's symbol table.
          const std::string object = compile_object(write_module(operation, machine), machine);
          EXPECT_FALSE(object.find("__trunc") != object.npos ||
                       object.find("__extend") != object.npos)
              << name << ": " << to_string(operation);
        }
      }
    }
  }
}

}  // namespace
}  // namespace frit::cpu
