#include "cuda/instructions/expression.h"

#include "support/text.h"

namespace frit::cuda {
namespace {

using Precedence = Expression::Precedence;

Precedence precedence_of(std::string_view symbol) {
  if (symbol == "||") return Precedence::Or;
  if (symbol == "&&") return Precedence::And;
  if (symbol == "+" || symbol == "-") return Precedence::Sum;
  if (symbol == "*" || symbol == "/" || symbol == "%") return Precedence::Product;
  if (symbol == "&" || symbol == "|" || symbol == "^" || symbol == "<<" || symbol == ">>") {
    return Precedence::Bits;
  }
  return Precedence::Comparison;
}

/// The loosest right operand that needs no parentheses. Those of bit operators always get them.
Precedence loosest_operand(Precedence precedence) {
  switch (precedence) {
    case Precedence::Or:
    case Precedence::And: return Precedence::Comparison;
    case Precedence::Comparison: return Precedence::Sum;
    case Precedence::Sum: return Precedence::Product;
    default: return Precedence::Unary;
  }
}

std::string at_least(Precedence precedence, const Expression& x) {
  return x.precedence >= precedence ? x.text : "(" + x.text + ")";
}

}  // namespace

Expression unary(std::string_view symbol, const Expression& x) {
  return {strformat("{}{}", symbol, at_least(Precedence::Atom, x)), Precedence::Unary};
}

Expression binary(const Expression& a, std::string_view symbol, const Expression& b) {
  const Precedence own = precedence_of(symbol);
  const bool chains =
      a.precedence == own && own != Precedence::Bits && own != Precedence::Comparison;
  const Precedence loosest = loosest_operand(own);
  return {
      strformat("{} {} {}", chains ? a.text : at_least(loosest, a), symbol, at_least(loosest, b)),
      own};
}

Expression choice(const Expression& condition, const Expression& a, const Expression& b) {
  return {strformat("{} ? {} : {}", at_least(Precedence::Or, condition),
                    at_least(Precedence::Or, a), b),
          Precedence::Choice};
}

Expression call(std::string_view function, const std::vector<Expression>& arguments) {
  return {strformat("{}({})", function, join(arguments))};
}

Expression c_cast(std::string_view type, const Expression& x) {
  return {strformat("({}){}", type, at_least(Precedence::Unary, x)), Precedence::Unary};
}

Expression subscript(const Expression& array, const Expression& index) {
  return {strformat("{}[{}]", at_least(Precedence::Atom, array), index)};
}

Expression sum(const Expression& a, const Expression& b) {
  const auto is_zero = [](const Expression& x) { return x.text == "0" || x.text == "0LL"; };
  if (is_zero(b)) return a;
  if (is_zero(a)) return b;
  if (b.precedence >= Precedence::Product && b.text.starts_with('-')) {
    return binary(a, "-", {b.text.substr(1), b.precedence});
  }
  return binary(a, "+", b);
}

}  // namespace frit::cuda
