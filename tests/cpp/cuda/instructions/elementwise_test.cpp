// Every operator, compiled for a GPU and run there, against the reference interpreter.

#include "reference/elementwise.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "cuda/hand_launch.h"
#include "kernel/hand_kernel.h"

namespace frit::cuda {
namespace {

using graph::Op;
using kernel::Id;

constexpr int kThreads = 128;

struct Case {
  Operation operation;
  std::vector<Column> operands;
  /// Stands for the last operand, whose column repeats it.
  std::optional<Literal> constant;
};

/// The largest bound in CUDA's table for these functions is 6, and the reference rounds too.
int ulps_allowed(const Operation& operation) {
  const bool is_power = operation.op == Op::Pow && is_floating(operation.result);
  return operation.op >= Op::Exp || is_power ? 7 : 0;
}

Column reference_result(const Case& each) {
  std::vector<Array> arrays;
  std::vector<ArrayView> views;
  for (const Column& column : each.operands) arrays.push_back(array_of(column));
  for (const Array& array : arrays) views.push_back(array.view());
  const Array result(Layout::row_major(each.operation.result, {std::ssize(each.operands[0])}));
  reference::compute_elementwise(each.operation.op, views, result, "");
  return column_of(result);
}

void write_case(kernel::HandKernel& k, const Case& each, int first_input, int output) {
  const Operation& operation = each.operation;
  const int lanes = operation.lanes;
  const Id offset = k.times(k.plus(k.times(k.block(), kThreads), k.thread()), lanes);
  const auto address = [&](Id buffer) {
    return kernel::Address{buffer, offset, {}, std::min(lanes, 16 / size_of(k.type(buffer).dtype))};
  };
  std::vector<Id> operands;
  for (const DType dtype : operation.operands) {
    operands.push_back(k.load(address(k.input(first_input++, dtype)), lanes));
  }
  if (each.constant) {
    operands.back() = k.add({each.constant->dtype, lanes}, kernel::Constant{*each.constant});
  }
  k.store(address(k.output(output, operation.result)),
          k.add({operation.result, lanes}, kernel::Apply{operation.op, operands}));
}

/// One source has them all, since each run of NVRTC has a fixed cost.
void expect_right(std::vector<Case> cases, int architecture = 90) {
  HandLaunch launch{.architecture = architecture};
  for (Case& each : cases) {
    for (Column& column : each.operands) {
      const size_t block = kThreads * each.operation.lanes;
      column.resize((column.size() + block - 1) / block * block, Literal(column.back()));
      launch.inputs.push_back(column);
    }
    launch.outputs.emplace_back(each.operands[0].size(), Literal{each.operation.result});
  }
  kernel::HandKernel k(std::ssize(launch.inputs), std::ssize(cases));
  for (int n = 0, input = 0; n < std::ssize(cases); input += std::ssize(cases[n++].operands)) {
    k.launch(
        kThreads, [&] { write_case(k, cases[n], input, n); },
        std::ssize(launch.outputs[n]) / kThreads / cases[n].operation.lanes);
  }
  const std::vector<Column> results = run(k.kernel(), launch);
  for (size_t n = 0; n < cases.size(); ++n) {
    expect_results(cases[n].operation, cases[n].operands, results[n], reference_result(cases[n]),
                   ulps_allowed(cases[n].operation));
  }
}

class Operators : public testing::TestWithParam<DType> {};

TEST_P(Operators, AreRightOnAwkwardValues) {
  std::vector<Case> cases;
  for (const graph::OpInfo& info : graph::all_ops()) {
    if (info.op == Op::Philox) continue;
    for (const Operation& operation : every_typing(info, GetParam(), 1)) {
      cases.push_back({operation, awkward_operands(operation)});
      // CUDA gives no bound near the negative zeros of lgamma.
      if (info.op == Op::Lgamma)
        std::erase(cases.back().operands[0], Literal::of(-2.5, GetParam()));
    }
  }
  expect_right(cases);
}

INSTANTIATE_TEST_SUITE_P(Cuda, Operators, testing::ValuesIn(kRealDTypes),
                         [](const auto& info) { return to_string(info.param); });

TEST(CudaElementwise, PhiloxIsRight) {
  std::vector<Column> operands(3, awkward_values(DType::Int64));
  std::ranges::reverse(operands[1]);
  std::ranges::rotate(operands[2], operands[2].begin() + 5);
  expect_right({{{Op::Philox, DType::Int64, std::vector(3, DType::Int64), 2}, operands}});
}

TEST(CudaElementwise, AConstantOperandChangesNoResult) {
  std::vector<Case> cases;
  const auto add = [&](Op op, DType dtype, const std::vector<Number>& constants) {
    for (const Number& number : constants) {
      const Column values = awkward_values(dtype);
      const Literal constant = Literal::of(number, dtype);
      cases.push_back(
          {{op, dtype, {dtype, dtype}, 1}, {values, Column(values.size(), constant)}, constant});
    }
  };
  for (const Op op : {Op::Min, Op::Max}) add(op, DType::Float32, {0.0, -0.0, 1.5, std::nan("")});
  for (const DType dtype :
       {DType::Int8, DType::UInt16, DType::UInt32, DType::UInt64, DType::Int64}) {
    for (const Op op : {Op::Div, Op::Rem, Op::ShiftRight}) add(op, dtype, {-1L, 3L, 64L});
  }
  expect_right(cases);
}

TEST(CudaElementwise, ConstantsAreExact) {
  kernel::HandKernel k(0, kRealDTypes.size());
  HandLaunch launch;
  k.launch(1, [&] {
    for (const DType dtype : kRealDTypes) {
      const Id output = k.output(std::ssize(launch.outputs), dtype);
      Column& values = launch.outputs.emplace_back(awkward_values(dtype));
      for (int n = 0; n < std::ssize(values); ++n) {
        k.store({output, k.number(n)}, k.add({dtype}, kernel::Constant{values[n]}));
      }
      std::ranges::fill(values, Literal{dtype, 1});
    }
  });
  const std::vector<Column> results = run(k.kernel(), launch);
  for (const Column& column : results) {
    const Column values = awkward_values(column[0].dtype);
    expect_results({Op::Cast, column[0].dtype, {}, 1}, {values}, column, values);
  }
}

TEST(CudaElementwise, HalvesConvertExactlyBeforeAndAfterAmpere) {
  std::vector<Case> cases;
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    cases.push_back({{Op::Cast, DType::Float32, {half}, 8}, {every_half(half)}});
    cases.push_back({{Op::Cast, half, {DType::Float32}, 8}, {floats_around_ties(half)}});
    cases.push_back({{Op::Cast, half, {DType::Float32}, 2}, {awkward_values(DType::Float32)}});
  }
  for (const int architecture : {75, 80}) expect_right(cases, architecture);
}

}  // namespace
}  // namespace frit::cuda
