#include "elementwise_cases.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "support/text.h"

namespace frit {
namespace {

using graph::Op;

bool is_nan(const Literal& literal) { return literal.number() != literal.number(); }

/// Neighbouring floats of one sign have neighbouring bits.
bool is_close(const Literal& a, const Literal& b, int ulps) {
  if (is_nan(a) || is_nan(b)) return is_nan(a) && is_nan(b);
  return std::max(a.bits, b.bits) - std::min(a.bits, b.bits) <= static_cast<uint64_t>(ulps);
}

}  // namespace

std::string to_string(const Operation& operation) {
  return strformat("{}({}) -> {} x {}", operation.op, join(operation.operands), operation.result,
                   operation.lanes);
}

Literal from_bits(uint64_t bits, DType dtype) {
  return {dtype, bits & (dtype == DType::Bool ? 1 : ~uint64_t{0} >> (64 - 8 * size_of(dtype)))};
}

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
                             0x1p32 - 0.5,
                             0x1p32,
                             0x1p63,
                             0x1.fffffep63,
                             0x1p64,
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
  // Just above ties of float32 and of float64, which a uint64 must not round to on its way there.
  if (dtype == DType::UInt64) {
    for (const int tie : {39, 10}) values.push_back({dtype, sign + (uint64_t{1} << tie) + 1});
  }
  std::mt19937_64 random(1);
  for (int i = 0; i < 8; ++i) values.push_back(from_bits(random(), dtype));
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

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
  if (!graph::accepts(op, dtype)) return {};
  if (op == Op::Where) return {{op, dtype, {DType::Bool, dtype, dtype}, lanes}};
  if (op != Op::Cast && op != Op::Bitcast) {
    const DType result = graph::is_comparison(op) ? DType::Bool : dtype;
    return {{op, result, std::vector(info.arity, dtype), lanes}};
  }
  std::vector<Operation> operations;
  for (const DType result : kAllDTypes) {
    if (graph::accepts(op, result) && (op == Op::Cast || size_of(result) == size_of(dtype))) {
      operations.push_back({op, result, {dtype}, lanes});
    }
  }
  return operations;
}

Column every_half(DType half) {
  Column halves;
  for (uint64_t bits = 0; bits <= 0xffff; ++bits) halves.push_back({half, bits});
  return halves;
}

Column floats_around_ties(DType half) {
  const Column halves = every_half(half);
  Column floats;
  // An odd step visits both parities.
  for (size_t i = 0; i + 1 < halves.size(); i += 7) {
    const double tie = std::midpoint(std::get<double>(halves[i].number()),
                                     std::get<double>(halves[i + 1].number()));
    for (const int offset : {-1, 0, 1}) {
      floats.push_back(from_bits(Literal::of(tie, DType::Float32).bits + offset, DType::Float32));
    }
  }
  return floats;
}

void expect_results(const Operation& operation, const std::vector<Column>& operands,
                    const Column& results, const Column& expected, int ulps) {
  ASSERT_EQ(results.size(), expected.size());
  for (size_t row = 0; row < results.size(); ++row) {
    if (results[row] == expected[row] || is_close(results[row], expected[row], ulps)) continue;
    FAIL() << strformat("{} of {} is {}, not {}", operation,
                        join(operands, ", ", [&](const Column& column) { return column[row]; }),
                        results[row], expected[row]);
  }
}

}  // namespace frit
