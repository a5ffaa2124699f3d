#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "symbolic/expr.h"

namespace frit::sym {

/// `expr` with each of its outermost atoms replaced.
Expr map_atoms(const Expr& expr, const std::function<Expr(const Atom&)>& replace);

/// Calls `visit` on every atom in `expr`, operands before the atoms that hold them.
void for_each_atom(const Expr& expr, const std::function<void(const Atom&)>& visit);

bool has_lookup(const Expr& expr);
/// The `source` that the atom of a `lookup` was given.
inline int source_of_lookup(const Atom& atom) {
  return static_cast<int>(atom.operands()[1].constant_term());
}

/// Replaces symbols, all at once. It remembers its work, so that the extents of a whole graph,
/// which nest in one another, cost time in proportion to their number.
class Substitution {
 public:
  Substitution() = default;
  Substitution(Symbol symbol, const Expr& value) { set(symbol, value); }

  void set(Symbol symbol, const Expr& value);
  Expr operator()(const Expr& expr);

 private:
  Expr replace(const Atom& atom);

  std::map<Symbol, Expr> values_;
  std::map<Atom, Expr> done_;
};

/// The value of `expr`, which has no loop variable, where `parameters[i]` is the value of `si`.
/// Dividing by zero gives zero, so that guards can be tested in any order. A lookup is zero too.
int64_t evaluate(const Expr& expr, std::span<const int64_t> parameters);
std::vector<int64_t> evaluate(const std::vector<Expr>& exprs, std::span<const int64_t> parameters);

}  // namespace frit::sym
