#include "segment/places/starts.h"

#include <algorithm>

#include "graph/memory.h"

namespace frit::segment {
namespace {

using graph::Op;

/// Unsigned arithmetic wraps, as a kernel's does.
uint64_t bits(int64_t value) { return static_cast<uint64_t>(value); }

/// Only a kernel raises the error of a division by zero.
bool is_positive_constant(const graph::Node& node) {
  const std::optional<sym::Expr> value = graph::fixed_start(node);
  return value && value->as_constant().value_or(0) > 0;
}

HostOperator division(Op op) {
  if (op == Op::Div) return [](int64_t a, int64_t b, int64_t) { return a / b; };
  return [](int64_t a, int64_t b, int64_t) { return a % b; };
}

}  // namespace

HostOperator host_operator(const graph::Graph& graph, const graph::Node& node) {
  const auto* elementwise = node.as<graph::Elementwise>();
  if (elementwise == nullptr || node.rank() != 0 || !is_host_integer(node.dtype)) return nullptr;
  using I = int64_t;
  switch (elementwise->op) {
    case Op::Cast: return [](I a, I, I) { return a; };
    case Op::Where: return [](I a, I b, I c) { return a != 0 ? b : c; };
    case Op::Neg: return [](I a, I, I) { return static_cast<I>(-bits(a)); };
    case Op::Abs: return [](I a, I, I) { return a < 0 ? static_cast<I>(-bits(a)) : a; };
    case Op::Add: return [](I a, I b, I) { return static_cast<I>(bits(a) + bits(b)); };
    case Op::Sub: return [](I a, I b, I) { return static_cast<I>(bits(a) - bits(b)); };
    case Op::Mul: return [](I a, I b, I) { return static_cast<I>(bits(a) * bits(b)); };
    case Op::Div:
    case Op::Rem:
      return is_positive_constant(graph[node.operands[1]]) ? division(elementwise->op) : nullptr;
    case Op::Min: return [](I a, I b, I) { return std::min(a, b); };
    case Op::Max: return [](I a, I b, I) { return std::max(a, b); };
    case Op::Eq: return [](I a, I b, I) { return static_cast<I>(a == b); };
    case Op::Ne: return [](I a, I b, I) { return static_cast<I>(a != b); };
    case Op::Lt: return [](I a, I b, I) { return static_cast<I>(a < b); };
    case Op::Le: return [](I a, I b, I) { return static_cast<I>(a <= b); };
    case Op::And: return [](I a, I b, I) { return a & b; };
    case Op::Or: return [](I a, I b, I) { return a | b; };
    case Op::Xor: return [](I a, I b, I) { return a ^ b; };
    case Op::Not:
      if (node.dtype == DType::Bool) return [](I a, I, I) { return 1 - a; };
      return [](I a, I, I) { return ~a; };
    default: return nullptr;
  }
}

}  // namespace frit::segment
