#include "api/builder/integers.h"

#include <algorithm>
#include <vector>

#include "api/builder/limits.h"
#include "frit/error.h"
#include "reference/elementwise.h"
#include "support/os/float_environment.h"

namespace frit::api {
namespace {

using graph::Op;
using sym::Expr;

/// Repeated multiplication doubles a polynomial's size, and no real shape is near these limits.
bool is_unwieldy(const Expr& expr) {
  constexpr size_t kMaxTerms = 64;
  constexpr size_t kMaxDegree = 16;
  return expr.depth() > kDeepestSize || expr.terms().size() > kMaxTerms ||
         std::ranges::any_of(
             expr.terms(), [](const sym::Term& term) { return term.factors.size() > kMaxDegree; });
}

}  // namespace

void Integers::observe(const graph::Graph& graph, graph::Value value) {
  const graph::Node& node = graph[value];
  if (node.is<graph::TensorInput>()) declared_.insert(node.shape.begin(), node.shape.end());
  if (const auto* size = node.as<graph::SizeValue>()) measured_.insert(size->value);
  if (node.rank() != 0) return;
  if (const std::optional<Literal> constant = fold(node)) constants_.emplace(value, *constant);
  if (is_integer(node.dtype) && !is_beyond_int64(value))
    define(value, [&] { return derive(graph, node); });
}

std::optional<Literal> Integers::fold(const graph::Node& node) const {
  if (const auto* constant = node.as<graph::Constant>()) return constant->value;
  if (!node.is<graph::Elementwise, graph::Reshape>()) return std::nullopt;
  std::vector<Literal> operands;
  for (const graph::Value operand : node.operands) {
    const auto found = constants_.find(operand);
    if (found == constants_.end()) return std::nullopt;
    operands.push_back(found->second);
  }
  const auto* elementwise = node.as<graph::Elementwise>();
  if (elementwise == nullptr) return operands.front();
  try {
    const DefaultFloatEnvironment exact;
    return reference::compute_scalar(elementwise->op, operands, node.dtype, node.label);
  } catch (const Error&) {
    // It divided by zero, which the node itself raises when a call runs.
    return std::nullopt;
  }
}

void Integers::define(graph::Value value, const std::function<std::optional<Expr>()>& derive) {
  try {
    const std::optional<Expr> expr = derive();
    if (expr && !is_unwieldy(*expr)) expressions_.insert_or_assign(value, *expr);
  } catch (const Error&) {
    // It overflowed or divided by zero. The node still says what happens then.
    expressions_.erase(value);
  }
}

std::optional<Expr> Integers::expression(graph::Value value) const {
  const auto found = expressions_.find(value);
  return found == expressions_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Expr> Integers::size(graph::Value value) const {
  const auto constant = constants_.find(value);
  if (constant == constants_.end() || expressions_.contains(value) || is_beyond_int64(value))
    return expression(value);
  return std::get<int64_t>(constant->second.number());
}

bool Integers::is_beyond_int64(graph::Value value) const {
  const auto constant = constants_.find(value);
  return constant != constants_.end() && constant->second.is_beyond_int64();
}

bool Integers::is_non_negative(const Expr& expr) const {
  if (expr.is_constant()) return expr.constant_term() >= 0;
  if (measured_.contains(expr)) return true;
  return expr.constant_term() >= 0 && std::ranges::all_of(expr.terms(), [&](const sym::Term& term) {
           return term.coefficient > 0 &&
                  std::ranges::all_of(term.factors,
                                      [&](const sym::Atom& atom) { return is_non_negative(atom); });
         });
}

bool Integers::is_non_negative(const sym::Atom& atom) const {
  if (declared_.contains(atom) || measured_.contains(atom)) return true;
  const auto holds = [&](const Expr& operand) { return is_non_negative(operand); };
  switch (atom.kind()) {
    case sym::Atom::Kind::Div:
    case sym::Atom::Kind::Min: return std::ranges::all_of(atom.operands(), holds);
    case sym::Atom::Kind::Max: return std::ranges::any_of(atom.operands(), holds);
    case sym::Atom::Kind::Mod: return holds(atom.operands()[1]);
    default: return false;
  }
}

std::optional<Expr> Integers::derive(const graph::Graph& graph, const graph::Node& node) const {
  if (const auto* input = node.as<graph::ScalarInput>()) return input->symbol;
  if (const auto* size = node.as<graph::SizeValue>()) return size->value;
  if (const auto* constant = node.as<graph::Constant>()) {
    return std::get<int64_t>(constant->value.number());
  }
  // Expressions do not wrap, which is what the narrow and the unsigned types are likely to do.
  const auto* elementwise = node.as<graph::Elementwise>();
  if (elementwise == nullptr || (node.dtype != DType::Int32 && node.dtype != DType::Int64))
    return std::nullopt;

  if (elementwise->op == Op::Cast) {
    const auto* input = graph[node.operands[0]].as<graph::ScalarInput>();
    return input != nullptr ? Expr(input->symbol) : expression(node.operands[0]);
  }
  std::vector<Expr> operands;
  for (const graph::Value operand : node.operands) {
    const std::optional<Expr> expr = expression(operand);
    if (!expr) return std::nullopt;
    operands.push_back(*expr);
  }
  const Expr& a = operands.front();
  const Expr& b = operands.back();
  switch (elementwise->op) {
    case Op::Neg: return -a;
    case Op::Abs: return is_non_negative(a) ? a : sym::max(a, -a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Min: return sym::min(a, b);
    case Op::Max: return sym::max(a, b);
    case Op::Div: return truncated_quotient(a, b);
    case Op::Rem:
      return is_non_negative(a) && is_non_negative(b) ? sym::mod(a, b)
                                                      : a - b * truncated_quotient(a, b);
    default: return std::nullopt;
  }
}

Expr Integers::truncated_quotient(const Expr& a, const Expr& b) const {
  const auto by_positive = [&](const Expr& divisor) {
    const Expr floored = sym::floor_div(a, divisor);
    return is_non_negative(a) ? floored
                              : sym::if_negative(a, -sym::floor_div(-a, divisor), floored);
  };
  return is_non_negative(b) ? by_positive(b)
                            : sym::if_negative(b, -by_positive(-b), by_positive(b));
}

}  // namespace frit::api
