#include "support/fail.h"
#include "symbolic/expr.h"

namespace frit::sym {
namespace {

/// Extents share their operands, so a printed tree can be exponentially larger than the expression.
constexpr int kDeepestPrinted = 6;

std::string print(const Expr& expr, int depth);

std::string print(const Atom& atom, int depth) {
  if (atom.is_symbol()) return to_string(atom.symbol());
  if (depth == kDeepestPrinted) return "...";
  const auto operands = atom.operands();
  const auto bare = [&](const Expr& e) { return print(e, depth + 1); };
  const auto grouped = [&](const Expr& e) {
    return e.is_constant() || e.as_atom() != nullptr ? bare(e) : "(" + bare(e) + ")";
  };
  switch (atom.kind()) {
    case Atom::Kind::Div: return strformat("({})", join(operands, " / ", grouped));
    case Atom::Kind::Mod: return strformat("({})", join(operands, " % ", grouped));
    case Atom::Kind::Min: return strformat("min({})", join(operands, ", ", bare));
    case Atom::Kind::Max: return strformat("max({})", join(operands, ", ", bare));
    case Atom::Kind::Stretch: return strformat("stretch({})", join(operands, ", ", bare));
    case Atom::Kind::IfNegative:
      return strformat("({} < 0 ? {} : {})", bare(operands[0]), bare(operands[1]),
                       bare(operands[2]));
    case Atom::Kind::Lookup: return strformat("lookup{}", operands[1]);
    case Atom::Kind::Symbol: break;
  }
  unreachable();
}

void append_summand(std::string& sum, int64_t coefficient, const std::string& factors) {
  std::string digits = std::to_string(coefficient);
  if (coefficient < 0) digits.erase(0, 1);
  if (sum.empty()) {
    sum = coefficient < 0 ? "-" : "";
  } else {
    sum += coefficient < 0 ? " - " : " + ";
  }
  if (factors.empty()) {
    sum += digits;
  } else {
    sum += digits == "1" ? factors : digits + "*" + factors;
  }
}

std::string print(const Expr& expr, int depth) {
  std::string sum;
  for (const Term& term : expr.terms()) {
    append_summand(sum, term.coefficient,
                   join(term.factors, "*", [&](const Atom& atom) { return print(atom, depth); }));
  }
  if (sum.empty() || expr.constant_term() != 0) append_summand(sum, expr.constant_term(), "");
  return sum;
}

}  // namespace

std::string to_string(Symbol symbol) {
  return strformat("{}{}", symbol.role == Symbol::Role::Loop ? 'i' : 's', symbol.index);
}

std::string to_string(const Expr& expr) { return print(expr, 0); }

}  // namespace frit::sym
