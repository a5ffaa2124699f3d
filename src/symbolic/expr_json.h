#pragma once

#include <cstddef>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "symbolic/expr.h"

// Expressions as JSON, in a form that stored models have too. One is a number, or
// `[constant, term...]`. A term is `[coefficient, atom...]`, whose atoms are positions in one list,
// so that what expressions share is stored once.
//
//   3 * (s0 / 2) + 1      [1, [3, 1]], with the atoms [["symbol", 0], ["floor_div", [0, [1, 0]],
//   2]]

namespace frit::sym {

class ExprWriter {
 public:
  nlohmann::json write(const Expr& expr);

  /// Of all the expressions so far.
  const nlohmann::json& atoms() const { return atoms_; }

 private:
  size_t position_of(const Atom& atom);

  nlohmann::json atoms_ = nlohmann::json::array();
  std::map<Atom, size_t> positions_;
};

class ExprReader {
 public:
  /// Raises an error if an atom has a parameter from `parameter_count` on.
  ExprReader(const nlohmann::json& atoms, int parameter_count);

  Expr read(const nlohmann::json& entry) const;

 private:
  std::vector<Expr> atoms_;
};

}  // namespace frit::sym
