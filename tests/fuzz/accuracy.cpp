#include "accuracy.h"

#include <algorithm>

#include "support/fail.h"

namespace frit::fuzz {
namespace {

using graph::Op;

/// The bounds that the CUDA C++ Programming Guide gives for its maths library, in three classes.
int cuda_library_ulps(Op op) {
  switch (op) {
    case Op::Lgamma: return 6;
    case Op::Pow:
    case Op::Tan:
    case Op::Acosh:
    case Op::Erfc: return 5;
    default: return 3;
  }
}

}  // namespace

bool combines(const graph::Node& node) {
  const auto* scatter = node.as<graph::Scatter>();
  return node.is<graph::Reduce, graph::Scan, graph::Matmul>() ||
         (scatter != nullptr && scatter->combiner);
}

int allowed_ulps(Op op, DType dtype, Device device) {
  if (!is_floating(dtype)) return 0;
  // A kernel's own error, plus the reference's: half a step in float32, and up to two in float64.
  if (!device.is_cpu() && allowed_ulps(op, dtype) != 0) {
    return cuda_library_ulps(op) + (dtype == DType::Float64 ? 2 : 1);
  }
  switch (op) {
    case Op::Pow:
    case Op::Exp:
    case Op::Exp2:
    case Op::Log:
    case Op::Log2:
    case Op::Log1p:
    case Op::Sin:
    case Op::Cos: return 2;
    case Op::Tanh: return dtype == DType::Float32 ? 3 : 5;
    case Op::Tan: return dtype == DType::Float32 ? 4 : 5;
    case Op::Erfc: return dtype == DType::Float32 ? 5 : 7;
    case Op::Lgamma: return dtype == DType::Float32 ? 8 : 10;
    default: return op < Op::Exp ? 0 : 3;
  }
}

bool tolerates(const graph::Elementwise& elementwise, DType dtype, const Accuracy& operand) {
  switch (elementwise.op) {
    // Only floats are ever approximate, so the condition of a `Where` is exact.
    case Op::Where:
    case Op::Neg:
    case Op::Abs: return true;
    case Op::Cast:
      return operand.is_exact() ||
             (is_floating(elementwise.to) && size_of(elementwise.to) < size_of(part_dtype(dtype)));
    case Op::Bitcast: return operand.is_exact() && !operand.nan_bits_vary;
    case Op::Pow: return operand.is_exact() && !operand.may_signal;
    default: return operand.is_exact();
  }
}

Accuracy infer_accuracy(const graph::Graph& graph, std::span<const Accuracy> earlier,
                        Device device) {
  const graph::Node& node = graph[{graph.size() - 1}];
  const auto* elementwise = node.as<graph::Elementwise>();
  Accuracy result{.nan_bits_vary = node.is<graph::ScalarInput>()};
  for (const graph::Value value : node.operands) {
    const Accuracy& operand = earlier[value.id];
    ensure(elementwise == nullptr || tolerates(*elementwise, graph[value].dtype, operand),
           "a generator uses a value only where its accuracy suffices");
    result.ulps = std::max(result.ulps, operand.ulps);
    result.may_overflow |= operand.may_overflow;
    result.nan_bits_vary |= operand.nan_bits_vary;
    result.may_signal |= operand.may_signal;
  }
  ensure(!node.is<graph::Sort>() || result.is_exact(), "a generator sorts only exact values");
  // Nothing computes on 8-bit floats, so even their NaNs keep their bits.
  const bool is_computed = is_floating(part_dtype(node.dtype)) && !is_float8(node.dtype);
  if (!is_computed && !node.is<graph::Loop>()) return {};
  if (combines(node)) {
    ensure(result.is_exact(), "a generator combines only exact values");
    result.nan_bits_vary = true;
  }
  // A body may compute, and so may a collective, even on one rank.
  if (node.is<graph::Loop, graph::Collective>()) result.nan_bits_vary = true;
  if (elementwise == nullptr || elementwise->op == Op::Where) return result;
  if (elementwise->op == Op::Bitcast) return {.may_signal = true};

  result.nan_bits_vary = true;
  if (elementwise->op == Op::Cast && !result.is_exact()) {
    // A step of a narrower float spans thousands of the wider one's, and rounding is monotonic.
    result.ulps = 1;
    result.may_overflow = true;
  }
  result.ulps += allowed_ulps(elementwise->op, node.dtype, device);
  return result;
}

}  // namespace frit::fuzz
