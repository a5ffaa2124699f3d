#include "cpu/codegen/elementwise.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <optional>

#include "cpu/codegen/elementwise_kernel.h"
#include "support/fail.h"

namespace frit::cpu {
namespace {

using graph::Op;

uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  if (exponent == 0) return 1;
  const uint64_t root = integer_power(base, exponent / 2);
  return root * root * (exponent % 2 == 0 ? 1 : base);
}

/// The operators for which a uint64 differs from the int64 with its bits.
std::optional<uint64_t> on_uint64(Op op, uint64_t a, uint64_t b) {
  switch (op) {
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Abs: return a;
    case Op::Div: return a / b;
    case Op::Rem: return a % b;
    case Op::Pow: {
      const auto base = static_cast<int64_t>(a);
      const uint64_t root = integer_power(base, static_cast<int64_t>(b / 2));
      return root * root * (b % 2 == 0 ? 1 : a);
    }
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::ShiftRight: return b < 64 ? a >> b : 0;
    case Op::Gcd: return std::gcd(a, b);
    default: return std::nullopt;
  }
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
    default: unreachable();
  }
}

/// These are held to bounds, in math_test.cpp.
bool is_inlined_maths(Op op, DType dtype) {
  return op >= Op::Exp || (op == Op::Pow && is_floating(dtype));
}

Literal expected_result(Op op, DType result, const Column& operands) {
  if (operands.front().dtype == DType::UInt64) {
    if (const auto bits = on_uint64(op, operands.front().bits, operands.back().bits))
      return {result, *bits};
  }
  const Number a = operands.front().number();
  const Number b = operands.back().number();
  switch (op) {
    case Op::Cast: return operands[0].cast(result);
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

void expect_right_on(const std::vector<Column>& columns, const Operation& operation,
                     const Machine& machine) {
  Column expected;
  Column operands(columns.size());
  for (size_t row = 0; row < columns.front().size(); ++row) {
    for (size_t i = 0; i < columns.size(); ++i) operands[i] = columns[i][row];
    expected.push_back(expected_result(operation.op, operation.result, operands));
  }
  expect_results(operation, columns, ElementwiseKernel(operation, machine).run(columns), expected);
}

void expect_every_operator_right(const Machine& machine, int lanes) {
  for (const graph::OpInfo& info : graph::all_ops()) {
    for (const DType dtype : kAllDTypes) {
      if (is_inlined_maths(info.op, dtype) || info.op == Op::Philox) continue;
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
    const Column halves = every_half(half);
    const Column floats = floats_around_ties(half);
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
