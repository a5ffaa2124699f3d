#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frit/dtype.h"

namespace frit::cuda {

/// Some C++, with no more parentheses than a reader needs.
struct Expression {
  /// Loosest first.
  enum class Precedence : uint8_t { Choice, Or, And, Bits, Comparison, Sum, Product, Unary, Atom };

  std::string text;
  Precedence precedence = Precedence::Atom;
};

inline std::string to_string(const Expression& expression) { return expression.text; }

Expression unary(std::string_view symbol, const Expression& x);
Expression binary(const Expression& a, std::string_view symbol, const Expression& b);
Expression choice(const Expression& condition, const Expression& a, const Expression& b);
Expression call(std::string_view function, const std::vector<Expression>& arguments);
Expression c_cast(std::string_view type, const Expression& x);
Expression subscript(const Expression& array, const Expression& index);
/// `a + b`, leaving out a zero, and subtracting what is negated.
Expression sum(const Expression& a, const Expression& b);

/// The C++ type of a value. A half is just its bits, under a name that the prelude declares.
inline std::string_view type_name(DType dtype) { return dtype_info(dtype).c_name; }

/// The C++ type of an element in memory, where a bool may be any byte.
inline std::string_view element_name(DType dtype) {
  return type_name(dtype == DType::Bool ? DType::UInt8 : dtype);
}

/// The unsigned type of a dtype's size, or of four bytes if that is more.
inline std::string_view unsigned_name(DType dtype) {
  return size_of(dtype) == 8 ? "unsigned long long" : "unsigned";
}

}  // namespace frit::cuda
