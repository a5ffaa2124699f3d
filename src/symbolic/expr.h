#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace frit::sym {

/// An unknown integer.
struct Symbol {
  enum class Role : uint8_t {
    Parameter,  ///< Fixed for a whole call: an extent, a stride or a scalar. Printed s0, s1, ...
    Loop,       ///< A loop's variable. Printed i0, i1, ...
  };

  Role role = Role::Parameter;
  int index = 0;

  friend auto operator<=>(const Symbol&, const Symbol&) = default;
};

class Expr;

/// A factor that polynomial arithmetic cannot look into.
class Atom {
 public:
  enum class Kind : uint8_t { Symbol, Div, Mod, Min, Max, IfNegative, Stretch, Lookup };

  explicit Atom(Symbol symbol) : symbol_(symbol) {}
  /// Folds nothing. `apply` is the factory that does.
  Atom(Kind kind, std::vector<Expr> operands);

  Kind kind() const { return kind_; }
  bool is_symbol() const { return kind_ == Kind::Symbol; }
  bool is_division() const { return kind_ == Kind::Div || kind_ == Kind::Mod; }
  Symbol symbol() const { return symbol_; }
  std::span<const Expr> operands() const;

  /// Whether a loop's variable occurs in it.
  bool varies() const;
  bool contains(Symbol symbol) const;
  uint64_t hash() const;
  /// How many atoms lie one within another, of which a symbol is none. Most passes recurse on it.
  int depth() const;

  friend std::strong_ordering operator<=>(const Atom& a, const Atom& b);
  friend bool operator==(const Atom& a, const Atom& b) { return std::is_eq(a <=> b); }

 private:
  struct Compound;

  Kind kind_ = Kind::Symbol;
  Symbol symbol_;
  std::shared_ptr<const Compound> compound_;
};

/// A non-zero coefficient times at least one atom. The atoms are sorted, and may repeat.
struct Term {
  std::vector<Atom> factors;
  int64_t coefficient = 1;

  friend auto operator<=>(const Term&, const Term&) = default;
};

/// An integer expression: an immutable polynomial over atoms, in a canonical form, so that
/// `(a + b) * c == c * b + a * c`. Comparisons are of form, not of value. Arithmetic that
/// overflows 64 bits raises an error.
class Expr {
 public:
  // NOLINTBEGIN(google-explicit-constructor): formulas should read as formulas.
  Expr(int64_t constant = 0) : constant_(constant) {}
  Expr(Symbol symbol) : Expr(Atom(symbol)) {}
  Expr(const Atom& atom) : Expr(Term{{atom}}) {}
  Expr(const Term& term) : Expr({term}, 0) {}
  // NOLINTEND(google-explicit-constructor)

  /// The sum of `terms`, in any order, and `constant`.
  Expr(std::vector<Term> terms, int64_t constant);

  std::span<const Term> terms() const {
    return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>();
  }
  int64_t constant_term() const { return constant_; }

  bool is_constant() const { return !terms_; }
  std::optional<int64_t> as_constant() const {
    return is_constant() ? std::optional(constant_) : std::nullopt;
  }
  /// The atom, if the expression is nothing more.
  const Atom* as_atom() const;
  std::optional<Symbol> as_symbol() const;

  /// Whether a loop's variable occurs in it.
  bool varies() const;
  bool contains(Symbol symbol) const;
  uint64_t hash() const;
  /// That of its deepest atom.
  int depth() const;

  friend std::strong_ordering operator<=>(const Expr& a, const Expr& b);
  friend bool operator==(const Expr& a, const Expr& b) { return std::is_eq(a <=> b); }

 private:
  std::shared_ptr<const std::vector<Term>> terms_;
  int64_t constant_ = 0;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
Expr product(std::span<const Expr> factors);

/// Rounds down. A divisor that is the constant zero is an error.
Expr floor_div(const Expr& a, const Expr& b);
/// Rounds up; `b` is positive.
Expr ceil_div(const Expr& a, const Expr& b);
/// `a - b * floor_div(a, b)`, so it has the sign of `b`.
Expr mod(const Expr& a, const Expr& b);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
/// `condition < 0 ? then : otherwise`
Expr if_negative(const Expr& condition, const Expr& then, const Expr& otherwise);
/// `extent == 1 ? target : extent`: what broadcasting makes of an extent.
Expr stretch(const Expr& extent, const Expr& target);

/// An index in [0, extent) that is read from a tensor. `source` tells lookups apart, and `loops`
/// has the variables that change it. It has no value outside the loop body that reads it.
Expr lookup(const Expr& extent, int64_t source, const Expr& loops);

/// Calls the factory above that makes atoms of `kind`.
Expr apply(Atom::Kind kind, std::span<const Expr> operands);

std::string to_string(Symbol symbol);
std::string to_string(const Expr& expr);

}  // namespace frit::sym
