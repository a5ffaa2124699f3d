#include "symbolic/expr_json.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "support/fail.h"

namespace frit::sym {
namespace {

using nlohmann::json;

/// In the order of `Atom::Kind`.
constexpr auto kStoredKinds = std::to_array<std::string_view>(
    {"symbol", "floor_div", "mod", "min", "max", "if_negative", "stretch", "lookup"});
constexpr std::string_view kLoopVariable = "loop";

}  // namespace

json ExprWriter::write(const Expr& expr) {
  if (expr.is_constant()) return expr.constant_term();
  json sum = {expr.constant_term()};
  for (const Term& term : expr.terms()) {
    json product = {term.coefficient};
    for (const Atom& atom : term.factors) product.push_back(position_of(atom));
    sum.push_back(std::move(product));
  }
  return sum;
}

size_t ExprWriter::position_of(const Atom& atom) {
  if (const auto known = positions_.find(atom); known != positions_.end()) return known->second;
  const bool is_variable = atom.is_symbol() && atom.varies();
  json entry = {is_variable ? kLoopVariable : kStoredKinds.at(static_cast<size_t>(atom.kind()))};
  if (atom.is_symbol()) entry.push_back(atom.symbol().index);
  for (const Expr& operand : atom.operands()) entry.push_back(write(operand));
  atoms_.push_back(std::move(entry));
  return positions_[atom] = atoms_.size() - 1;
}

ExprReader::ExprReader(const json& atoms, int parameter_count) {
  for (const json& entry : atoms) {
    const auto name = entry.at(0).get<std::string_view>();
    const auto* known = std::ranges::find(kStoredKinds, name);
    const auto kind = static_cast<Atom::Kind>(known - kStoredKinds.begin());
    if (name == kLoopVariable) {
      atoms_.emplace_back(Symbol{Symbol::Role::Loop, entry.at(1)});
    } else if (kind == Atom::Kind::Symbol && entry.at(1) >= 0 && entry.at(1) < parameter_count) {
      atoms_.emplace_back(Symbol{.index = entry.at(1)});
    } else if (kind == Atom::Kind::Symbol || known == kStoredKinds.end()) {
      fail("is invalid: it has the size {}", entry.dump());
    } else {
      std::vector<Expr> operands(kind == Atom::Kind::IfNegative || kind == Atom::Kind::Lookup ? 3
                                                                                              : 2);
      for (size_t k = 0; k < operands.size(); ++k) operands[k] = read(entry.at(k + 1));
      atoms_.push_back(sym::apply(kind, operands));
    }
  }
}

Expr ExprReader::read(const json& entry) const {
  Expr sum = (entry.is_array() ? entry.at(0) : entry).get<int64_t>();
  for (size_t term = 1; term < entry.size(); ++term) {
    Expr product = entry[term].at(0).get<int64_t>();
    for (size_t k = 1; k < entry[term].size(); ++k) product = product * atoms_.at(entry[term][k]);
    sum = sum + product;
  }
  return sum;
}

}  // namespace frit::sym
